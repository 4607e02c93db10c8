//! What the helper answers in the place of a baked host: the module registry protocol, and files.
//!
//! <https://developer.hashicorp.com/terraform/internals/module-registry-protocol>

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE};
use hyper::{Response, StatusCode};
use reqwest::Body;
use serde_json::{Value, json};

use crate::launcher::baked_modules::BakedModules;
use crate::launcher::notes::Notes;
use crate::module::{ModuleId, ModuleKind, ModulePin};
use crate::net::Url;
use crate::provider::Version;
use crate::support::parallel;

/// Followed by a registry's host, this is its `modules.v1`.
const REGISTRIES: &str = "/.tfbake/modules/";
const FILES: &str = "/.tfbake/files/";
const NOT_SERVED: &str = "/.tfbake/not-served/";
const PROVIDERS: &str = "providers.v1";
/// These are announced so that whoever wants one comes to hear why it is not there.
const OTHER_SERVICES: [&str; 5] = [PROVIDERS, "state.v2", "tfe.v2", "tfe.v2.1", "tfe.v2.2"];

/// The routes answer from one mirror's modules.
pub struct Routes {
    pub baked: BakedModules,
    notes: Arc<Notes>,
    /// It has each module whose versions were asked for, with whether one was then taken.
    asked: Mutex<BTreeMap<String, bool>>,
}

impl Routes {
    pub fn new(baked: BakedModules, notes: Arc<Notes>) -> Self {
        Self { baked, notes, asked: Mutex::default() }
    }

    /// `base` is the origin that the client believes it has reached, or the helper's own URL.
    pub async fn answer(self: &Arc<Self>, base: &str, path: &str) -> Response<Body> {
        let (base, path) = (base.to_owned(), path.to_owned());
        let routes = self.clone();
        // Hashing a file must not hold up the tunnels.
        let answered = tokio::task::spawn_blocking(move || routes.route(&base, &path)).await;
        let response = answered.unwrap_or_else(|error| Err(error.into()));
        response.unwrap_or_else(|error| self.refuse(StatusCode::GONE, &format!("{error:#}")))
    }

    fn route(&self, base: &str, path: &str) -> Result<Response<Body>> {
        let url: &Url = &format!("{base}{path}").parse()?;
        let path = path.split('?').next().unwrap_or_default();
        if path == "/.well-known/terraform.json" {
            let services = services(&url.origin().ascii_serialization(), &url.authority());
            return json_response(&json!(services));
        }
        if let Some(path) = path.strip_prefix(REGISTRIES) {
            return self.registry(base, &path.split('/').collect::<Vec<_>>());
        }
        if let Some(name) = path.strip_prefix(FILES)
            && let Some(pin) = self.baked.pins.iter().find(|pin| name == file_name(pin))
        {
            return self.file(pin);
        }
        if let Some(path) = path.strip_prefix(NOT_SERVED) {
            let (host, service) = path.split_once('/').unwrap_or_default();
            // Terragrunt's cache server asks, and then does well without.
            if service.starts_with(PROVIDERS) {
                return Ok(text(StatusCode::NOT_IMPLEMENTED, &only_modules(host)));
            }
            return Ok(self.refuse(StatusCode::NOT_IMPLEMENTED, &only_modules(host)));
        }
        let archive = ModuleId::of_url(ModuleKind::Archive, url);
        if let Some(pin) = self.baked.pins.get(&archive) {
            return self.file(pin);
        }
        if let Some(pin) = self.baked.pins.get(&ModuleId::of_url(ModuleKind::Page, url)) {
            pin.branch_note().inspect(|note| self.notes.say(note));
            return pointer_to(pin, base);
        }
        let is_for_files = |pin: &ModulePin| {
            pin.id.kind != ModuleKind::Registry && pin.id.host() == archive.host()
        };
        let mut note = only_modules(archive.host());
        if self.baked.pins.iter().any(is_for_files) {
            note = format!("{}\n  {note}", self.baked.lack(&archive));
        }
        // Not 404, which a state backend would take for an empty state.
        Ok(self.refuse(StatusCode::NOT_IMPLEMENTED, &note))
    }

    /// `path` is the host, the module's three names, and what is wanted of it.
    fn registry(&self, base: &str, path: &[&str]) -> Result<Response<Body>> {
        let (names, wanted) = path.split_at(path.len().min(4));
        let source = names.join("/").to_ascii_lowercase();
        let held = self.baked.pins.of_source(ModuleKind::Registry, &source);
        let mut revision = String::new();
        match wanted {
            ["versions"] if !held.is_empty() => {
                parallel::lock(&self.asked).entry(source).or_default();
                let versions: Vec<Value> =
                    held.iter().map(|pin| json!({ "version": pin.id.revision })).collect();
                return json_response(&json!({ "modules": [{ "versions": versions }] }));
            }
            [text, "download"] => {
                parallel::lock(&self.asked).insert(source.clone(), true);
                let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
                let version = decoded.trim_start_matches('v').parse::<Version>().ok();
                if let Some(pin) = held.iter().find(|pin| pin.version() == version) {
                    return pointer_to(pin, base);
                }
                revision = (*text).to_owned();
            }
            _ => {}
        }
        let lack = self.baked.lack(&ModuleId { kind: ModuleKind::Registry, source, revision });
        Ok(self.refuse(StatusCode::NOT_FOUND, &lack))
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

/// Returns what discovery finds of a baked host, whose routes the client reaches at `origin`.
pub fn services(origin: &str, host: &str) -> BTreeMap<&'static str, String> {
    let others = OTHER_SERVICES.map(|name| (name, format!("{origin}{NOT_SERVED}{host}/{name}/")));
    others.into_iter().chain([("modules.v1", format!("{origin}{REGISTRIES}{host}/"))]).collect()
}

fn only_modules(host: &str) -> String {
    format!(
        "{host} is baked, and answers with nothing but its baked modules; if the job needs more of it, \
         such as a state backend, list it under reachable_hosts in tfbake.toml and build again"
    )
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

fn json_response(document: &Value) -> Result<Response<Body>> {
    Ok(Response::builder()
        .header(CONTENT_TYPE, "application/json")
        .body(document.to_string().into())?)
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
