//! What a unit asks of the programs that run it.

use super::Place;
use super::reading::Reading;
use super::values::ScopeId;
use crate::provider::Engine;

/// A toolchain is the programs that a unit's job runs, with the versions that it allows.
#[derive(Clone, Default)]
pub struct Toolchain {
    pub has_terragrunt: bool,
    /// Terragrunt's `terraform_binary`.
    pub binary: Option<Setting>,
    /// Whether the other engine would ask for other providers or modules, as it does for any
    /// address without a host.
    pub is_engine_bound: bool,
}

/// A setting is a text as it is written at one place, or `None` where a scan cannot know it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Setting {
    pub text: Option<String>,
    pub place: Place,
}

impl Toolchain {
    /// By `terraform_binary`.
    pub fn named_engine(&self) -> Option<(Engine, &Place)> {
        let Setting { text, place } = self.binary.as_ref()?;
        Some((Engine::of_program(text.as_ref()?)?, place))
    }

    /// Takes in what another reading of the same unit has found.
    pub(super) fn absorb(&mut self, other: Self) {
        self.is_engine_bound |= other.is_engine_bound;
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
    }

    fn terragrunt_setting(&mut self, scope: ScopeId, name: &str) -> Option<Setting> {
        let (place, value) = self.evaluator.setting(scope, name).ok()??;
        Some(Setting { text: self.evaluator.known_text(&value, name, &place).ok(), place })
    }
}
