//! A registry's answer to service discovery, as it was when one of its modules was baked.
//!
//! <https://developer.hashicorp.com/terraform/internals/remote-service-discovery>

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::net::Url;

pub const MODULES_SERVICE: &str = "modules.v1";
pub const PROVIDERS_SERVICE: &str = "providers.v1";
pub const DISCOVERY_PATH: &str = "/.well-known/terraform.json";

/// These are a host's services by their names. A service on the host itself is given by its path. It
/// is stored as JSON text, which takes one line of a lock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Discovery(Arc<BTreeMap<String, Value>>);

impl Discovery {
    /// Both public registries answer this, so their pins need no copy.
    pub fn usual() -> Self {
        let services = [(MODULES_SERVICE, "/v1/modules/"), (PROVIDERS_SERVICE, "/v1/providers/")];
        Self(Arc::new(services.map(|(name, path)| (name.to_owned(), path.into())).into()))
    }

    /// Adds a service of the host at `origin`, without a login or a query, which may be secret.
    pub fn add_url(&mut self, name: &str, url: &Url, origin: &Url) {
        let is_own = url.origin() == origin.origin();
        let start = if is_own { String::new() } else { url.origin().ascii_serialization() };
        self.set(name, start + url.path());
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        Arc::make_mut(&mut self.0).insert(name.to_owned(), value.into());
    }

    /// Returns the path or the URL of a service.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    /// Returns each service that has a path or a URL. Others, such as `login.v1`, are objects.
    pub fn locations(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where both have a service, `other` wins.
    pub fn overlay(&mut self, other: &Self) {
        Arc::make_mut(&mut self.0).extend(BTreeMap::clone(&other.0));
    }
}

impl fmt::Display for Discovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(&self.0).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Discovery {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(text).map(Self)
    }
}
