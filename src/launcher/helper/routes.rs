//! What the helper answers in the place of a baked host: the module registry protocol, and files. It
//! also answers Terragrunt's cache server in the place of the providers' registries.
//!
//! <https://developer.hashicorp.com/terraform/internals/module-registry-protocol>

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE};
use hyper::{Response, StatusCode};
use reqwest::Body;
use serde_json::{Value, json};

use super::oci_routes::OciRoute;
use crate::fetch::module::has_archive_ending;
use crate::launcher::baked_modules::BakedModules;
use crate::launcher::notes::Notes;
use crate::module::{
    DISCOVERY_PATH, Discovery, MODULES_SERVICE, ModuleId, ModuleKind, ModulePin, PROVIDERS_SERVICE,
};
use crate::net::Url;
use crate::oci::MediaTypes;
use crate::provider::{Host, Version};
use crate::support::parallel;

/// Followed by a registry's host, this is its `modules.v1`.
const REGISTRIES: &str = "/.tfbake/modules/";
const FILES: &str = "/.tfbake/files/";

/// The routes answer from one mirror's modules.
pub struct Routes {
    baked: BakedModules,
    /// Terragrunt's cache server asks these origins too, also for what the mirror has.
    cached_registries: Vec<String>,
    notes: Arc<Notes>,
    /// It has each module whose versions were asked for, with whether one was then taken.
    asked: Mutex<BTreeMap<String, bool>>,
}

impl Routes {
    pub fn new(baked: BakedModules, cached_registries: &[Host], notes: Arc<Notes>) -> Self {
        let origin_of = |host: &Host| format!("https://{}", host.to_ascii());
        let cached_registries = cached_registries.iter().map(origin_of).collect();
        Self { baked, cached_registries, notes, asked: Mutex::default() }
    }

    /// Returns those for which it answers, each once and with no path.
    pub fn origins(&self) -> Vec<Url> {
        let baked = self.baked.pins.iter().filter_map(|pin| pin.id.origin());
        let origins = BTreeSet::from_iter(baked.chain(self.cached_registries.clone()));
        origins.iter().filter_map(|origin| origin.parse().ok()).collect()
    }

    /// Tells whether this is the cache server's first request to a registry of which nothing is
    /// known. Terragrunt takes a 404 for the usual paths.
    pub fn may_go_unanswered(&self, origin: &str, path: &str) -> bool {
        path == DISCOVERY_PATH && self.is_cached(origin)
    }

    fn is_cached(&self, origin: &str) -> bool {
        self.cached_registries.iter().any(|cached| cached == origin)
    }

    /// Answers a GET, or returns `None` for one that the real host is to get. `base` is the origin
    /// that the client believes it has reached, or the helper's own URL.
    pub async fn answer(self: &Arc<Self>, base: &str, path: &str) -> Option<Response<Body>> {
        let (routes, base, path) = (self.clone(), base.to_owned(), path.to_owned());
        // Hashing a file must not hold up the tunnels.
        let answered = tokio::task::spawn_blocking(move || routes.route(&base, &path)).await;
        let response = answered.unwrap_or_else(|error| Some(Err(error.into())))?;
        Some(response.unwrap_or_else(|error| self.refuse(StatusCode::GONE, &format!("{error:#}"))))
    }

    fn route(&self, base: &str, path: &str) -> Option<Result<Response<Body>>> {
        let url: Url = format!("{base}{path}").parse().ok()?;
        let path = path.split('?').next()?;
        if let Some(path) = path.strip_prefix(REGISTRIES) {
            return self.registry(base, path);
        }
        if let Some(name) = path.strip_prefix(FILES) {
            return Some(self.file(self.baked.pins.iter().find(|pin| name == file_name(pin))?));
        }
        let host = &url.authority();
        self.as_file_host(base, &url)
            .or_else(|| self.as_registry(base, host, path))
            .or_else(|| Some(self.as_oci_registry(OciRoute::of(host, path, &self.baked.pins)?)))
            .or_else(|| self.as_cached_registry(base, host, path))
    }

    /// With no versions from the registry, the cache server goes by those of the mirror.
    fn as_cached_registry(
        &self,
        origin: &str,
        host: &str,
        path: &str,
    ) -> Option<Result<Response<Body>>> {
        if !self.is_cached(origin) {
            return None;
        }
        let services = self.baked.pins.discovery_of(origin).unwrap_or_else(Discovery::usual);
        if path == DISCOVERY_PATH && host.parse().is_ok_and(|it: Host| it.is_public_registry()) {
            return Some(json_response(services.to_string()));
        }
        below_service(path, &services, PROVIDERS_SERVICE)?;
        Some(Ok(text(StatusCode::NOT_FOUND, "providers come only from the mirror")))
    }

    fn as_registry(&self, origin: &str, host: &str, path: &str) -> Option<Result<Response<Body>>> {
        let mut services = self.baked.pins.discovery_of(origin)?;
        if path == DISCOVERY_PATH {
            // Terragrunt before 1.0 puts the host in front of it, so it must be a path.
            services.set(MODULES_SERVICE, modules_path(host));
            return Some(json_response(services.to_string()));
        }
        // A client may know the real path without asking.
        let rest = [services, Discovery::usual()]
            .iter()
            .find_map(|known| below_service(path, known, MODULES_SERVICE))?;
        self.registry(origin, &format!("{host}/{rest}"))
    }

    fn as_oci_registry(&self, route: OciRoute) -> Result<Response<Body>> {
        match route {
            OciRoute::Ping => json_response("{}".to_owned()),
            OciRoute::Manifest(pin, digest) => Ok(Response::builder()
                .header(CONTENT_TYPE, MediaTypes::Oci.manifest())
                .header(CONTENT_LENGTH, pin.manifest.len())
                .header("Docker-Content-Digest", digest.to_string())
                .body(pin.manifest.clone().into())?),
            OciRoute::Zip(pin) => self.file(pin),
            OciRoute::Lacking(id) => Ok(self.refuse(StatusCode::NOT_FOUND, &self.baked.lack(&id))),
        }
    }

    fn as_file_host(&self, origin: &str, url: &Url) -> Option<Result<Response<Body>>> {
        let archive = ModuleId::of_url(ModuleKind::Archive, url);
        if let Some(pin) = self.baked.pins.get(&archive) {
            return Some(self.file(pin));
        }
        if let Some(pin) = self.baked.pins.get(&ModuleId::of_url(ModuleKind::Page, url)) {
            pin.branch_note().inspect(|note| self.notes.say(note));
            return Some(pointer_to(pin, origin));
        }
        let is_for_module = self.baked.pins.iter().any(|pin| pin.id.is_version_of(&archive));
        // Not 404, which a state backend would take for an empty state.
        is_for_module
            .then(|| Ok(self.refuse(StatusCode::NOT_IMPLEMENTED, &self.baked.lack(&archive))))
    }

    /// `path` is the host, the module's three names, and what is wanted of it. Returns `None` for
    /// anything that `init` does not ask.
    fn registry(&self, base: &str, path: &str) -> Option<Result<Response<Body>>> {
        let parts = Vec::from_iter(path.split('/'));
        let (names, wanted) = parts.split_at_checked(4)?;
        let source = names.join("/").to_ascii_lowercase();
        let held = self.baked.pins.of_source(ModuleKind::Registry, &source);
        let revision = match wanted {
            ["versions"] if !held.is_empty() => {
                parallel::lock(&self.asked).entry(source).or_default();
                let versions: Vec<Value> =
                    held.iter().map(|pin| json!({ "version": pin.id.revision })).collect();
                let list = json!({ "modules": [{ "versions": versions }] });
                return Some(json_response(list.to_string()));
            }
            ["versions" | "download"] => String::new(),
            [text, "download"] => {
                parallel::lock(&self.asked).insert(source.clone(), true);
                let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
                let version = decoded.trim_start_matches('v').parse::<Version>().ok();
                if let Some(pin) = held.iter().find(|pin| pin.version() == version) {
                    return Some(pointer_to(pin, base));
                }
                (*text).to_owned()
            }
            _ => return None,
        };
        let lack = self.baked.lack(&ModuleId { kind: ModuleKind::Registry, source, revision });
        Some(Ok(self.refuse(StatusCode::NOT_FOUND, &lack)))
    }

    /// Answers a request that could not be passed on. The program would show only the status.
    pub fn unreachable(&self, origin: &str, path: &str, why: &str) -> Response<Body> {
        if let Ok(url) = format!("{origin}{path}").parse::<Url>()
            && (has_archive_ending(url.path()) || path.contains("terraform-get=1"))
        {
            self.notes.say(&self.baked.lack(&ModuleId::of_url(ModuleKind::Archive, &url)));
        }
        self.refuse(StatusCode::BAD_GATEWAY, why)
    }

    pub fn note_refused_certificate(&self, host: &Url) {
        self.notes.say(&format!(
            "a program does not accept the launcher's certificate for {}\n\
             make the program read SSL_CERT_FILE\n\
             or add that host to reachable_hosts in tfbake.toml, and build again",
            host.authority()
        ));
    }

    fn file(&self, pin: &ModulePin) -> Result<Response<Body>> {
        let file =
            tokio::fs::File::from(crate::support::files::open(&self.baked.verified_file(pin)?)?);
        Ok(Response::builder().header(CONTENT_LENGTH, pin.size).body(file.into())?)
    }

    fn refuse(&self, status: StatusCode, note: &str) -> Response<Body> {
        self.notes.say(note);
        text(status, note)
    }

    /// The engines hold the versions against their constraint themselves, so a miss shows only in
    /// that no download follows.
    pub fn note_unmatched_versions(&self) {
        for (source, _) in parallel::lock(&self.asked).iter().filter(|(_, is_taken)| !**is_taken) {
            let wanted = format!("{source}, at a version that matches the constraint");
            self.notes.say(&self.baked.lack_of(ModuleKind::Registry, source, &wanted));
        }
    }
}

/// Returns the path of a baked registry's `modules.v1`.
pub fn modules_path(host: &str) -> String {
    format!("{REGISTRIES}{host}/")
}

/// Returns the rest of a path that is below one of its host's services.
fn below_service<'a>(path: &'a str, services: &Discovery, name: &str) -> Option<&'a str> {
    path.strip_prefix(services.get(name)?.trim_end_matches('/'))?.strip_prefix('/')
}

fn file_name(pin: &ModulePin) -> String {
    format!("{}.tar.gz", pin.sha256)
}

fn pointer_to(pin: &ModulePin, base: &str) -> Result<Response<Body>> {
    let mut source = format!("{base}{FILES}{}", file_name(pin));
    if !pin.subfolder.is_empty() {
        source += &format!("//{}", pin.subfolder);
    }
    let response = Response::builder().status(StatusCode::NO_CONTENT);
    Ok(response.header("X-Terraform-Get", source.as_bytes()).body(Body::default())?)
}

fn json_response(document: String) -> Result<Response<Body>> {
    Ok(Response::builder().header(CONTENT_TYPE, "application/json").body(document.into())?)
}

pub fn text(status: StatusCode, words: &str) -> Response<Body> {
    let mut response = Response::new(format!("tfbake: {words}\n").into());
    *response.status_mut() = status;
    // Go's programs seldom show a body. They show this phrase, which can be one line of ASCII.
    if let Ok(phrase) = ReasonPhrase::try_from(words.to_owned()) {
        response.extensions_mut().insert(phrase);
    }
    response
}
