//! Module registries, as Terragrunt and OpenTofu each ask them.

use serde_json::{Value, json};

use crate::support::Lab;
use crate::support::job::{Job, UNIT, calling, sourcing, widget};
use crate::support::server::Server;
use crate::upstream::http::Response;
use crate::upstream::package;

const BEARER: &str = "Bearer s3cret";

/// It has `acme/net/any` 1.0.0, and wants the token for all but `/open.zip`.
fn private_registry(location: Value) -> Server {
    Server::with_tls(move |request| {
        let zip = package::zip(&[("main.tf", 0o644, widget("1.0.0").as_bytes())]);
        match request.path.as_str() {
            "/open.zip" => Response::new(200, zip),
            _ if request.header("authorization") != Some(BEARER) => Response::new(401, ""),
            "/.well-known/terraform.json" => Response::json(&json!({"modules.v1": "/m/"})),
            "/m/acme/net/any/versions" => {
                Response::json(&json!({"modules": [{"versions": [{"version": "1.0.0"}]}]}))
            }
            "/m/acme/net/any/1.0.0/download" => Response::json(&location),
            "/m/acme/net/any/1.0.0/package" => Response::new(200, zip),
            _ => Response::new(404, ""),
        }
    })
}

/// The engines take a registry's host only with a dot in it.
fn dotted(registry: &Server) -> String {
    registry.host.replace("localhost", "127.0.0.1")
}

#[test]
fn terragrunts_variables_give_the_host_and_the_token() {
    needs!("terraform", "terragrunt");
    for variable in ["TG_TF_REGISTRY_TOKEN", "TF_TOKEN_localhost"] {
        let registry = private_registry(json!({"location": "/open.zip"}));
        let job = Job::new()
            .file(UNIT, sourcing("tfr:///acme/net/any?version=1.0.0", ""))
            .file("tfbake.toml", "reachable_hosts = ['localhost']")
            .variable("TG_TF_DEFAULT_REGISTRY_HOST", &registry.host);
        job.tfbake("mirror").exits(2).says("needs a token");
        job.variable(variable, "s3cret").initialises_with(&["widget_1.0.0"]);
    }
}

#[test]
fn terragrunts_token_goes_to_no_registry_that_an_engine_asks() {
    let registry = private_registry(json!({"location": "/open.zip"}));
    let job = Job::new()
        .file("live/u/main.tf", calling(&format!("{}/acme/net/any", dotted(&registry))))
        .variable("TG_TF_REGISTRY_TOKEN", "s3cret");
    job.tfbake("mirror").exits(2).says("needs a token");
    assert_eq!(registry.take_logins(), [None]);
}

/// By OpenTofu's source: the tofu that the tests install is older than this field.
#[test]
fn opentofu_sends_the_token_with_a_download_where_the_registry_says_so() {
    for (wants_token, engine, is_served) in
        [(true, "opentofu", true), (false, "opentofu", false), (true, "terraform", false)]
    {
        let registry = private_registry(
            json!({"location": "./package", "use_registry_credentials": wants_token}),
        );
        let lab = Lab::new();
        let host = dotted(&registry);
        lab.write("main.tf", calling(&format!("{host}/acme/net/any")));
        lab.cli_config(&format!("credentials \"{host}\" {{ token = \"s3cret\" }}"));
        let mirror = lab.tfbake(&format!("mirror --engine {engine}"));
        if is_served {
            mirror.ok().prints("acme/widget");
        } else {
            mirror.exits(2).says("package answered 401");
        }
    }
}
