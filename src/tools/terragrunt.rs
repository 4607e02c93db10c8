//! The variables that steer Terragrunt's `init`. Each list has the older spelling last.
//!
//! <https://docs.terragrunt.com/reference/cli/commands/run/>

use crate::environment::Environment;

/// These beat a unit's `terraform_binary`.
pub const ENGINE_VARIABLES: [&str; 2] = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"];

/// The first of these that is set, with its value.
pub fn first_set<'a>(
    names: [&'static str; 2],
    variables: &'a Environment,
) -> Option<(&'static str, &'a str)> {
    names.into_iter().find_map(|name| Some((name, variables.get(name)?)))
}
