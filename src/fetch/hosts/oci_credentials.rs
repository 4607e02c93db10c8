//! The `oci_credentials` blocks of OpenTofu's CLI config.
//!
//! <https://opentofu.org/docs/cli/oci_registries/credentials/>

use std::collections::BTreeMap;

use anyhow::Result;

use super::hcl1::Node;
use crate::net::Secret;
use crate::oci::Reference;
use crate::oci::registry::Login;

/// They are kept by their labels, each of which is a host with any start of a repository's path.
#[derive(Default)]
pub struct OciCredentials(BTreeMap<String, Credential>);

enum Credential {
    Password(String, Secret),
    RefreshToken(Secret),
    Helper(String),
}

impl OciCredentials {
    pub fn add(&mut self, label: &str, block: &Node) {
        let fields = ["username", "password", "refresh_token", "docker_credentials_helper"];
        let credential = match fields.map(|name| block.text(name)) {
            [Some(user), Some(password), ..] => {
                Credential::Password(user.into(), Secret::new(password))
            }
            [_, _, Some(token), _] => Credential::RefreshToken(Secret::new(token)),
            [.., Some(helper)] => Credential::Helper(helper.to_owned()),
            _ => return,
        };
        self.0.insert(label.to_ascii_lowercase(), credential);
    }

    /// The longest label that fits wins.
    pub fn login_for(&self, reference: &Reference) -> Result<Option<Login>> {
        let name = reference.repository() + "/";
        let fitting = self.0.iter().rfind(|(label, _)| name.starts_with(&format!("{label}/")));
        let Some((label, credential)) = fitting else { return Ok(None) };
        let source = format!("oci_credentials {label:?}");
        Ok(match credential {
            Credential::Password(user, password) => {
                Some(Login::of_password(source, user, password))
            }
            Credential::RefreshToken(token) => Some(Login::of_refresh_token(source, token)),
            Credential::Helper(helper) => Login::of_helper(source, helper, &reference.host)?,
        })
    }
}
