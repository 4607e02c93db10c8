//! The variables that tfbake sets in an image.

use std::collections::BTreeMap;

use super::Customisation;
use crate::oci::PlatformImage;
use crate::provider::Engine;
use crate::support::environment::Environment;
use crate::tool::terragrunt::{self, ENGINE_VARIABLES};

impl Customisation {
    /// Returns the user's variables, and those that name Terragrunt's engine: the user's choice, the
    /// base's, or else `engine`.
    pub fn variables_with(
        &self,
        engine: Option<Engine>,
        base: Option<&PlatformImage>,
    ) -> BTreeMap<String, String> {
        let own = engine.map(|engine| (ENGINE_VARIABLES[0].into(), engine.program().into()));
        let choosers = [
            &Environment::default().with(&self.variables),
            &base.map(PlatformImage::environment).unwrap_or_default(),
            &Environment::of(own),
        ];
        // An empty value leaves the choice to Terragrunt.
        let mut variables = terragrunt::engine_in_both_spellings(choosers);
        if ENGINE_VARIABLES
            .iter()
            .any(|name| self.variables.get(*name).is_some_and(String::is_empty))
        {
            variables.clear();
        }
        variables.extend(self.variables.clone());
        variables
    }
}
