//! What a Terragrunt configuration says, once its layers are merged.

use std::collections::{BTreeMap, BTreeSet};

use super::includes::{ConfigLayer, Merge, is_stack};
use super::{Evaluator, opaque};
use crate::hcl::functions::{deep_merge, merge};
use crate::hcl::values::{Members, ScopeId, Section, Shape, Type, Value, convert};
use crate::hcl::{Cause, Place};

/// This is what `read_terragrunt_config` and an exposed include may have.
pub(super) const MEMBERS: [&str; 21] = [
    "locals",
    "inputs",
    "generate",
    "terraform",
    "remote_state",
    "download_dir",
    "iam_assume_role_session_name",
    "iam_role",
    "iam_web_identity_token",
    "terraform_binary",
    "terraform_version_constraint",
    "terragrunt_version_constraint",
    "dependencies",
    "dependency",
    "feature",
    "iam_assume_role_duration",
    "catalog",
    "engine",
    "errors",
    "exclude",
    "prevent_destroy",
];

pub type Placed = (Place, Value);
pub type Generated = BTreeMap<String, Placed>;

impl Evaluator<'_> {
    pub(super) fn config_member(&mut self, scope: ScopeId, name: &str) -> Option<Value> {
        self.try_config_member(scope, name).unwrap_or_else(|cause| Some(opaque(cause)))
    }

    fn try_config_member(&mut self, scope: ScopeId, name: &str) -> Result<Option<Value>, Cause> {
        let own = self.own_layer(scope);
        let unevaluated =
            Cause::new(own.file.place(1), format!("a scan does not evaluate all of {name}"));
        if is_stack(&own.file) {
            return Err(unevaluated);
        }
        let value = match name {
            "locals" if own.blocks("locals", 0)?.is_empty() => Value::NULL,
            "locals" => Value::Lazy(scope, Section::ExportedLocals),
            "inputs" => self.inputs(scope)?,
            "generate" => {
                let all = self.generated(scope)?.into_iter();
                all.map(|(label, (_, settings))| (label, settings)).collect::<Members>().into()
            }
            "terraform" if self.has(scope, name)? => {
                let source = self.terraform_setting(scope, "source")?;
                let source = source.map_or(Value::Null(Type::String), |(_, source)| source);
                Value::unknown(
                    unevaluated,
                    Shape::Including([("source".to_owned(), source)].into()),
                )
            }
            "remote_state" if self.has(scope, name)? => {
                let mut known = Members::new();
                for setting in ["backend", "config", "generate"] {
                    let value = self
                        .remote_state_setting(scope, setting)?
                        .map_or(Value::NULL, |(_, value)| value);
                    known.insert(setting.to_owned(), self.exported(scope, value));
                }
                Value::unknown(unevaluated, Shape::Including(known))
            }
            "download_dir"
            | "iam_assume_role_session_name"
            | "iam_role"
            | "iam_web_identity_token"
            | "terraform_binary"
            | "terraform_version_constraint"
            | "terragrunt_version_constraint" => match self.setting(scope, name)? {
                Some((_, value)) => convert(&value, &Type::String).map_err(|_| unevaluated)?,
                None => "".into(),
            },
            "dependencies" | "dependency" | "feature" | "iam_assume_role_duration" => {
                opaque(unevaluated)
            }
            _ if self.has(scope, name)? => opaque(unevaluated),
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    pub fn has(&mut self, scope: ScopeId, name: &str) -> Result<bool, Cause> {
        Ok(self.layers(scope)?.iter().any(|layer| !layer.body.named(name).is_empty()))
    }

    /// Returns the value as another file gets it from Terragrunt, which passes it through JSON.
    pub(super) fn exported(&mut self, scope: ScopeId, value: Value) -> Value {
        match value {
            Value::Text(_) | Value::Lazy(_, Section::Config | Section::ExportedLocals) => value,
            other => self.settle(&other, &self.own_layer(scope).file.place(1)).0.without_types(),
        }
    }

    /// Returns a top-level attribute, such as `terraform_binary`.
    pub fn setting(&mut self, scope: ScopeId, name: &str) -> Result<Option<Placed>, Cause> {
        for layer in self.layers(scope)? {
            if let Some(expr) = layer.body.attribute(name) {
                let value = self.value(layer.context(), expr);
                if !value.is_null()
                    && !matches!(&value, Value::Text(text) if text.string.is_empty())
                {
                    return Ok(Some((layer.file.place(expr.line), value)));
                }
            }
        }
        Ok(None)
    }

    /// Returns an attribute of the `terraform` block, such as `source`.
    pub fn terraform_setting(
        &mut self,
        scope: ScopeId,
        name: &str,
    ) -> Result<Option<Placed>, Cause> {
        for layer in self.layers(scope)? {
            if let Some(setting) = self.own_terraform_setting(&layer, name)? {
                return Ok(Some(setting));
            }
        }
        Ok(None)
    }

    pub fn own_terraform_setting(
        &mut self,
        layer: &ConfigLayer,
        name: &str,
    ) -> Result<Option<Placed>, Cause> {
        let blocks = layer.blocks("terraform", 0)?;
        let Some(expr) = blocks.iter().find_map(|block| block.body.attribute(name)) else {
            return Ok(None);
        };
        match self.value(layer.context(), expr) {
            Value::Null(_) => Ok(None),
            value => Ok(Some((layer.file.place(expr.line), value))),
        }
    }

    /// Returns an attribute of `remote_state`, which may be a block or an object.
    pub fn remote_state_setting(
        &mut self,
        scope: ScopeId,
        name: &str,
    ) -> Result<Option<Placed>, Cause> {
        for layer in self.layers(scope)? {
            let (line, value) = if let Some(expr) = layer.body.plain_attribute("remote_state") {
                let object = self.value(layer.context(), expr);
                (expr.line, self.member(&object, name).ok())
            } else if let Some(block) = layer.blocks("remote_state", 0)?.first() {
                (
                    block.line,
                    block.body.attribute(name).map(|expr| self.value(layer.context(), expr)),
                )
            } else {
                continue;
            };
            return Ok(value
                .filter(|value| !value.is_null())
                .map(|value| (layer.file.place(line), value)));
        }
        Ok(None)
    }

    /// An autoinclude is merged last, and never deeply.
    fn inputs(&mut self, scope: ScopeId) -> Result<Value, Cause> {
        let layers = self.layers(scope)?;
        let (winning, others) =
            layers.split_at(layers.iter().take_while(|layer| layer.is_autoincluded).count());
        let winning = self.merged_inputs(winning)?;
        let others = self.merged_inputs(others)?;
        if winning.is_null() {
            return Ok(others);
        }
        merge(&[others, winning])
            .map_err(|failure| layers[0].context().cause(1, failure.into_reason()))
    }

    fn merged_inputs(&mut self, layers: &[ConfigLayer]) -> Result<Value, Cause> {
        let mut merged = Value::NULL;
        for layer in layers {
            let Some(expr) = layer.body.attribute("inputs") else { continue };
            let own = self.value(layer.context(), expr);
            let own = self.settle(&own, &layer.file.place(expr.line)).0.without_types();
            let answer = match layer.merge {
                _ if merged.is_null() => Ok(own),
                _ if own.is_null() => continue,
                Merge::Shallow => merge(&[own, merged]),
                Merge::Deep => deep_merge(&own, &merged),
            };
            merged = answer
                .map_err(|failure| layer.context().cause(expr.line, failure.into_reason()))?;
        }
        Ok(merged)
    }

    pub fn generated(&mut self, scope: ScopeId) -> Result<Generated, Cause> {
        let mut all = Generated::new();
        let mut autoincluded = BTreeSet::new();
        for layer in self.layers(scope)? {
            for (label, (place, settings)) in self.own_generated(&layer)? {
                let meets_autoinclude = !layer.is_autoincluded && autoincluded.contains(&label);
                if layer.is_autoincluded {
                    autoincluded.insert(label.clone());
                }
                match all.get(&label) {
                    Some((winner, _)) if layer.merge == Merge::Shallow || meets_autoinclude => {
                        let reason = format!(
                            "generate {label:?} is also defined at {place}, which Terragrunt \
                             allows only under a deep merge"
                        );
                        return Err(Cause::new(winner.clone(), reason));
                    }
                    Some(_) => {}
                    None => {
                        all.insert(label, (place, settings));
                    }
                }
            }
        }
        Ok(all)
    }

    fn own_generated(&mut self, layer: &ConfigLayer) -> Result<Vec<(String, Placed)>, Cause> {
        let mut all = Vec::new();
        for block in layer.blocks("generate", 1)? {
            let settings = self.attributes(layer.context(), block.body);
            all.push((block.labels[0].to_owned(), (layer.file.place(block.line), settings.into())));
        }
        let Some(expr) = layer.body.plain_attribute("generate") else { return Ok(all) };
        let place = layer.file.place(expr.line);
        let value = self.value(layer.context(), expr);
        if let Some(cause) = self.why_unknown(&value) {
            return Err(cause.makes_unknown("generate", &place));
        }
        let value = self.force(value);
        let members = value.as_members().map_err(|failure| {
            Cause::new(place.clone(), format!("generate: {}", failure.into_reason()))
        })?;
        all.extend(
            members
                .iter()
                .map(|(label, settings)| (label.clone(), (place.clone(), settings.clone()))),
        );
        Ok(all)
    }

    /// Each flag has its default, unless `TG_FEATURE` sets it.
    pub(super) fn features(&mut self, scope: ScopeId, place: &Place) -> Value {
        let overrides = self.variable("TG_FEATURE", place).unwrap_or_else(|| "".into());
        let Ok(overrides) = overrides.to_str() else { return overrides };
        let unit = self.config(scope).and_then(|config| config.included_by).unwrap_or(scope);
        let mut layers = self.layers(unit).unwrap_or_default();
        layers.push(self.own_layer(scope));
        let mut flags = Members::new();
        for layer in &layers {
            for block in layer.blocks("feature", 1).unwrap_or_default() {
                let name = block.labels[0];
                let Some(expr) = block.body.attribute("default") else { continue };
                if flags.contains_key(name) {
                    continue;
                }
                let default = self.value(layer.context(), expr);
                let mut pairs = overrides.split(',').filter_map(|pair| pair.split_once('='));
                let value = match pairs.rfind(|(flag, _)| flag.trim() == name) {
                    Some((_, text)) => convert(&text.trim().into(), &default.type_of())
                        .unwrap_or_else(|_| {
                            opaque(layer.context().cause(
                                expr.line,
                                "TG_FEATURE gives this flag a value of another type",
                            ))
                        }),
                    None => default,
                };
                flags.insert(name.to_owned(), Members::from([("value".to_owned(), value)]).into());
            }
        }
        flags.into()
    }
}
