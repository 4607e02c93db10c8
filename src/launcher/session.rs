//! A session is all that the launcher keeps up for one program: a folder, a helper, and the
//! variables that lead to them.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::baked_modules::BakedModules;
use super::helper::Helper;
use super::notes::Notes;
use super::supervisor::{self, Janitor};
use super::variables::Variables;
use super::{DEFAULT_PATH, git, own_binary, search};
use crate::net::{Proxies, Proxy, Url};
use crate::support::files;

/// This is the session's folder.
pub const FOLDER_VARIABLE: &str = "TFBAKE_LAUNCHER_SESSION";
/// This is all that a session may change about HTTP.
pub const HTTP_VARIABLES: [&str; 5] =
    ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "no_proxy", "SSL_CERT_DIR"];
/// This is where Go looks while SSL_CERT_DIR is unset.
const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

/// Its folder and its helper are made when they are first needed.
pub struct Session {
    pub variables: Variables,
    janitor: Option<Janitor>,
    helper: Option<Helper>,
    notes: Arc<Notes>,
}

impl Session {
    /// Starts from the job's own variables. Terragrunt's session must not reach an engine's `apply`,
    /// and `init` gets one of its own.
    pub fn new() -> Self {
        let mut variables = Variables::of_process();
        for name in HTTP_VARIABLES.into_iter().chain(["PATH", FOLDER_VARIABLE]) {
            variables.restore(name);
        }
        Self { variables, janitor: None, helper: None, notes: Arc::default() }
    }

    /// Only this user can enter it, and it goes when the program ends.
    pub fn folder(&mut self) -> Result<PathBuf> {
        let janitor = self.janitor.take().map_or_else(Janitor::start, Ok)?;
        Ok(self.janitor.insert(janitor).folder().to_owned())
    }

    /// Returns a new folder in which tfbake has each of these names.
    pub fn link(&mut self, folder_name: &str, names: &[&str]) -> Result<PathBuf> {
        let folder = self.folder()?.join(folder_name);
        files::create_folder(&folder)?;
        for name in names {
            std::os::unix::fs::symlink(own_binary(), folder.join(name))?;
        }
        Ok(folder)
    }

    pub fn helper(&mut self, baked: &BakedModules) -> Result<&Helper> {
        let certificates = self.folder()?.join("certs");
        let start = || Helper::start(baked, &self.variables, self.notes.clone(), &certificates);
        let helper = self.helper.take().map_or_else(start, Ok)?;
        Ok(self.helper.insert(helper))
    }

    /// Leads the program's requests and its git to the baked modules.
    pub fn offer_modules(&mut self, baked: &BakedModules) -> Result<()> {
        let folder = self.folder()?;
        self.notes.clone().listen(&folder);
        self.variables.change(FOLDER_VARIABLE, &folder);
        let origins = baked.origins();
        if !origins.is_empty() {
            let address = self.helper(baked)?.address.to_string();
            route_http(&address, &folder.join("certs"), &origins, &mut self.variables);
        }
        // Also with no git module, so that a missing one is named.
        if search::real_program(git::WRAPPER_NAME.as_ref(), &self.variables).is_ok() {
            let links = self.link("git-bin", &[git::WRAPPER_NAME, git::REMOTE_NAME])?;
            self.variables.change("PATH", self.variables.list_with("PATH", &links, DEFAULT_PATH));
        }
        Ok(())
    }

    /// With nothing to keep up, the program takes the launcher's own place.
    pub fn run(self, program: &Path, arguments: &[OsString]) -> Result<ExitCode> {
        let mut command = self.variables.command(program);
        command.args(arguments);
        let Some(mut janitor) = self.janitor else {
            return Err(command.exec())
                .with_context(|| format!("cannot run {}", program.display()));
        };
        let status = supervisor::supervise(command, &mut janitor)?;
        if let Some(helper) = self.helper {
            helper.finish();
        }
        drop(janitor);
        Ok(supervisor::end_like(status))
    }
}

fn route_http(address: &str, certificates: &Path, origins: &[Url], variables: &mut Variables) {
    let site = Proxies::as_go_reads(&variables.environment());
    let is_bypassed = origins.iter().any(|origin| site.exempts(origin));
    if is_bypassed {
        // The helper applies the list in Go's place. Other programs read the lower-case name first.
        if let (None, Some(list)) = (variables.get("no_proxy"), variables.get("NO_PROXY")) {
            variables.change("no_proxy", list.to_owned());
        }
        variables.change("NO_PROXY", "localhost");
    }
    variables.change("HTTPS_PROXY", proxy_url(address, site.https.as_ref()));
    if origins.iter().any(|origin| !origin.has_tls()) || (is_bypassed && site.http.is_some()) {
        variables.change("HTTP_PROXY", proxy_url(address, site.http.as_ref()));
    }
    let folders = variables.list_with("SSL_CERT_DIR", certificates, SYSTEM_CERTIFICATES);
    variables.change("SSL_CERT_DIR", folders);
}

/// The program itself sends the site's login, so the helper lends it to no other local user.
fn proxy_url(address: &str, site: Option<&Proxy>) -> String {
    let login =
        site.map(|proxy| &proxy.expose()[url::Position::BeforeUsername..url::Position::BeforeHost]);
    format!("http://{}{address}", login.unwrap_or_default())
}
