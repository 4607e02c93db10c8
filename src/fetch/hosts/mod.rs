//! The user's CLI config, and what it says about reaching each registry host.

mod cli_config;
mod config_files;
mod credentials;
pub mod data_folders;
mod hcl1;
mod joined_config;
mod netrc;
mod oci_credentials;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub use self::cli_config::{CliConfig, Installation, InstallationMethod, PLUGIN_CACHE_VARIABLE};
pub use self::config_files::{
    CONFIG_VARIABLE, ConfigFiles, IMAGE_CONFIG_VARIABLE, OLD_CONFIG_VARIABLE, OWN_CONFIG_MARK,
};
pub use self::hcl1::quoted;
pub use self::joined_config::JoinedConfig;
use crate::module::{DISCOVERY_PATH, Discovery, MODULES_SERVICE};
use crate::net::{Net, Reply, Request, Secret, StatusCode, Url};
use crate::oci::Reference;
use crate::oci::registry::{Permission, Registries, Repository};
use crate::provider::{Engine, Host};
use crate::support::environment::Environment;
use crate::support::error::{Problem, problem};
use crate::support::parallel::{OnceMap, TryOnce};
use crate::support::progress::Progress;

const AVOID_THE_BLOCK: &str = "set HTTPS_PROXY to a proxy that this host accepts\n\
                               or take the files from a mirror or an earlier image, with a \
                               [[source]] in tfbake.toml";

const NETRC_HINT: &str =
    "put this host's login in ~/.netrc; a registry's token is not sent with this download";

/// The engines take these for the host of the unit's `cloud` or `remote` backend. No registry is there.
const GENERIC_HOSTS: [&str; 2] = ["localterraform.com", "localtofu.com"];

/// These are the services of one host.
#[derive(Default)]
struct HostServices {
    urls: BTreeMap<String, Url>,
    /// This is what a pin keeps of them.
    copy: Discovery,
}

/// This client reaches registry hosts as the engines do, with their service discovery and their
/// tokens.
///
/// <https://developer.hashicorp.com/terraform/internals/remote-service-discovery>
pub struct Hosts {
    net: Net,
    pub engines: Vec<Engine>,
    /// It tells whether tokens are found as Terragrunt finds them for `tfr://`.
    is_terragrunt: bool,
    /// It tells whether tfbake's own CLI config hides the user's, as it does without the launcher.
    is_unlaunched: bool,
    environment: Environment,
    progress: Progress,
    config: TryOnce<CliConfig>,
    tokens: OnceMap<Host, Result<Option<Secret>, Problem>>,
    services: OnceMap<Host, Result<Arc<HostServices>, Problem>>,
    /// These are apart from those for images, whose login variables are not for a module's host.
    registries: Registries,
}

impl Hosts {
    pub fn new(
        net: Net,
        engines: Vec<Engine>,
        environment: Environment,
        progress: Progress,
    ) -> Self {
        let chunk_size = None;
        Self {
            registries: Registries::new(
                net.clone(),
                environment.clone(),
                progress.clone(),
                chunk_size,
            ),
            net,
            engines,
            is_terragrunt: false,
            is_unlaunched: false,
            environment,
            progress,
            config: TryOnce::default(),
            tokens: OnceMap::default(),
            services: OnceMap::default(),
        }
    }

    pub fn as_terragrunt(&self) -> Self {
        Self { is_terragrunt: true, ..self.with_nothing_read() }
    }

    /// Returns a client with the logins of an engine that runs without the launcher.
    pub fn as_unlaunched(&self) -> Self {
        Self { is_unlaunched: true, ..self.with_nothing_read() }
    }

    fn with_nothing_read(&self) -> Self {
        let engines = self.engines.clone();
        let hosts =
            Self::new(self.net.clone(), engines, self.environment.clone(), self.progress.clone());
        Self { is_terragrunt: self.is_terragrunt, is_unlaunched: self.is_unlaunched, ..hosts }
    }

    pub fn stall_timeout(&self) -> Duration {
        self.net.options().stall_timeout
    }

    /// Reads the CLI config on first use, so that a run that asks no source does not depend on it.
    pub fn config(&self) -> Result<&CliConfig> {
        self.config.get(|| {
            let files = ConfigFiles::of(&self.environment, &self.engines);
            let paths = if self.is_unlaunched { files.of_engine() } else { files.with_hidden() };
            CliConfig::load(files, &paths, &self.progress)
        })
    }

    /// Returns the base URL of a service such as `providers.v1`.
    pub fn service(&self, host: &Host, name: &str) -> Result<Url> {
        let missing = || {
            let mut hint = "check the host in the source address".to_owned();
            if name != MODULES_SERVICE {
                hint += ", or add a [[source]] for its providers to tfbake.toml";
            }
            problem!("{host} has no registry for {name}").hint(hint)
        };
        Ok(self.services(host)?.urls.get(name).ok_or_else(missing)?.clone())
    }

    /// Returns the copy of a host's services that the pins of its modules keep.
    pub fn discovery(&self, host: &Host) -> Result<Discovery> {
        if host.is_public_registry() {
            return Ok(Discovery::default());
        }
        Ok(self.services(host)?.copy.clone())
    }

    fn services(&self, host: &Host) -> Result<Arc<HostServices>> {
        self.services.try_get(host.clone(), || {
            let url = discovery_url(host)?;
            let Some(urls) = self.config()?.services.get(host) else {
                ensure!(!GENERIC_HOSTS.contains(&host.as_str()), generic_host(host));
                return self.discover(host, &url).map(Arc::new);
            };
            // Where a `host` block leads to another server, that is this machine's own matter.
            let mut copy = Discovery::default();
            for (name, own) in urls.iter().filter(|(_, it)| it.origin() == url.origin()) {
                copy.add_url(name, own, &url);
            }
            Ok(Arc::new(HostServices { urls: urls.clone(), copy }))
        })
    }

    fn discover(&self, host: &Host, url: &Url) -> Result<HostServices> {
        let not_a_registry = "check that the host in the source address is a registry\n\
                              for a provider that is in no registry, add a [[source]] to tfbake.toml";
        let reply =
            self.ask(host, url).map_err(|error| Problem::wrap(error).or_hint(not_a_registry))?;
        let mut services = HostServices::default();
        let Some(reply) = reply else { return Ok(services) };
        for (name, value) in reply.json::<BTreeMap<String, serde_json::Value>>()? {
            let link = value.as_str().and_then(|text| reply.link(text).ok());
            if let Some(service) = link.filter(|link| !link.has_login()) {
                services.copy.add_url(&name, &service, url);
                services.urls.insert(name, service);
            } else if value.is_object() {
                services.copy.set(&name, value);
            }
        }
        Ok(services)
    }

    fn token(&self, host: &Host) -> Result<Option<Secret>> {
        let find =
            if self.is_terragrunt { credentials::terragrunt_token } else { credentials::token };
        self.tokens.try_get(host.clone(), || find(host, self.config()?, &self.environment))
    }

    /// Asks for metadata with `host`'s token, as the engines do. A 404 gives `None`.
    pub fn ask(&self, host: &Host, url: &Url) -> Result<Option<Reply>> {
        let token = self.token(host)?;
        let reply = self.net.send(&Request::get(url).authorization(token.as_ref())?)?;
        if reply.status.is_success() {
            return Ok(Some(reply));
        }
        // OpenTofu's registry has no logins, so its 403 can only be about the caller's network.
        let is_open_to_all = *host == Engine::OpenTofu.default_host() && token.is_none();
        if blocks_region(&reply) || (is_open_to_all && reply.status == StatusCode::FORBIDDEN) {
            return Err(region_block(host.as_str(), &reply).into());
        }
        match reply.status {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let cause = if token.is_some() {
                    "refused the token"
                } else {
                    "needs a token, and none is set for it"
                };
                let mut hint = credentials::how_to_set(host);
                if let Some(proxy_hint) = reply.proxy_hint() {
                    hint += &format!("; or {proxy_hint}");
                }
                Err(problem!("{host} {cause} ({})", reply.outcome()).hint(hint).into())
            }
            _ => Err(reply.refusal().into()),
        }
    }

    /// Returns the repository of an `oci://` module, with the login that OpenTofu would take.
    pub fn oci_repository(&self, reference: &Reference) -> Result<Repository> {
        let login = self.config()?.oci_credentials.login_for(reference)?;
        self.registries.repository_as(login, reference, Permission::Pull)
    }

    /// Fetches a checksum list or a signature. No token goes to files, even on the registry's host.
    pub fn fetch(&self, url: &Url) -> Result<Vec<u8>> {
        let hint = "ask the registry's owner: like terraform, tfbake sends no login for this file";
        Ok(self.read(&Request::get(url), hint)?.body)
    }

    /// Fetches a small file about a module, with the host's login from `.netrc`, as go-getter does.
    pub fn page(&self, url: &Url) -> Result<Reply> {
        self.read(&self.with_netrc(url)?, NETRC_HINT)
    }

    /// Does what `page` does. A 404 gives `None`.
    pub fn page_if_present(&self, url: &Url) -> Result<Option<Vec<u8>>> {
        match self.net.send(&self.with_netrc(url)?)? {
            reply if reply.status.is_success() => Ok(Some(reply.body)),
            reply if reply.status == StatusCode::NOT_FOUND => Ok(None),
            reply => Err(explain(&reply, NETRC_HINT).into()),
        }
    }

    fn read(&self, request: &Request, login_hint: &str) -> Result<Reply> {
        match self.net.send(request)? {
            reply if reply.status.is_success() => Ok(reply),
            reply => Err(explain(&reply, login_hint).into()),
        }
    }

    fn with_netrc(&self, url: &Url) -> Result<Request> {
        Request::get(url).authorization(netrc::login(url, &self.environment).as_ref())
    }

    /// Downloads a package or a module archive, with the host's login from `.netrc`, as Terraform does.
    pub fn download(&self, url: &Url, path: &Path, label: &str) -> Result<()> {
        self.save(&self.with_netrc(url)?, path, label, NETRC_HINT)
    }

    /// Downloads a file that `host`'s registry has said to send its token with.
    pub fn download_with_token(
        &self,
        host: &Host,
        url: &Url,
        path: &Path,
        label: &str,
    ) -> Result<()> {
        let request = Request::get(url).authorization(self.token(host)?.as_ref())?;
        self.save(&request, path, label, &credentials::how_to_set(host))
    }

    fn save(&self, request: &Request, path: &Path, label: &str, login_hint: &str) -> Result<()> {
        let show = |size| self.progress.transfer(&format!("Downloading {label}"), size);
        let refusal = |reply: &_| explain(reply, login_hint);
        self.net.download(request, path, refusal, show).context("the download failed")
    }
}

fn discovery_url(host: &Host) -> Result<Url> {
    Ok(format!("https://{}{DISCOVERY_PATH}", host.to_ascii()).parse()?)
}

fn generic_host(host: &Host) -> Problem {
    problem!(
        "{host} is not a registry: it stands for the host of the unit's cloud or remote backend\n\
         write that host's name instead, or give {host} a host block in the CLI config"
    )
}

fn blocks_region<B>(reply: &Reply<B>) -> bool {
    reply.header("x-amzn-waf-reason").is_some_and(|reason| reason.contains("geo"))
        || reply.status == StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS
}

fn region_block<B>(host: &str, reply: &Reply<B>) -> Problem {
    problem!("{host} refuses this network: it blocks your region ({})", reply.outcome())
        .hint(AVOID_THE_BLOCK)
}

/// `login_hint` is for a reply that asks for a login.
fn explain<B>(reply: &Reply<B>, login_hint: &str) -> Problem {
    match reply.status {
        _ if blocks_region(reply) => region_block(&reply.url.authority(), reply),
        StatusCode::UNAUTHORIZED => reply.refusal().hint(login_hint),
        StatusCode::FORBIDDEN => reply.refusal().or_hint(login_hint),
        StatusCode::NOT_FOUND => {
            reply.refusal().hint("check the URL; if a registry gave it, tell the registry's owner")
        }
        _ => reply.refusal(),
    }
}
