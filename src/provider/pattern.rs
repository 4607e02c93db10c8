//! The `include` and `exclude` patterns of the CLI config and of `[[source]]`.

use std::str::FromStr;

use serde_with::DeserializeFromStr;

use super::address::normalise_namespace;
use super::{Address, Engine, Host, normalise_name};
use crate::support::error::{Problem, problem};

/// A pattern is `[host/]namespace/type`, where `*` stands for a whole part and for all parts to its
/// right.
///
/// <https://developer.hashicorp.com/terraform/cli/config/config-file#explicit-installation-method-configuration>
#[derive(Clone, Debug, DeserializeFromStr)]
pub struct Pattern {
    host: HostPattern,
    namespace: Option<String>,
    name: Option<String>,
}

#[derive(Clone, Debug)]
enum HostPattern {
    Any,
    EngineDefault,
    Named(Host),
}

impl Pattern {
    /// Returns `None` for `*`.
    pub fn provider_type(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn matches(&self, address: &Address, engines: &[Engine]) -> bool {
        let host_matches = match &self.host {
            HostPattern::Any => true,
            HostPattern::EngineDefault => {
                engines.iter().any(|engine| engine.default_host() == address.host)
            }
            HostPattern::Named(host) => *host == address.host,
        };
        let part_matches = |pattern: &Option<String>, part: &str| {
            pattern.as_ref().is_none_or(|wanted| wanted == part)
        };
        host_matches
            && part_matches(&self.namespace, &address.namespace)
            && part_matches(&self.name, &address.name)
    }
}

impl FromStr for Pattern {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let invalid = || {
            problem!(
                "{text:?} is not a provider pattern: write [HOST/]NAMESPACE/TYPE, where a * is \
                 followed only by more *"
            )
        };
        let parts: Vec<&str> = text.split('/').collect();
        if parts.iter().skip_while(|part| **part != "*").any(|part| *part != "*") {
            return Err(invalid());
        }
        let (host, namespace, name) = match parts[..] {
            [namespace, name] => (HostPattern::EngineDefault, namespace, name),
            ["*", namespace, name] => (HostPattern::Any, namespace, name),
            [host, namespace, name] => {
                (HostPattern::Named(host.parse().map_err(|_| invalid())?), namespace, name)
            }
            _ => return Err(invalid()),
        };
        let namespace = (namespace != "*").then(|| normalise_namespace(namespace));
        let name = (name != "*").then(|| normalise_name(name));
        Ok(Self {
            host,
            namespace: namespace.transpose().map_err(|_| invalid())?,
            name: name.transpose().map_err(|_| invalid())?,
        })
    }
}

/// A filter says which providers a source serves.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// An empty list means every provider.
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
}

impl Filter {
    pub fn admits(&self, address: &Address, engines: &[Engine]) -> bool {
        let any =
            |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(address, engines));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }
}
