//! The server on loopback that answers one program in the place of the baked hosts. It is a thread
//! of the launcher.

mod door;
mod oci_routes;
mod proxy;
mod routes;
mod trust;
mod upstream;

use std::ffi::OsStr;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use self::door::Door;
use self::proxy::HelperProxy;
pub use self::routes::Routes;
use self::trust::{CA_VARIABLES, Trust};
use self::upstream::Upstream;
use super::variables::Variables;
use crate::net::Proxies;
use crate::provider::Host;
use crate::support::error::problem;

/// These lead Go's programs to the helper.
const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"];
/// Other programs read these first. They are set only to keep the job's own way out for those.
const LOWER_CASE_VARIABLES: [&str; 2] = ["https_proxy", "no_proxy"];

pub const READ_ANOTHER_VARIABLE: &str = "in the job, copy the value to another variable, such as SITE_PROXY, and read that with \
     get_env";

/// This is a helper that is running.
pub struct Helper {
    door: Door,
    routes: Arc<Routes>,
    certificate: String,
}

impl Helper {
    /// `variables` are the job's own, from which it learns of the site's proxy and CA.
    pub fn start(routes: Routes, variables: &Variables) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime
            .block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
            .context("cannot listen on loopback")?;
        let door = Door::new(listener.local_addr()?)?;
        let routes = Arc::new(routes);
        let site = Proxies::as_go_reads(&variables.environment());
        let upstream = Upstream::new(site, Trust::of(variables));
        let (proxy, certificate) = HelperProxy::new(door.clone(), routes.clone(), upstream)?;
        std::thread::spawn(move || runtime.block_on(proxy.serve(listener)));
        Ok(Self { door, routes, certificate })
    }

    /// Returns a baked registry's `modules.v1`. The direct way needs no proxy and no certificate, which
    /// Go on macOS would not take, but its URL is a secret.
    pub fn modules_url(&self, host: &Host, is_direct: bool) -> String {
        let host = host.to_ascii();
        let base = if is_direct { self.door.direct_url() } else { format!("https://{host}") };
        base + &routes::modules_path(&host)
    }

    /// Makes it the program's proxy. `folder` is the session's.
    pub fn take_requests(&self, variables: &mut Variables, folder: &Path) -> Result<()> {
        let origins = self.routes.origins();
        let site = Proxies::as_go_reads(&variables.environment());
        let is_bypassed = origins.iter().any(|origin| site.exempts(origin));
        if is_bypassed {
            // The helper applies the list in Go's place.
            if let (None, Some(list)) = (variables.get("no_proxy"), variables.get("NO_PROXY")) {
                variables.change("no_proxy", list.to_owned());
            }
            variables.change("NO_PROXY", "localhost");
        }
        // The helper goes as Go does, which does not read this one.
        if let Some(for_all) = variables.get("all_proxy").or(variables.get("ALL_PROXY"))
            && site.https.is_none()
        {
            variables.change("https_proxy", for_all.to_owned());
        }
        variables.change("HTTPS_PROXY", self.door.proxy_url());
        if origins.iter().any(|origin| !origin.has_tls()) || (is_bypassed && site.http.is_some()) {
            variables.change("HTTP_PROXY", self.door.proxy_url());
        }
        Trust::of(variables).add(&self.certificate, folder, variables)
    }

    /// Says what shows only once the program has ended.
    pub fn finish(self) {
        self.routes.note_unmatched_versions();
    }
}

/// Tells whether a program that has the helper as its proxy may see another value than the job's.
pub fn may_change(variable: &str) -> bool {
    PROXY_VARIABLES.contains(&variable) || CA_VARIABLES.contains(&variable)
}

/// Refuses an input that Terragrunt has made from its own proxy variable, before it reaches a state.
pub fn require_not_in_inputs(variables: &Variables) -> Result<()> {
    let Some(own) = variables.changed_to("HTTPS_PROXY").and_then(OsStr::to_str) else {
        return Ok(());
    };
    let environment = variables.environment();
    let mut inputs = environment.iter().filter(|(_, value)| value.contains(own));
    match inputs.find_map(|(name, _)| name.strip_prefix("TF_VAR_")) {
        Some(input) => {
            let problem = problem!("the input {input} has the launcher's proxy, and not the job's");
            Err(problem.hint(READ_ANOTHER_VARIABLE).into())
        }
        None => Ok(()),
    }
}

/// Gives the variables the job's own proxy and CAs again.
pub fn leave(variables: &mut Variables) {
    for name in PROXY_VARIABLES.into_iter().chain(LOWER_CASE_VARIABLES).chain(CA_VARIABLES) {
        variables.restore(name);
    }
}
