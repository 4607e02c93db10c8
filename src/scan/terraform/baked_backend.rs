//! A state backend on a host whose modules are baked. The helper passes its requests on, but it ends
//! their TLS and answers service discovery itself, which some backends cannot work with.

use super::backend::{BackendSettings, BackendSources, REMOTE};
use crate::hcl::values::Value;
use crate::hcl::{Cause, Place};
use crate::net::Url;
use crate::scan::reading::Reading;

/// This is the default host of `cloud` and of the `remote` backend.
const DEFAULT_HOST: &str = "app.terraform.io";
const LIST_IT: &str = "add the host to reachable_hosts in tfbake.toml, and build again";

/// This is a backend's setting by its name, with the variables that can give it instead.
type Key = (&'static str, &'static [&'static str]);

/// With one of these, a backend of this kind has its own rules for TLS.
const OWN_TLS: [(&str, Key); 5] = [
    ("http", ("client_certificate_pem", &["TF_HTTP_CLIENT_CERTIFICATE_PEM"])),
    ("http", ("client_ca_certificate_pem", &["TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"])),
    ("http", ("skip_cert_verification", &[])),
    ("s3", ("custom_ca_bundle", &[])),
    ("s3", ("insecure", &[])),
];

struct Backend {
    kind: String,
    settings: BackendSettings,
    place: Place,
}

impl Reading<'_> {
    pub fn refuse_baked_backends(&mut self, kinds: Vec<(String, Place)>, sources: BackendSources) {
        if !self.modules.bakes_any_origin() {
            return;
        }
        for (kind, place) in kinds {
            let backend = Backend { settings: self.backend_settings(&kind, sources), kind, place };
            for address in self.servers_of(&backend) {
                let scheme = if address.contains("://") { "" } else { "https://" };
                let Ok(url) = format!("{scheme}{address}").parse::<Url>() else { continue };
                if !self.modules.bakes_origin(&url.origin().ascii_serialization()) {
                    continue;
                }
                self.findings.toolchain.backend_on_baked_host = Some(backend.place.clone());
                if let Some((obstacle, hint)) = self.obstacle(&backend, &url) {
                    let host = url.authority();
                    let reason = format!(
                        "the state backend is on {host}, whose modules are baked, and {obstacle}"
                    );
                    self.fail(Cause::refusal_to_bake(backend.place.clone(), reason, &hint));
                }
            }
        }
    }

    /// Returns why the backend cannot reach this server through the helper, with the fix.
    fn obstacle(&mut self, backend: &Backend, url: &Url) -> Option<(String, String)> {
        let origin = url.origin().ascii_serialization();
        if !url.has_tls() {
            return None;
        }
        if backend.kind == REMOTE {
            let services = self.modules.baked_discovery(&origin)?;
            let has_api = services.locations().any(|(name, _)| name.starts_with("tfe.v2"));
            let hint = format!(
                "pin one of its modules again with `tfbake mirror --upgrade-module SOURCE`, or {LIST_IT}"
            );
            return (!has_api)
                .then(|| ("their pins do not have its tfe.v2 service".to_owned(), hint));
        }
        let is_on = |value: &Value| {
            !value.is_null() && !matches!(value.to_str().as_deref(), Ok("" | "false"))
        };
        let mut keys = OWN_TLS.into_iter().filter(|(kind, _)| *kind == backend.kind);
        let (_, (name, _)) =
            keys.find(|(_, key)| self.values_of(backend, *key).iter().any(is_on))?;
        let hint = format!("if this is for the site's CA, use SSL_CERT_FILE instead\nor {LIST_IT}");
        Some((format!("its {name} cannot work through the launcher"), hint))
    }

    /// Returns each host or URL that the backend may ask, as far as the files say.
    fn servers_of(&mut self, backend: &Backend) -> Vec<String> {
        let mut texts = |key| -> Vec<String> {
            self.values_of(backend, key).iter().filter_map(|value| value.to_str().ok()).collect()
        };
        match backend.kind.as_str() {
            "http" => texts(("address", &["TF_HTTP_ADDRESS"])),
            REMOTE => {
                let hosts = texts(("hostname", &["TF_CLOUD_HOSTNAME"]));
                if hosts.is_empty() { vec![DEFAULT_HOST.to_owned()] } else { hosts }
            }
            "s3" => {
                let mut endpoints = texts(("endpoint", &["AWS_S3_ENDPOINT"]));
                endpoints
                    .extend(texts(("endpoints.s3", &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])));
                if endpoints.is_empty() {
                    let regions = texts(("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]));
                    endpoints.extend(regions.iter().map(|it| format!("s3.{it}.amazonaws.com")));
                }
                // Unless paths are chosen, the bucket's name is part of the host's.
                let mut servers = endpoints.clone();
                for bucket in texts(("bucket", &[])) {
                    let secure = endpoints.iter().filter(|it| !it.starts_with("http://"));
                    let hosts = secure.map(|it| it.trim_start_matches("https://"));
                    servers.extend(hosts.map(|host| format!("{bucket}.{host}")));
                }
                servers
            }
            _ => Vec::new(),
        }
    }

    fn values_of(&mut self, backend: &Backend, (name, variables): Key) -> Vec<Value> {
        let mut values = backend.settings.values(name, &mut self.evaluator);
        if values.is_empty() {
            values.extend(self.evaluator.steering(variables, &backend.place));
        }
        values
    }
}
