//! A Terragrunt configuration: its includes, and what merging them gives.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::scope::{ScopeKind, Section};
use super::{Context, Evaluator, Members, ScopeId, Shape, Value, opaque};
use crate::scan::disk::File;
use crate::scan::syntax::Block;
use crate::scan::{Cause, Place};
use crate::{files, limits};

pub(super) struct Config {
    pub file: Rc<File>,
    /// What `get_terragrunt_dir()` gives: for an included file, the including one's folder.
    pub folder: PathBuf,
    included_by: Option<ScopeId>,
    includes: Option<Result<Vec<Include>, Cause>>,
}

#[derive(Clone)]
struct Include {
    label: String,
    scope: ScopeId,
    merge: Merge,
}

#[derive(Clone, Copy, PartialEq)]
enum Merge {
    None,
    Shallow,
    Deep,
}

/// Each `generate` label's settings, and where they stand.
pub type Generated = BTreeMap<String, Placed>;
type Placed = (Place, Value);

impl Evaluator<'_> {
    pub(super) fn config(&self, scope: ScopeId) -> Option<&Config> {
        match &self.scopes[scope.0].kind {
            ScopeKind::Terragrunt(config) => Some(config),
            ScopeKind::Members { outer, .. } => self.config(*outer),
            _ => None,
        }
    }

    fn file(&self, scope: ScopeId) -> Rc<File> {
        self.config(scope).expect("only Terragrunt scopes have includes and sections").file.clone()
    }

    /// A file is opened once, so that a cycle of reads meets the members that are under way.
    pub fn read_config(&mut self, path: &Path, place: &Place) -> Result<ScopeId, Cause> {
        let is_open = |scope: &ScopeId| {
            self.config(*scope)
                .is_some_and(|config| config.included_by.is_none() && config.file.path == path)
        };
        if let Some(open) = (0..self.scopes.len()).map(ScopeId).find(is_open) {
            return Ok(open);
        }
        if self.scopes.len() > limits::MODULES_PER_UNIT {
            return Err(Cause::new(place.clone(), super::TOO_MUCH_WORK));
        }
        let config = Config {
            file: self.disk.file(path)?,
            folder: files::parent(path).to_owned(),
            included_by: None,
            includes: None,
        };
        Ok(self.open(ScopeKind::Terragrunt(config)))
    }

    fn includes(&mut self, scope: ScopeId) -> Result<Vec<Include>, Cause> {
        if let Some(known) = self.config(scope).and_then(|config| config.includes.clone()) {
            return known;
        }
        // An include's own path is evaluated as if there were no includes.
        self.set_includes(scope, Ok(Vec::new()));
        let file = self.file(scope);
        let includes = include_blocks(&file).and_then(|blocks| {
            blocks.iter().map(|block| self.include(scope, &file, block)).collect()
        });
        self.set_includes(scope, includes.clone());
        includes
    }

    fn set_includes(&mut self, scope: ScopeId, includes: Result<Vec<Include>, Cause>) {
        if let ScopeKind::Terragrunt(config) = &mut self.scopes[scope.0].kind {
            config.includes = Some(includes);
        }
    }

    fn include(&mut self, scope: ScopeId, file: &File, block: &Block) -> Result<Include, Cause> {
        let place = file.place(block.line);
        let fail = |reason: String| Cause::new(place.clone(), reason);
        let settings = self.attributes(Context::new(scope, file), block.body);
        let setting = |name: &str| {
            settings
                .get(name)
                .map(|value| self.known_text(value, &format!("the include's {name}"), &place))
                .transpose()
        };
        let merge = match setting("merge_strategy")?.as_deref() {
            Some("no_merge") => Merge::None,
            None | Some("shallow") => Merge::Shallow,
            Some("deep" | "deep_map_only") => Merge::Deep,
            Some(other) => return Err(fail(format!("{other:?} is not a merge_strategy"))),
        };
        let folder = files::parent(&file.path).to_owned();
        let path = files::resolve(
            &folder,
            setting("path")?.ok_or_else(|| fail("the include has no path".to_owned()))?,
        );
        if !self.disk.exists(&path) {
            return Err(fail(format!(
                "the included file {} does not exist",
                self.disk.name(&path)
            )));
        }
        self.included.push(path.clone());
        let parent = self.disk.file(&path)?;
        if !include_blocks(&parent)?.is_empty() {
            let name = self.disk.name(&path);
            return Err(fail(format!(
                "{name} has an include of its own; Terragrunt allows one level, and so no cycle"
            )));
        }
        let scope = self.open(ScopeKind::Terragrunt(Config {
            file: parent,
            folder,
            included_by: Some(scope),
            includes: Some(Ok(Vec::new())),
        }));
        Ok(Include {
            label: block.labels.first().copied().unwrap_or_default().to_owned(),
            scope,
            merge,
        })
    }

    /// The configuration and those merged into it, the one that wins first.
    fn merged(&mut self, scope: ScopeId) -> Result<Vec<(ScopeId, Merge)>, Cause> {
        let parents =
            self.includes(scope)?.into_iter().rev().filter(|include| include.merge != Merge::None);
        Ok([(scope, Merge::Shallow)]
            .into_iter()
            .chain(parents.map(|include| (include.scope, include.merge)))
            .collect())
    }

    pub(super) fn parent_folder(
        &mut self,
        scope: ScopeId,
        label: Option<&str>,
    ) -> Result<PathBuf, Cause> {
        let file = self.file(scope);
        if self.config(scope).is_some_and(|config| config.included_by.is_some()) {
            return Ok(files::parent(&file.path).to_owned());
        }
        let parent = match &self.includes(scope)?[..] {
            [] => file,
            [only] => self.file(only.scope),
            several => match several.iter().find(|include| Some(include.label.as_str()) == label) {
                Some(named) => self.file(named.scope),
                None => {
                    return Err(Cause::new(
                        file.place(1),
                        "with several includes, a function must name the one it means",
                    ));
                }
            },
        };
        Ok(files::parent(&parent.path).to_owned())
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

    pub(super) fn config_member(&mut self, scope: ScopeId, name: &str) -> Option<Value> {
        let file = self.file(scope);
        let outcome = match name {
            "locals" => Ok(Some(Value::Lazy(scope, Section::Locals))),
            "inputs" => self.inputs(scope),
            "generate" => self.generated(scope).map(|all| {
                Some(
                    all.into_iter()
                        .map(|(label, (_, settings))| (label, settings))
                        .collect::<Members>()
                        .into(),
                )
            }),
            "terraform" => self.source(scope).map(|source| {
                let cause = Cause::new(
                    file.place(1),
                    "of a terraform block, a scan evaluates only the source",
                );
                Some(Value::unknown(
                    cause,
                    Shape::Including(
                        [("source".to_owned(), source.map_or(Value::Null, |(_, source)| source))]
                            .into(),
                    ),
                ))
            }),
            _ => self.setting(scope, name).map(|setting| setting.map(|(_, value)| value)),
        };
        outcome.unwrap_or_else(|cause| Some(opaque(cause)))
    }

    /// A top-level attribute, such as `terraform_binary`. A block of that name is unknown.
    pub fn setting(&mut self, scope: ScopeId, name: &str) -> Result<Option<(Place, Value)>, Cause> {
        for (scope, _) in self.merged(scope)? {
            let file = self.file(scope);
            if let Some(item) = file.body().items.iter().find(|item| item.name == name) {
                let place = file.place(item.line);
                let value = match file.body().plain_attribute(name) {
                    Some(expr) => self.value(Context::new(scope, &file), expr),
                    None => opaque(Cause::new(
                        place.clone(),
                        format!("a scan does not evaluate {name} blocks"),
                    )),
                };
                return Ok(Some((place, value)));
            }
        }
        Ok(None)
    }

    fn inputs(&mut self, scope: ScopeId) -> Result<Option<Value>, Cause> {
        let mut merged = None;
        for (scope, merge) in self.merged(scope)? {
            let file = self.file(scope);
            if let Some(expr) = file.body().attribute("inputs") {
                let own = self.value(Context::new(scope, &file), expr);
                merged = Some(match merged {
                    Some(winner) => self.merge_values(own, winner, merge == Merge::Deep),
                    None => own,
                });
            }
        }
        Ok(merged)
    }

    fn merge_values(&mut self, loser: Value, winner: Value, is_deep: bool) -> Value {
        match (self.force(loser), self.force(winner)) {
            (Value::Object(loser), Value::Object(winner)) => {
                let mut members = (*loser).clone();
                for (name, value) in winner.iter() {
                    let earlier = members.remove(name).filter(|_| is_deep && self.spend(1));
                    members.insert(
                        name.clone(),
                        earlier.map_or_else(
                            || value.clone(),
                            |earlier| self.merge_values(earlier, value.clone(), true),
                        ),
                    );
                }
                members.into()
            }
            (Value::List(loser), Value::List(winner)) => {
                Value::list(loser.iter().chain(winner.iter()).cloned())
            }
            (Value::Unknown(unknown), Value::Object(winner)) if !is_deep => {
                Value::unknown(unknown.cause.clone(), Shape::Including((*winner).clone()))
            }
            (unknown @ Value::Unknown(_), Value::Object(_) | Value::List(_)) => unknown,
            (_, winner) => winner,
        }
    }

    pub fn source(&mut self, scope: ScopeId) -> Result<Option<(Place, Value)>, Cause> {
        for (scope, _) in self.merged(scope)? {
            let file = self.file(scope);
            if let Some(expr) =
                file.blocks("terraform", 0)?.iter().find_map(|block| block.body.attribute("source"))
            {
                match self.value(Context::new(scope, &file), expr) {
                    Value::Null => {}
                    source => return Ok(Some((file.place(expr.line), source))),
                }
            }
        }
        Ok(None)
    }

    pub fn generated(&mut self, scope: ScopeId) -> Result<Generated, Cause> {
        let mut all = Generated::new();
        for (scope, merge) in self.merged(scope)? {
            for (label, (place, settings)) in self.own_generated(scope)? {
                match all.get(&label) {
                    Some((winner, _)) if merge == Merge::Shallow => {
                        let reason = format!(
                            "generate {label:?} is also defined at {place}, which Terragrunt allows only under a deep merge"
                        );
                        return Err(Cause::new(winner.clone(), reason));
                    }
                    Some(_) => {}
                    None => _ = all.insert(label, (place, settings)),
                }
            }
        }
        Ok(all)
    }

    fn own_generated(&mut self, scope: ScopeId) -> Result<Vec<(String, Placed)>, Cause> {
        let file = self.file(scope);
        let context = Context::new(scope, &file);
        let Some(expr) = file.body().plain_attribute("generate") else {
            let block = |block: Block| {
                (
                    block.labels[0].to_owned(),
                    (file.place(block.line), self.attributes(context, block.body).into()),
                )
            };
            return Ok(file.blocks("generate", 1)?.into_iter().map(block).collect());
        };
        let (place, value) = (file.place(expr.line), self.value(context, expr));
        if let Some(cause) = self.doubt(&value) {
            return Err(cause.spoils("generate", &place));
        }
        let members = self
            .force(value)
            .as_object()
            .cloned()
            .map_err(|reason| context.cause(expr.line, format!("generate: {reason}")))?;
        Ok(members
            .into_iter()
            .map(|(label, settings)| (label, (place.clone(), settings)))
            .collect())
    }

    /// Each flag has its default, unless `TG_FEATURE` sets it.
    pub(super) fn features(&mut self, scope: ScopeId, place: &Place) -> Value {
        let overrides = self.variable("TG_FEATURE", place).unwrap_or_else(|| "".into());
        let Ok(overrides) = overrides.to_str() else { return overrides };
        let unit = self.config(scope).and_then(|config| config.included_by).unwrap_or(scope);
        let mut flags = Members::new();
        for (scope, _) in
            self.merged(unit).unwrap_or_default().into_iter().chain([(scope, Merge::None)])
        {
            let file = self.file(scope);
            for block in file.blocks("feature", 1).unwrap_or_default() {
                let Some(default) = block
                    .body
                    .attribute("default")
                    .map(|expr| self.value(Context::new(scope, &file), expr))
                else {
                    continue;
                };
                let set = overrides
                    .split(',')
                    .filter_map(|pair| pair.split_once('='))
                    .find(|(name, _)| name.trim() == block.labels[0]);
                let value = match (set, default) {
                    (Some((_, text)), Value::Bool(_)) => Value::Bool(text == "true"),
                    (Some((_, text)), _) => text.into(),
                    (None, default) => default,
                };
                flags
                    .entry(block.labels[0].to_owned())
                    .or_insert_with(|| Members::from([("value".to_owned(), value)]).into());
            }
        }
        flags.into()
    }

    /// From the stack block that generates the file's own folder, else from the `terragrunt.values.hcl`
    /// there. An included file does not see its unit's.
    pub(super) fn stack_values(&mut self, scope: ScopeId) -> Option<Value> {
        let folder = files::parent(&self.config(scope)?.file.path).to_owned();
        let path = folder.join("terragrunt.values.hcl");
        self.values_from_stack(scope, &folder).or_else(|| {
            self.disk
                .exists(&path)
                .then(|| self.attributes_of(&path).map_or_else(opaque, Value::from))
        })
    }

    fn values_from_stack(&mut self, scope: ScopeId, folder: &Path) -> Option<Value> {
        let generator = self.disk.generator(folder)?;
        let stack = self.read_config(&generator.stack_file, &self.file(scope).place(1)).ok()?;
        let file = self.file(stack);
        let blocks = file.blocks(generator.kind, 1).ok()?;
        let block = blocks.iter().find(|block| block.labels[0] == generator.label)?;
        Some(self.value(Context::new(stack, &file), block.body.attribute("values")?))
    }
}

/// An include may have a label or none, which JSON shows only by where `path` stands.
fn include_blocks(file: &File) -> Result<Vec<Block<'_>>, Cause> {
    let blocks = file.blocks("include", 0)?;
    if blocks.iter().all(|block| block.body.plain_attribute("path").is_some()) {
        Ok(blocks)
    } else {
        file.blocks("include", 1)
    }
}
