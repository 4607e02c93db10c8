//! A unit's state backend, as far as its files and its flags show it.

use super::invocation::Invocation;
use super::tree::Visited;
use crate::hcl::Place;
use crate::hcl::values::{ScopeId, Value};
use crate::scan::eval::{CONSTANTS, Context, Evaluator};
use crate::scan::reading::Reading;
use crate::scan::terragrunt::Workspace;

/// A `cloud` block counts as a backend of this kind.
pub const REMOTE: &str = "remote";

/// These are the places in which a unit's backend is set up.
#[derive(Clone, Copy)]
pub struct BackendSources<'a> {
    pub workspace: &'a Workspace,
    pub root: &'a Visited,
    pub unit: Option<ScopeId>,
    pub invocation: &'a Invocation,
}

/// These are a backend's settings: from its blocks, from `remote_state` and from `-backend-config`.
#[derive(Default)]
pub struct BackendSettings {
    objects: Vec<Value>,
    /// Each is `NAME=VALUE`, or the path of a file that is among the objects.
    flags: Vec<String>,
}

impl BackendSettings {
    /// Returns each value that a setting is given. `name` may be a path, such as `endpoints.s3`.
    pub fn values(&self, name: &str, evaluator: &mut Evaluator) -> Vec<Value> {
        let mut member = |value: Value, name: &str| evaluator.member(&value, name).ok();
        let in_objects = (self.objects.iter())
            .filter_map(|object| name.split('.').try_fold(object.clone(), &mut member));
        let in_flags =
            self.flags.iter().filter_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        in_objects.chain(in_flags.map(Value::from)).collect()
    }
}

impl Reading<'_> {
    /// Returns each kind of backend that the unit names, such as `s3`.
    pub fn backend_kinds(&mut self, sources: BackendSources) -> Vec<(String, Place)> {
        let mut kinds = Vec::from_iter(self.remote_state_kind(sources.unit));
        for (file, block) in sources.root.backends() {
            kinds.push((kind_of(block.labels.first().copied()).to_owned(), file.place(block.line)));
        }
        kinds.dedup_by(|later, earlier| later.0 == earlier.0);
        kinds
    }

    fn remote_state_kind(&mut self, unit: Option<ScopeId>) -> Option<(String, Place)> {
        let (place, kind) = self.evaluator.remote_state_setting(unit?, "backend").ok()??;
        Some((kind.to_str().ok()?, place))
    }

    /// It has none where the unit has no backend of this kind.
    pub fn backend_settings(&mut self, kind: &str, sources: BackendSources) -> BackendSettings {
        let BackendSources { workspace, root, unit, invocation } = sources;
        let mut settings = BackendSettings::default();
        for (file, block) in root.backends() {
            if kind_of(block.labels.first().copied()) == kind {
                let context = Context::new(CONSTANTS, file);
                settings.objects.push(self.evaluator.attributes(context, block.body).into());
            }
        }
        if let Some(scope) = unit
            && self.remote_state_kind(unit).is_some_and(|(own, _)| own == kind)
            && let Ok(Some((_, config))) = self.evaluator.remote_state_setting(scope, "config")
        {
            settings.objects.push(config);
        }
        if settings.objects.is_empty() {
            return settings;
        }
        for (flag, _) in invocation.values("backend-config") {
            settings.flags.push(flag.to_owned());
            let content = workspace.file(self.evaluator.disk, &workspace.resolve(flag));
            if let Some(Ok(file)) = content.map(|content| content.parse(self.evaluator.disk)) {
                let context = Context::new(CONSTANTS, &file);
                settings.objects.push(self.evaluator.attributes(context, file.body()).into());
            }
        }
        settings
    }
}

fn kind_of(label: Option<&str>) -> &str {
    label.unwrap_or(REMOTE)
}
