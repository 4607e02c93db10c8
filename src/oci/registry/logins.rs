//! Where a registry login comes from: variables, then Docker's files, then Podman's.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use serde_json::{Map, Value, json};

use crate::net::Secret;
use crate::oci::reference::{self, DOCKER_HUB};
use crate::support::environment::Environment;
use crate::support::{files, parallel};

const LOGIN_FIELDS: [&str; 4] = ["auth", "identitytoken", "username", "password"];
const HELPER_TIMEOUT: Duration = Duration::from_secs(60);

/// A login is a credential for one registry. It has no `Debug`: the credential's own would print
/// the password.
pub struct Login {
    /// This is a variable's or a file's name.
    pub source: String,
    credential: DockerCredential,
}

impl Login {
    pub fn of_password(source: String, user: &str, password: &Secret) -> Self {
        let credential =
            DockerCredential::UsernamePassword(user.to_owned(), password.expose().to_owned());
        Self { source, credential }
    }

    pub fn of_refresh_token(source: String, token: &Secret) -> Self {
        Self { source, credential: DockerCredential::IdentityToken(token.expose().to_owned()) }
    }

    /// Asks `docker-credential-HELPER`.
    pub fn of_helper(source: String, helper: &str, host: &str) -> Result<Option<Self>> {
        let credential = in_config(&json!({ "credsStore": helper }).to_string(), host)?;
        Ok(credential.map(|credential| Self { source, credential }))
    }

    pub fn basic(&self) -> Option<Secret> {
        if let DockerCredential::UsernamePassword(user, password) = &self.credential {
            Some(Secret::basic(user, password))
        } else {
            None
        }
    }

    pub fn identity_token(&self) -> Option<&str> {
        if let DockerCredential::IdentityToken(token) = &self.credential {
            Some(token)
        } else {
            None
        }
    }
}

pub fn find(host: &str, takes_variables: bool, environment: &Environment) -> Result<Option<Login>> {
    if environment
        .get("TFBAKE_REGISTRY_HOST")
        .map_or(takes_variables, |named| named.eq_ignore_ascii_case(host))
        && let Some(password) = environment.get("TFBAKE_REGISTRY_PASSWORD")
    {
        let user = environment
            .get("TFBAKE_REGISTRY_USERNAME")
            .context("TFBAKE_REGISTRY_PASSWORD is set, and TFBAKE_REGISTRY_USERNAME is not")?;
        return Ok(Some(Login {
            source: "TFBAKE_REGISTRY_USERNAME".to_owned(),
            credential: DockerCredential::UsernamePassword(user.to_owned(), password.to_owned()),
        }));
    }
    let below =
        |variable: &str, name: &str| environment.path(variable).map(|folder| folder.join(name));
    let paths = [
        environment.path("REGISTRY_AUTH_FILE"),
        below("DOCKER_CONFIG", "config.json").or_else(|| below("HOME", ".docker/config.json")),
        below("XDG_RUNTIME_DIR", "containers/auth.json"),
        below("XDG_CONFIG_HOME", "containers/auth.json")
            .or_else(|| below("HOME", ".config/containers/auth.json")),
    ];
    let inline = (
        "DOCKER_AUTH_CONFIG".to_owned(),
        Ok(environment.get("DOCKER_AUTH_CONFIG").map(str::to_owned)),
    );
    let in_files = paths
        .into_iter()
        .flatten()
        .map(|path| (path.display().to_string(), files::read_text_if_present(&path)));
    for (source, text) in [inline].into_iter().chain(in_files) {
        let Some(text) = text?.filter(|text| !text.trim().is_empty()) else { continue };
        if let Some(credential) = in_config(&text, host)
            .with_context(|| format!("cannot take the login for {host} from {source}"))?
        {
            return Ok(Some(Login { source, credential }));
        }
    }
    Ok(None)
}

/// Asks the crate about one place at a time, to get Docker's order: helper, store, inline.
fn in_config(text: &str, host: &str) -> Result<Option<DockerCredential>> {
    let config: Value = serde_json::from_str(text)
        .ok()
        .filter(Value::is_object)
        .context("it is not a JSON object")?;
    let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
    let helper =
        [&config["credHelpers"][server], &config["credHelpers"][host], &config["credsStore"]]
            .into_iter()
            .find_map(Value::as_str);
    let from_helper = helper
        .filter(|name| !name.is_empty())
        .map(|name| ask(json!({ "credsStore": name }), server, name));
    let inline = || ask(json!({ "auths": { host: entry_for(&config, host, server) } }), host, "");
    match from_helper {
        Some(Ok(Some(credential))) => Ok(Some(credential)),
        Some(Err(error)) => inline()?.map(Some).ok_or(error),
        _ => inline(),
    }
}

/// Returns the entry under `server`, else the one for this host with the shortest key. The crate
/// would take any of them, while a web login stores its own tokens under `SERVER/access-token` and
/// the like.
fn entry_for(config: &Value, host: &str, server: &str) -> Map<String, Value> {
    let mut entries = Vec::new();
    for (key, entry) in config["auths"].as_object().into_iter().flatten() {
        let mut entry = entry.as_object().cloned().unwrap_or_default();
        entry.retain(|field, value| LOGIN_FIELDS.contains(&field.as_str()) && value != "");
        let is_web_token = key.ends_with("/access-token") || key.ends_with("/refresh-token");
        if host_of(key) == host && !is_web_token && !entry.is_empty() {
            entries.push(((key != server, key.len()), entry));
        }
    }
    let best = entries.into_iter().min_by_key(|(rank, _)| *rank);
    best.map(|(_, entry)| entry).unwrap_or_default()
}

fn host_of(key: &str) -> String {
    let address = key.split_once("://").map_or(key, |(_, address)| address);
    reference::canonical_host(address.split('/').next().unwrap_or_default())
}

fn ask(config: Value, server: &str, helper: &str) -> Result<Option<DockerCredential>> {
    let (sender, answer) = mpsc::channel();
    let server = server.to_owned();
    parallel::unattended(thread::Builder::new(), move || {
        let config = config.to_string();
        drop(
            sender.send(docker_credential::get_credential_from_reader(config.as_bytes(), &server)),
        );
    })?;
    match answer
        .recv_timeout(HELPER_TIMEOUT)
        .ok()
        .with_context(|| format!("docker-credential-{helper} does not answer"))?
    {
        Ok(DockerCredential::UsernamePassword(user, password))
            if user.is_empty() && password.is_empty() =>
        {
            Ok(None)
        }
        Ok(credential) => Ok(Some(credential)),
        Err(Failure::NoCredentialConfigured) => Ok(None),
        Err(Failure::HelperFailure { stdout, stderr, .. })
            if format!("{stdout}{stderr}").contains("credentials not found") =>
        {
            Ok(None)
        }
        // What a helper prints is not shown, as it may hold the secret.
        Err(Failure::HelperFailure { .. } | Failure::MalformedHelperResponse) => {
            bail!("docker-credential-{helper} failed; run it by hand to see why")
        }
        Err(Failure::HelperCommunicationError) => {
            bail!("cannot run docker-credential-{helper}, which must be on PATH")
        }
        Err(other) => bail!("{other}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user_among(keys: &[&str], host: &str) -> Option<String> {
        let entry = |key: &&str| (key.to_string(), json!({"username": key, "password": "s3cret"}));
        let config = json!({ "auths": Value::from_iter(keys.iter().map(entry)) });
        match in_config(&config.to_string(), host).unwrap()? {
            DockerCredential::UsernamePassword(user, _) => Some(user),
            DockerCredential::IdentityToken(_) => None,
        }
    }

    #[test]
    fn the_login_is_chosen_among_the_entries_of_its_host() {
        let hub = "https://index.docker.io/v1/";
        let permission = "https://index.docker.io/v1/access-token";
        let refresh = "https://index.docker.io/v1/refresh-token";
        for (keys, host, chosen) in [
            (&[permission, hub, refresh, "docker.io"][..], DOCKER_HUB, Some(hub)),
            (&[permission, refresh], DOCKER_HUB, None),
            (&[permission, "registry-1.docker.io"], DOCKER_HUB, Some("registry-1.docker.io")),
            (
                &["http://a.example/v2/", "a.example:5000"],
                "a.example",
                Some("http://a.example/v2/"),
            ),
            (
                &["https://a.example/team", "https://A.example"],
                "a.example",
                Some("https://A.example"),
            ),
            (&["a.example.org", "b.example/a.example"], "a.example", None),
        ] {
            assert_eq!(user_among(keys, host).as_deref(), chosen, "{keys:?}");
        }
    }
}
