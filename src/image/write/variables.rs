//! The variables that tfbake sets in an image.

use std::collections::BTreeMap;

use super::Customisation;
use crate::oci::PlatformImage;
use crate::provider::Engine;
use crate::scan::Unit;
use crate::tool::terragrunt::ENGINE_VARIABLES;

/// Terragrunt prefers tofu where it finds both engines. This is the one to tell it of, if the other
/// would fail and no unit's `terraform_binary` would be overruled.
pub fn engine_for_terragrunt(units: &[Unit], engines: &[Engine]) -> Option<Engine> {
    let &[engine] = engines else { return None };
    let toolchains = || units.iter().map(|unit| &unit.toolchain);
    let binaries: Vec<_> = toolchains().filter_map(|toolchain| toolchain.binary.as_ref()).collect();
    let wrapped = toolchains().filter(|toolchain| toolchain.has_terragrunt).count();
    let units_decide = !binaries.is_empty() && binaries.len() == wrapped;
    let overrules_none =
        binaries.iter().all(|binary| binary.text.as_deref() == Some(engine.program()));
    let is_needed = toolchains().any(|toolchain| toolchain.is_engine_bound) && !units_decide;
    (is_needed && overrules_none).then_some(engine)
}

impl Customisation {
    /// Returns the user's variables and, unless they or the base's choose one, those that name
    /// `engine`.
    pub fn variables_with(
        &self,
        engine: Option<Engine>,
        base: Option<&PlatformImage>,
    ) -> BTreeMap<String, String> {
        let is_chosen = ENGINE_VARIABLES.iter().any(|name| {
            let in_base = base.and_then(|base| base.variable(name)).unwrap_or_default();
            self.variables.contains_key(*name) || !in_base.is_empty()
        });
        let mut variables = self.variables.clone();
        if let Some(engine) = engine
            && !is_chosen
        {
            variables.extend(
                ENGINE_VARIABLES.map(|name| (name.to_owned(), engine.program().to_owned())),
            );
        }
        variables
    }
}
