//! A state backend on a baked host, where the launcher would answer in the server's place.

use super::tree::Visited;
use crate::hcl::values::{ScopeId, Value};
use crate::hcl::{Cause, Place};
use crate::net::Url;
use crate::scan::eval::{CONSTANTS, Context};
use crate::scan::reading::Reading;

/// This is the default host of `cloud` and of the `remote` backend.
const DEFAULT_HOST: &str = "app.terraform.io";

struct Backend {
    kind: String,
    settings: Value,
    place: Place,
}

impl Reading<'_> {
    pub fn refuse_baked_backends(&mut self, root: &Visited, unit: Option<ScopeId>) {
        if !self.modules.bakes_any_origin() {
            return;
        }
        let mut backends = Vec::from_iter(unit.and_then(|unit| self.remote_state(unit)));
        for (file, block) in root.backends() {
            let settings = self.evaluator.attributes(Context::new(CONSTANTS, file), block.body);
            backends.push(Backend {
                kind: block.labels.first().unwrap_or(&"remote").to_string(),
                settings: settings.into(),
                place: file.place(block.line),
            });
        }
        for backend in backends {
            let Some(url) = self.server_of(&backend) else { continue };
            if self.modules.bakes_origin(&url.origin().ascii_serialization()) {
                let reason = format!(
                    "the state backend is on {}, and a host whose modules are baked answers with \
                     nothing else",
                    url.authority()
                );
                let hint = "list it under reachable_hosts in tfbake.toml, and build again";
                self.fail(Cause::refusal_to_bake(backend.place, reason, hint));
            }
        }
    }

    fn remote_state(&mut self, unit: ScopeId) -> Option<Backend> {
        let (_, kind) = self.evaluator.remote_state_setting(unit, "backend").ok()??;
        let (place, settings) = self.evaluator.remote_state_setting(unit, "config").ok()??;
        Some(Backend { kind: kind.to_str().ok()?.to_string(), settings, place })
    }

    /// Returns `None` where the files do not say.
    fn server_of(&mut self, Backend { kind, settings, .. }: &Backend) -> Option<Url> {
        let mut setting = |path: &[&str]| {
            let mut value = settings.clone();
            for name in path {
                value = self.evaluator.member(&value, name).ok()?;
            }
            Some(value.to_str().ok()?.to_string())
        };
        let address = match kind.as_str() {
            "http" => setting(&["address"])?,
            "s3" => setting(&["endpoints", "s3"]).or_else(|| setting(&["endpoint"]))?,
            "remote" => setting(&["hostname"]).unwrap_or(DEFAULT_HOST.to_owned()),
            _ => return None,
        };
        let url = if address.contains("://") { address } else { format!("https://{address}") };
        url.parse().ok()
    }
}
