//! A company's own host behind the site's proxy: a module registry, files, a state and an API.

use serde_json::{Value, json};

use super::gateway::Gateway;
use super::library::saying;
use super::server::Server;
use super::{Lab, Run};
use crate::upstream::http::{Request, Response};
use crate::upstream::package;

pub const MODULE: &str = "files.example/acme/net/any";
pub const TOKEN: &str = "site-secret";

pub struct Site {
    pub server: Server,
    pub gateway: Gateway,
}

/// A `cloud` block whose workspace is on the site.
pub fn cloud(host: &str) -> String {
    format!(
        "terraform {{\n  cloud {{\n    hostname = \"{host}\"\n    organization = \"acme\"\n    \
         workspaces {{\n      name = \"prod\"\n    }}\n  }}\n}}\n"
    )
}

/// The block of a CLI config that has the site's token.
pub fn credentials(host: &str) -> String {
    format!("credentials \"{host}\" {{\n  token = \"{TOKEN}\"\n}}\n")
}

impl Site {
    /// It answers as `files.example` and as `state.example`.
    pub fn start() -> Self {
        let server = Server::with_tls(answer);
        Self { gateway: Gateway::to(&server.host), server }
    }

    pub fn reached_by(&self, run: Run) -> Run {
        run.env("HTTPS_PROXY", format!("http://ci:proxy-secret@{}", self.gateway.host))
    }

    /// Bakes what the lab's units call, and forgets the requests for that.
    pub fn bake(&self, lab: &Lab) {
        self.reached_by(lab.tfbake("mirror")).ok();
        self.server.take_requests();
        self.gateway.take_heads();
    }

    /// The method and the path of each request since the last call.
    pub fn take_lines(&self) -> Vec<String> {
        let requests = self.server.take_requests();
        requests.iter().map(|request| format!("{} {}", request.method, request.path)).collect()
    }
}

fn answer(request: &Request) -> Response {
    let as_json = |document: Value| {
        Response::new(200, document.to_string()).with("Content-Type", "application/json")
    };
    let path = request.path.split('?').next().unwrap();
    let has_token = request.header("authorization") == Some(&format!("Bearer {TOKEN}"));
    let workspace = json!({"id": "ws-1", "type": "workspaces", "attributes":
        {"name": "prod", "terraform-version": "latest", "execution-mode": "local"}});
    match path {
        "/.well-known/terraform.json" => as_json(json!({
            "modules.v1": "/api/modules/",
            "tfe.v2": "/api/v2/",
            "tfe.v2.1": "https://files.example/api/v2/?token=query-secret",
            "login.v1": {"client": "cli", "ports": [10000, 10010]},
        })),
        "/api/modules/acme/net/any/versions" => {
            as_json(json!({"modules": [{"versions": [{"version": "1.0.0"}]}]}))
        }
        "/api/modules/acme/net/any/1.0.0/download" => {
            Response::new(204, "").with("X-Terraform-Get", "/net-1.0.zip")
        }
        "/net-1.0.zip" | "/net-2.0.1.zip" | "/tools.zip" => {
            Response::new(200, package::zip(&[("main.tf", 0o644, saying("site").as_bytes())]))
        }
        "/state" if request.method != "GET" => Response::new(200, ""),
        _ if path.starts_with("/api/v2/") && !has_token => Response::new(401, ""),
        "/api/v2/ping" => Response::new(204, "").with("TFP-API-Version", "2.6"),
        "/api/v2/organizations/acme/entitlement-set" => as_json(json!({"data":
            {"id": "org-1", "type": "entitlement-sets", "attributes": {"operations": true}}})),
        "/api/v2/organizations/acme/workspaces/prod" => as_json(json!({"data": workspace})),
        "/api/v2/organizations/acme/workspaces" => as_json(json!({"data": [workspace],
            "meta": {"pagination": {"current-page": 1, "total-pages": 1}}})),
        _ => Response::new(404, ""),
    }
}
