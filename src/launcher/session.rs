//! A session is the variables that lead one program to the baked modules.

use std::path::PathBuf;

use anyhow::Result;

use super::baked_modules::BakedModules;
use super::helper::Helper;
use super::variables::Variables;
use super::{DEFAULT_PATH, git, search};
use crate::net::{Proxies, Proxy, Url};

/// This is the helper's folder.
pub const FOLDER_VARIABLE: &str = "TFBAKE_LAUNCHER_SESSION";
/// This is all that a session may change about HTTP.
pub const HTTP_VARIABLES: [&str; 5] =
    ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "no_proxy", "SSL_CERT_DIR"];
/// This is where Go looks while SSL_CERT_DIR is unset.
const SYSTEM_CERTIFICATES: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

pub fn leave(variables: &mut Variables) {
    for name in HTTP_VARIABLES.into_iter().chain(["PATH", FOLDER_VARIABLE]) {
        variables.restore(name);
    }
}

/// Starts a helper, which ends when this process does. Returns its folder.
pub fn enter(baked: &BakedModules, variables: &mut Variables) -> Result<PathBuf> {
    let helper = Helper::start(variables)?;
    variables.change(FOLDER_VARIABLE, &helper.folder);
    let origins = baked.origins();
    if !origins.is_empty() {
        route_http(&helper, &origins, variables);
    }
    // Also with no git module, so that a missing one is named.
    if search::real_program(git::WRAPPER_NAME.as_ref(), variables).is_ok() {
        let links = helper.link("git-bin", &[git::WRAPPER_NAME, git::REMOTE_NAME])?;
        variables.change("PATH", variables.list_with("PATH", &links, DEFAULT_PATH));
    }
    Ok(helper.folder)
}

fn route_http(helper: &Helper, origins: &[Url], variables: &mut Variables) {
    let site = Proxies::as_go_reads(&variables.environment());
    let is_bypassed = origins.iter().any(|origin| site.exempts(origin));
    if is_bypassed {
        // The helper applies the list in Go's place. Other programs read the lower-case name first.
        if let (None, Some(list)) = (variables.get("no_proxy"), variables.get("NO_PROXY")) {
            variables.change("no_proxy", list.to_owned());
        }
        variables.change("NO_PROXY", "localhost");
    }
    variables.change("HTTPS_PROXY", proxy_url(helper, site.https.as_ref()));
    if origins.iter().any(|origin| !origin.has_tls()) || (is_bypassed && site.http.is_some()) {
        variables.change("HTTP_PROXY", proxy_url(helper, site.http.as_ref()));
    }
    let folders =
        variables.list_with("SSL_CERT_DIR", &helper.certificate_folder(), SYSTEM_CERTIFICATES);
    variables.change("SSL_CERT_DIR", folders);
}

/// The program itself sends the site's login, so the helper lends it to no other local user.
fn proxy_url(helper: &Helper, site: Option<&Proxy>) -> String {
    let login =
        site.map(|proxy| &proxy.expose()[url::Position::BeforeUsername..url::Position::BeforeHost]);
    format!("http://{}{}", login.unwrap_or_default(), helper.address)
}
