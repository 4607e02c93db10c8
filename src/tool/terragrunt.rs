//! The variables that steer Terragrunt's `init`. Each list has the older spelling last.
//!
//! <https://docs.terragrunt.com/reference/cli/commands/run/>

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::provider::{Engine, Host};
use crate::support::environment::Environment;

/// These beat a unit's `terraform_binary`.
pub const ENGINE_VARIABLES: [&str; 2] = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"];
const CACHE_SERVER_VARIABLES: [&str; 2] = ["TG_PROVIDER_CACHE", "TERRAGRUNT_PROVIDER_CACHE"];
const CACHED_HOSTS_VARIABLES: [&str; 2] =
    ["TG_PROVIDER_CACHE_REGISTRY_NAMES", "TERRAGRUNT_PROVIDER_CACHE_REGISTRY_NAMES"];

const ALL_VARIABLES: [[&str; 2]; 3] =
    [ENGINE_VARIABLES, CACHE_SERVER_VARIABLES, CACHED_HOSTS_VARIABLES];

/// Returns those of these variables that are set.
pub fn variables_in(environment: &Environment) -> BTreeMap<String, String> {
    environment.only(ALL_VARIABLES.as_flattened())
}

/// Returns both variables, as the first of the `choosers` that sets either has them. Before 0.73
/// Terragrunt reads only the older one, so a missing one gets the other's value.
pub fn engine_in_both_spellings<const N: usize>(
    choosers: [&Environment; N],
) -> BTreeMap<String, String> {
    let of_chooser = |chooser: &Environment| {
        let (_, program) = first_set(ENGINE_VARIABLES, chooser)?;
        let pair = |name: &str| (name.to_owned(), chooser.get(name).unwrap_or(program).to_owned());
        Some(ENGINE_VARIABLES.map(pair).into())
    };
    choosers.into_iter().find_map(of_chooser).unwrap_or_default()
}

/// It reads a mirror's indexes, which only the packed layout has, and else asks the registry.
pub fn has_cache_server(variables: &Environment) -> bool {
    first_set(CACHE_SERVER_VARIABLES, variables)
        .is_some_and(|(_, value)| matches!(&*value.to_lowercase(), "1" | "t" | "true"))
}

/// Returns the registries for whose providers the cache server stands between `init` and the mirror.
pub fn cached_registries(variables: &Environment) -> Vec<Host> {
    if !has_cache_server(variables) {
        return Vec::new();
    }
    match first_set(CACHED_HOSTS_VARIABLES, variables) {
        Some((_, names)) => names.split(',').filter_map(|name| name.trim().parse().ok()).collect(),
        None => Engine::ALL.map(Engine::default_host).into(),
    }
}

/// Returns the variables that would do what the cache server's flags among these arguments do.
pub fn cache_flags_as_variables(arguments: &[OsString]) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    let mut hosts = Vec::new();
    let mut words = arguments.iter().filter_map(|word| word.to_str());
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix('-') else { continue };
        let (name, value) = flag.split_once('=').map_or((flag, None), |(a, b)| (a, Some(b)));
        match name.trim_start_matches('-').trim_start_matches("terragrunt-") {
            "provider-cache" => {
                variables.insert(CACHE_SERVER_VARIABLES[0].into(), value.unwrap_or("true").into());
            }
            "provider-cache-registry-names" => hosts.extend(value.or_else(|| words.next())),
            _ => {}
        }
    }
    if !hosts.is_empty() {
        variables.insert(CACHED_HOSTS_VARIABLES[0].into(), hosts.join(","));
    }
    variables
}

/// Returns the first of these that is set, with its value.
pub fn first_set<'a>(
    names: [&'static str; 2],
    variables: &'a Environment,
) -> Option<(&'static str, &'a str)> {
    names.into_iter().find_map(|name| Some((name, variables.get(name)?)))
}
