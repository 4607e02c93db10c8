//! The variables that steer Terragrunt's `init`. Each list has the older spelling last.
//!
//! <https://docs.terragrunt.com/reference/cli/commands/run/>

use crate::provider::{Engine, Host};
use crate::support::environment::Environment;

/// These beat a unit's `terraform_binary`.
pub const ENGINE_VARIABLES: [&str; 2] = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"];
const CACHE_SERVER_VARIABLES: [&str; 2] = ["TG_PROVIDER_CACHE", "TERRAGRUNT_PROVIDER_CACHE"];
const CACHED_HOSTS_VARIABLES: [&str; 2] =
    ["TG_PROVIDER_CACHE_REGISTRY_NAMES", "TERRAGRUNT_PROVIDER_CACHE_REGISTRY_NAMES"];

pub const ALL_VARIABLES: [[&str; 2]; 3] =
    [ENGINE_VARIABLES, CACHE_SERVER_VARIABLES, CACHED_HOSTS_VARIABLES];

/// It reads a mirror's indexes, which only the packed layout has, and else asks the registry.
pub fn has_cache_server(variables: &Environment) -> bool {
    first_set(CACHE_SERVER_VARIABLES, variables)
        .is_some_and(|(_, value)| matches!(&*value.to_lowercase(), "1" | "t" | "true"))
}

/// Tells whether the cache server stands between `init` and the providers of this host.
pub fn is_cached(host: &Host, variables: &Environment) -> bool {
    let is_listed = match first_set(CACHED_HOSTS_VARIABLES, variables) {
        Some((_, names)) => names.split(',').any(|name| name.trim() == host.as_str()),
        None => Engine::ALL.iter().any(|engine| engine.default_host() == *host),
    };
    is_listed && has_cache_server(variables)
}

/// Returns the first of these that is set, with its value.
pub fn first_set<'a>(
    names: [&'static str; 2],
    variables: &'a Environment,
) -> Option<(&'static str, &'a str)> {
    names.into_iter().find_map(|name| Some((name, variables.get(name)?)))
}
