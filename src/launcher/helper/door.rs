//! The helper's address, with the password that keeps other users of the machine out.

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use hyper::header::HeaderValue;

use crate::net::{Secret, tls};
use crate::support::hash::Sha256;

const USER: &str = "tfbake";

/// Both secrets are new at each start. They are only in the program's variables and in its CLI
/// config, which no other user can read.
#[derive(Clone)]
pub struct Door {
    address: SocketAddr,
    password: Secret,
    /// An engine's error may show this one, so it opens the modules and not the proxy.
    folder: Secret,
}

impl Door {
    pub fn new(address: SocketAddr) -> Result<Self> {
        Ok(Self { address, password: random_secret()?, folder: random_secret()? })
    }

    pub fn proxy_url(&self) -> String {
        format!("http://{USER}:{}@{}", self.password.expose(), self.address)
    }

    /// Returns the URL below which the routes are served without a proxy.
    pub fn direct_url(&self) -> String {
        format!("http://{}/{}", self.address, self.folder.expose())
    }

    pub fn admits(&self, proxy_login: &HeaderValue) -> bool {
        is_same(proxy_login.as_bytes(), &Secret::basic(USER, self.password.expose()))
    }

    /// Returns the rest of a path that is below the direct URL.
    pub fn admit_path<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (first, _) = path.strip_prefix('/')?.split_once('/')?;
        is_same(first.as_bytes(), &self.folder).then(|| &path[1 + first.len()..])
    }
}

fn random_secret() -> Result<Secret> {
    let mut bytes = [0; 16];
    let filled = tls::provider().secure_random.fill(&mut bytes);
    filled.map_err(|_| anyhow!("the system gives no random numbers"))?;
    Ok(Secret::new(hex::encode(bytes)))
}

/// The time that it takes to compare hashes tells nothing of the secret.
fn is_same(given: &[u8], secret: &Secret) -> bool {
    Sha256::of(given) == Sha256::of(secret.expose())
}
