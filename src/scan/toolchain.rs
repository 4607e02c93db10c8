//! What a unit asks of the programs that run it.

use std::collections::BTreeSet;

use super::is_for_tofu;
use super::reading::Reading;
use super::terraform::{ModuleFile, RequiredVersion};
use crate::hcl::Place;
use crate::hcl::values::ScopeId;
use crate::provider::{Engine, Version};
use crate::support::go_version;
use crate::tool::{Feature, Tool};

/// From this version on, tofu leaves `required_version` in a `.tf` file to terraform.
const TOFU_PARTS_WAYS: [u64; 3] = [1, 12, 0];

/// A toolchain is the programs that a unit's job runs, with the versions that it allows.
#[derive(Clone, Default)]
pub struct Toolchain {
    pub has_terragrunt: bool,
    /// This is Terragrunt's `terraform_binary`.
    pub binary: Option<Setting>,
    pub constraints: Vec<ToolConstraint>,
    /// Each comes with where it is used.
    pub features: Vec<(Feature, Place)>,
    /// It tells whether the other engine would ask for other providers or modules, as it does for
    /// any address without a host.
    pub is_engine_bound: bool,
    /// It tells whether the engine asks a `cloud` host, a `remote` backend or a private registry.
    pub asks_private_host: bool,
    /// This is where it names a backend on a host whose modules are baked.
    pub backend_on_baked_host: Option<Place>,
    /// Terragrunt reads these with `get_env`.
    pub named_variables: BTreeSet<(String, Place)>,
}

/// A setting is a text as it is written at one place, or `None` where a scan cannot know it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    pub text: Option<String>,
    pub place: Place,
}

/// A tool constraint is one statement about the version of a program.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ToolConstraint {
    pub key: ConstraintKey,
    pub setting: Setting,
}

/// The key of a constraint decides which programs respect it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConstraintKey {
    /// OpenTofu skips it from 1.12 on.
    RequiredVersion,
    RequiredVersionInTofuFile,
    /// This is `opentofu` in `language.compatible_with`.
    CompatibleWith,
    TerraformVersionConstraint,
    TerragruntVersionConstraint,
}

impl ConstraintKey {
    pub fn name(self) -> &'static str {
        match self {
            Self::RequiredVersion | Self::RequiredVersionInTofuFile => "required_version",
            Self::CompatibleWith => "compatible_with",
            Self::TerraformVersionConstraint => "terraform_version_constraint",
            Self::TerragruntVersionConstraint => "terragrunt_version_constraint",
        }
    }

    pub fn is_terragrunts(self) -> bool {
        matches!(self, Self::TerraformVersionConstraint | Self::TerragruntVersionConstraint)
    }
}

impl ToolConstraint {
    /// Returns the program whose version it is about, in a job that runs this engine.
    pub fn subject(&self, engine: Engine) -> Tool {
        match self.key {
            ConstraintKey::TerragruntVersionConstraint => Tool::Terragrunt,
            _ => engine.into(),
        }
    }

    pub fn is_heeded_by(&self, tool: Tool, version: &Version) -> bool {
        match self.key {
            ConstraintKey::RequiredVersion => {
                tool != Tool::Tofu || version.numbers < TOFU_PARTS_WAYS
            }
            ConstraintKey::CompatibleWith => tool == Tool::Tofu,
            _ => true,
        }
    }

    /// Tells whether it is known to stop that program.
    pub fn rules_out(&self, tool: Tool, version: &Version) -> bool {
        // The programs go by their numbers alone, also as prereleases.
        let numbers = Version::stable(version.numbers).to_string();
        let is_unmet = |text: &String| go_version::check(&numbers, text) == Ok(false);
        self.is_heeded_by(tool, version) && self.setting.text.as_ref().is_some_and(is_unmet)
    }
}

impl Toolchain {
    /// Returns the engine that `terraform_binary` names.
    pub fn named_engine(&self) -> Option<(Engine, &Place)> {
        let Setting { text, place } = self.binary.as_ref()?;
        Some((Engine::of_program(text.as_ref()?)?, place))
    }

    /// Returns the tools whose versions decide whether the unit starts with this engine.
    pub fn constrained_tools(&self, engine: Engine) -> BTreeSet<Tool> {
        let tool_of = |constraint: &ToolConstraint| constraint.subject(engine);
        let by_features = self.features.iter().map(|(feature, _)| feature.origin().tool);
        self.constraints.iter().map(tool_of).chain(by_features).collect()
    }

    /// Takes in what another reading of the same unit has found.
    pub(super) fn absorb(&mut self, other: Self) {
        self.constraints.extend(other.constraints);
        self.constraints.sort();
        self.constraints.dedup();
        self.features.extend(other.features);
        self.features.sort();
        self.features.dedup();
        self.is_engine_bound |= other.is_engine_bound;
        self.asks_private_host |= other.asks_private_host;
        self.backend_on_baked_host =
            self.backend_on_baked_host.take().or(other.backend_on_baked_host);
        self.named_variables.extend(other.named_variables);
        self.binary = match (self.binary.take(), other.binary) {
            (ours, theirs) if ours == theirs => ours,
            (ours, theirs) => ours.or(theirs).map(|setting| Setting { text: None, ..setting }),
        };
    }
}

impl Reading<'_> {
    /// None of these bears on providers, so one that is unknown leaves the unit resolved.
    pub(super) fn read_toolchain(&mut self, scope: ScopeId) {
        self.findings.toolchain.has_terragrunt = true;
        self.findings.toolchain.binary = self.terragrunt_setting(scope, "terraform_binary");
        for key in
            [ConstraintKey::TerraformVersionConstraint, ConstraintKey::TerragruntVersionConstraint]
        {
            if let Some(setting) = self.terragrunt_setting(scope, key.name()) {
                self.findings.toolchain.constraints.push(ToolConstraint { key, setting });
            }
        }
    }

    pub fn note_feature(&mut self, feature: Feature, place: &Place) {
        let toolchain = &mut self.findings.toolchain;
        toolchain.is_engine_bound |= feature.origin().tool != Tool::Terragrunt;
        toolchain.features.push((feature, place.clone()));
    }

    /// An override file that has a constraint replaces all before it.
    pub(super) fn read_required_versions(&mut self, files: &[ModuleFile]) {
        let mut constraints = Vec::new();
        for ModuleFile { file, is_override, found } in files {
            if *is_override && !found.required_versions.is_empty() {
                constraints.clear();
            }
            for RequiredVersion { key, text, line } in &found.required_versions {
                let mut key = *key;
                if key == ConstraintKey::RequiredVersion
                    && is_for_tofu(&file.path.to_string_lossy())
                {
                    key = ConstraintKey::RequiredVersionInTofuFile;
                }
                let setting = Setting { text: text.clone(), place: file.place(*line) };
                constraints.push(ToolConstraint { key, setting });
            }
        }
        self.findings.toolchain.constraints.extend(constraints);
    }

    fn terragrunt_setting(&mut self, scope: ScopeId, name: &str) -> Option<Setting> {
        let (place, value) = self.evaluator.setting(scope, name).ok()??;
        Some(Setting { text: self.evaluator.known_text(&value, name, &place).ok(), place })
    }
}
