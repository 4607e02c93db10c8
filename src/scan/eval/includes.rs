//! A Terragrunt configuration, and those that are merged into it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scope::ScopeKind;
use super::{Context, Evaluator, Instance, TOO_MUCH_WORK, opaque};
use crate::hcl::syntax::{Block, Body};
use crate::hcl::values::{Members, ScopeId, Section, Value};
use crate::hcl::{Cause, Fork, Lack, Place};
use crate::scan::file::File;
use crate::scan::terragrunt::ComponentKind;
use crate::support::{files, limits};

/// This is one Terragrunt configuration file, as one unit reads it.
pub(super) struct TerragruntConfig {
    pub file: Arc<File>,
    /// This is what `get_terragrunt_dir()` gives: for an included file, the including one's folder.
    pub folder: PathBuf,
    pub included_by: Option<ScopeId>,
    includes: Option<Result<Vec<Include>, Cause>>,
    /// These are the layers of its autoinclude.
    autoincluded: Option<Result<Vec<ConfigLayer>, Cause>>,
}

#[derive(Clone)]
struct Include {
    label: String,
    scope: ScopeId,
    /// It is `None` under `no_merge`.
    merge: Option<Merge>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    Shallow,
    Deep,
}

/// A config layer is one of the bodies that together make a unit's configuration.
#[derive(Clone)]
pub struct ConfigLayer {
    pub scope: ScopeId,
    pub file: Arc<File>,
    pub body: Arc<Body>,
    /// This is how the layers that beat it are merged into it.
    pub merge: Merge,
    /// It tells whether it is the unit's autoinclude, or is included by that.
    pub is_autoincluded: bool,
    /// It is set for a stack's component, and for its autoinclude.
    pub instance: Option<Instance>,
}

pub(super) fn is_stack(file: &File) -> bool {
    file.path.as_os_str().as_encoded_bytes().ends_with(b".stack.hcl")
}

impl ConfigLayer {
    pub fn context(&self) -> Context<'_> {
        let context = Context::new(self.scope, &self.file);
        match &self.instance {
            Some(Instance { names, round }) => {
                Context { instance: Some(names), round: *round, ..context }
            }
            None => context,
        }
    }

    pub fn blocks(&self, kind: &str, labels: usize) -> Result<Vec<Block<'_>>, Cause> {
        self.body
            .blocks(kind, labels)
            .map_err(|flaw| Cause::new(self.file.place(flaw.line), flaw.reason))
    }

    /// An include may have a label or none, which JSON shows only by where `path` stands.
    pub fn include_blocks(&self) -> Result<Vec<Block<'_>>, Cause> {
        let blocks = self.blocks("include", 0)?;
        if blocks.iter().all(|block| block.body.plain_attribute("path").is_some()) {
            Ok(blocks)
        } else {
            self.blocks("include", 1)
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn config(&self, scope: ScopeId) -> Option<&TerragruntConfig> {
        match &self.scopes[scope.0].kind {
            ScopeKind::Terragrunt(config) => Some(config),
            _ => None,
        }
    }

    fn config_mut(&mut self, scope: ScopeId) -> Option<&mut TerragruntConfig> {
        match &mut self.scopes[scope.0].kind {
            ScopeKind::Terragrunt(config) => Some(config),
            _ => None,
        }
    }

    /// Returns what `get_terragrunt_dir()` gives.
    fn folder_of(&self, scope: ScopeId) -> PathBuf {
        self.config(scope).map(|config| config.folder.clone()).unwrap_or_default()
    }

    /// Returns the configuration's own file.
    pub fn own_layer(&self, scope: ScopeId) -> ConfigLayer {
        let config = self.config(scope).expect("only Terragrunt scopes have includes and sections");
        ConfigLayer {
            scope,
            file: config.file.clone(),
            body: config.file.body().clone(),
            merge: Merge::Shallow,
            is_autoincluded: false,
            instance: None,
        }
    }

    /// A file is opened once, so that a cycle of reads meets the members that are under way.
    pub fn read_config(&mut self, path: &Path, place: &Place) -> Result<ScopeId, Cause> {
        if let Some(open) = self.configs.get(path) {
            return Ok(*open);
        }
        if self.configs.len() > limits::MODULES_PER_UNIT {
            return Err(Cause::new(place.clone(), TOO_MUCH_WORK));
        }
        let file = self.disk.file(path)?;
        // A stack's includes are of another kind.
        let includes = is_stack(&file).then(|| Ok(Vec::new()));
        let config = TerragruntConfig {
            file,
            folder: files::parent(path).to_owned(),
            included_by: None,
            includes,
            autoincluded: None,
        };
        let scope =
            self.open(ScopeKind::Terragrunt(config.into()), Fork::default().then(path.as_os_str()));
        self.configs.insert(path.to_owned(), scope);
        Ok(scope)
    }

    fn includes(&mut self, scope: ScopeId) -> Result<Vec<Include>, Cause> {
        if let Some(known) = self.config(scope).and_then(|config| config.includes.clone()) {
            return known;
        }
        // An include's own path is evaluated as if there were no includes.
        self.set_includes(scope, Ok(Vec::new()));
        let includes = self.includes_of(&self.own_layer(scope), scope);
        self.set_includes(scope, includes.clone());
        includes
    }

    fn set_includes(&mut self, scope: ScopeId, includes: Result<Vec<Include>, Cause>) {
        if let Some(config) = self.config_mut(scope) {
            config.includes = Some(includes);
        }
    }

    fn includes_of(&mut self, layer: &ConfigLayer, owner: ScopeId) -> Result<Vec<Include>, Cause> {
        layer.include_blocks()?.iter().map(|block| self.include(layer, block, owner)).collect()
    }

    fn include(
        &mut self,
        layer: &ConfigLayer,
        block: &Block,
        owner: ScopeId,
    ) -> Result<Include, Cause> {
        let place = layer.file.place(block.line);
        let fail = |reason: String| Cause::new(place.clone(), reason);
        let settings = self.attributes(layer.context(), block.body);
        let setting = |name: &str| match settings.get(name) {
            None | Some(Value::Null(_)) => Ok(None),
            Some(value) => {
                self.known_text(value, &format!("the include's {name}"), &place).map(Some)
            }
        };
        let merge = match setting("merge_strategy")?.as_deref() {
            Some("no_merge") => None,
            None | Some("shallow") => Some(Merge::Shallow),
            Some("deep" | "deep_map_only") => Some(Merge::Deep),
            Some(other) => return Err(fail(format!("{other:?} is not a merge_strategy"))),
        };
        let folder = self.folder_of(owner);
        let written = setting("path")?.ok_or_else(|| fail("the include has no path".to_owned()))?;
        let path = files::resolve(&folder, written);
        self.require_included(&path, &place)?;
        self.included.push(path.clone());
        let file = self.disk.file(&path)?;
        let label = block.labels.first().copied().unwrap_or_default().to_owned();
        let identity = self.scopes[owner.0].identity.then((&label, path.as_os_str()));
        let config = TerragruntConfig {
            file,
            folder,
            included_by: Some(owner),
            includes: Some(Ok(Vec::new())),
            autoincluded: None,
        };
        let scope = self.open(ScopeKind::Terragrunt(config.into()), identity);
        if !self.own_layer(scope).include_blocks()?.is_empty() {
            let name = self.disk.name(&path);
            return Err(fail(format!(
                "{name} has an include of its own; Terragrunt allows one level, and so no cycle"
            )));
        }
        Ok(Include { label, scope, merge })
    }

    pub(super) fn require_included(&self, path: &Path, place: &Place) -> Result<(), Cause> {
        if self.disk.exists(path) {
            return Ok(());
        }
        let reason = format!("the included file {} does not exist", self.disk.name(path));
        Err(Cause::new(place.clone(), reason).for_lack_of(Lack::ParentFile))
    }

    /// Returns the configuration and those merged into it, the one that wins first.
    pub fn layers(&mut self, scope: ScopeId) -> Result<Vec<ConfigLayer>, Cause> {
        let mut layers = self.autoincluded(scope)?;
        layers.push(self.own_layer(scope));
        for included in self.included_layers(scope)? {
            let above = self.autoincluded(included.scope)?;
            if included.merge == Merge::Deep
                && let Some(first) = above.first()
            {
                let reason =
                    "a scan does not follow the autoinclude of a file that is merged deeply";
                return Err(Cause::new(first.file.place(1), reason));
            }
            layers.extend(
                above.into_iter().map(|layer| ConfigLayer { is_autoincluded: false, ..layer }),
            );
            layers.push(included);
        }
        Ok(layers)
    }

    fn included_layers(&mut self, scope: ScopeId) -> Result<Vec<ConfigLayer>, Cause> {
        let includes = self.includes(scope)?;
        Ok(self.merged_layers(&includes))
    }

    fn merged_layers(&self, includes: &[Include]) -> Vec<ConfigLayer> {
        let layer = |include: &Include| {
            Some(ConfigLayer { merge: include.merge?, ..self.own_layer(include.scope) })
        };
        includes.iter().rev().filter_map(layer).collect()
    }

    fn autoincluded(&mut self, scope: ScopeId) -> Result<Vec<ConfigLayer>, Cause> {
        if let Some(known) = self.config(scope).and_then(|config| config.autoincluded.clone()) {
            return known;
        }
        self.set_autoincluded(scope, Ok(Vec::new()));
        let mut layers = self.read_autoinclude(scope);
        for layer in layers.iter_mut().flatten() {
            layer.is_autoincluded = true;
        }
        self.set_autoincluded(scope, layers.clone());
        layers
    }

    fn set_autoincluded(&mut self, scope: ScopeId, layers: Result<Vec<ConfigLayer>, Cause>) {
        if let Some(config) = self.config_mut(scope) {
            config.autoincluded = Some(layers);
        }
    }

    /// Terragrunt lays `terragrunt.autoinclude.hcl` over any configuration in its folder. A stack
    /// writes that file from a block.
    fn read_autoinclude(&mut self, scope: ScopeId) -> Result<Vec<ConfigLayer>, Cause> {
        let own = self.own_layer(scope).file;
        let folder = files::parent(&own.path);
        let path = folder.join(ComponentKind::Unit.autoinclude_name());
        if own.path == path || is_stack(&own) {
            return Ok(Vec::new());
        }
        if let Some(block) = self.autoinclude_block(folder, ComponentKind::Unit)? {
            let includes = self.includes_of(&block, scope)?;
            return Ok([vec![block], self.merged_layers(&includes)].concat());
        }
        if !self.disk.is_listed(&path) {
            return Ok(Vec::new());
        }
        let config = TerragruntConfig {
            file: self.disk.file(&path)?,
            folder: self.folder_of(scope),
            included_by: None,
            includes: None,
            autoincluded: None,
        };
        let identity = self.scopes[scope.0].identity.then("autoinclude");
        let autoinclude = self.open(ScopeKind::Terragrunt(config.into()), identity);
        Ok([vec![self.own_layer(autoinclude)], self.included_layers(autoinclude)?].concat())
    }

    pub(super) fn parent_folder(
        &mut self,
        scope: ScopeId,
        label: Option<&str>,
    ) -> Result<PathBuf, Cause> {
        let is_included = self.config(scope).is_some_and(|config| config.included_by.is_some());
        let includes = if is_included { Vec::new() } else { self.includes(scope)? };
        let parent = match &includes[..] {
            [] => scope,
            [only] => only.scope,
            several => match several.iter().find(|include| Some(include.label.as_str()) == label) {
                Some(named) => named.scope,
                None => {
                    let reason = "with several includes, a function must name the one it means";
                    return Err(Cause::new(self.own_layer(scope).file.place(1), reason));
                }
            },
        };
        Ok(files::parent(&self.own_layer(parent).file.path).to_owned())
    }

    pub(super) fn exposed_includes(&mut self, scope: ScopeId) -> Value {
        let exposed = |include: &Include| Value::Lazy(include.scope, Section::Config);
        match self.includes(scope).as_deref() {
            Ok([bare]) if bare.label.is_empty() => exposed(bare),
            Ok(includes) => includes
                .iter()
                .map(|include| (include.label.clone(), exposed(include)))
                .collect::<Members>()
                .into(),
            Err(cause) => opaque(cause.clone()),
        }
    }
}
