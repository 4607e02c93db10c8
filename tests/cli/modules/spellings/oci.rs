//! Modules in an image registry.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::host;
use super::trial::{Place, Trial};
use crate::support::gateway::Gateway;
use crate::support::job::{calling, sourcing};
use crate::support::server::{Server, basic, encoded};
use crate::support::{Lab, Run};
use crate::upstream::http::{Request, Response};

const SOURCE: &str = "oci://files.example/org/net?tag=1.0";

/// This is a lab for tofu, whose one unit calls `SOURCE` in a registry that answers like this.
fn with_registry(
    answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> (Lab, impl Fn(Run) -> Run) {
    let lab = Lab::new();
    lab.write("tfbake.toml", "engines = ['opentofu']\n");
    lab.write("live/main.tf", calling(SOURCE));
    let gateway = Gateway::to(&Server::with_tls(answer).host);
    (lab, move |run: Run| run.env("HTTPS_PROXY", format!("http://{}", gateway.host)))
}

#[test]
fn tofu_gets_a_baked_package_by_its_tag_or_its_digest() {
    needs!("tofu");
    let trial = Trial::new(Place::Tofu);
    let digest = host::digest_of(host::manifest());
    for query in ["".to_owned(), format!("?digest={digest}"), "?tag=1.0".to_owned()] {
        trial.write(&format!("oci://files.example:443/net//modules/a{query}"), None);
        assert_eq!(trial.compare(), Ok(Some("modules/a/")), "{query}");
        assert!(trial.lab.read("tfbake.lock").contains(&format!("digest = \"{digest}\"")));
    }
    trial.lab.tfbake("verify provider-mirror").ok();
    trial.lab.tfbake("sbom provider-mirror").ok().prints(&digest);
    trial.lab.replace("live/main.tf", "1.0", "2.0");
    trial.lab.tfbake("check live").exits(1).tells("oci://files.example/net 2.0");
    assert!(
        trial.closed().unwrap_err().contains("module not in mirror: oci://files.example/net 2.0")
    );
}

#[test]
fn a_moved_tag_stays_at_its_digest_until_it_is_upgraded() {
    let has_moved = Arc::new(Mutex::new(false));
    let later = host::manifest() + "\n";
    let (is_moved, manifest) = (has_moved.clone(), later.clone());
    let (lab, connected) = with_registry(move |request| {
        if *is_moved.lock().unwrap() && request.path.ends_with("/manifests/1.0") {
            return Response::new(200, manifest.clone());
        }
        host::answer(request)
    });
    connected(lab.tfbake("mirror")).ok();
    let lock = lab.read("tfbake.lock");
    *has_moved.lock().unwrap() = true;
    lab.remove("provider-mirror ../cache");
    connected(lab.tfbake("mirror")).ok();
    assert_eq!(lab.read("tfbake.lock"), lock);
    let later = host::digest_of(later);
    connected(lab.tfbake("outdated")).exits(1).prints("1.10").prints(&later[..19]);
    connected(lab.tfbake("mirror --upgrade-module oci://files.example/org/net")).ok();
    assert!(lab.read("tfbake.lock").contains(&later));
}

#[test]
fn the_login_comes_from_the_cli_config_or_from_docker() {
    let (lab, connected) = with_registry(|request| {
        if request.header("authorization") == Some(&basic("ci:s3cret")) {
            return host::answer(request);
        }
        Response::new(401, "").with("WWW-Authenticate", "Basic realm=\"modules\"")
    });
    connected(lab.tfbake("mirror")).exits(2).says("401");
    let block = |label: &str, password: &str| {
        format!(
            "oci_credentials \"{label}\" {{\n  username = \"ci\"\n  password = \"{password}\"\n}}\n"
        )
    };
    let others = block("files.example", "wrong") + &block("files.example/org/ne", "wrong");
    lab.cli_config(&(others + &block("files.example/org", "s3cret")));
    connected(lab.tfbake("mirror")).ok().never_says("s3cret");
    lab.assert_stored_nowhere("s3cret", &[".", "../cache"]);

    lab.cli_config("");
    lab.remove("provider-mirror ../cache");
    let config = json!({"auths": {"files.example": {"auth": encoded("ci:s3cret")}}});
    lab.write("../home/.docker/config.json", config.to_string());
    connected(lab.tfbake("mirror")).ok();
}

#[test]
fn only_a_whole_module_package_is_baked() {
    for (path, body, reason) in [
        ("/manifests/", host::manifest().replace("modulepkg", "provider"), "not a module package"),
        (
            "/manifests/",
            host::manifest().replace("archive/zip", "archive/tar"),
            "must have one layer",
        ),
        ("/blobs/", "other".to_owned(), "do not match the digest in its manifest"),
    ] {
        let (lab, connected) = with_registry(move |request| match request.path.contains(path) {
            true => Response::new(200, body.clone()),
            false => host::answer(request),
        });
        connected(lab.tfbake("mirror")).exits(2).says(reason);
        assert!(!lab.exists("tfbake.lock"));
    }
}

#[test]
fn a_lock_whose_manifest_is_not_that_of_its_digest_is_refused() {
    let (lab, connected) = with_registry(host::answer);
    connected(lab.tfbake("mirror")).ok();
    lab.replace("tfbake.lock", &host::digest_of(host::manifest()), &host::digest_of("other"));
    lab.tfbake("check").exits(2).says("is malformed");
}

/// By Terragrunt's source: the one that the tests install is older than its `oci://`.
#[test]
fn terragrunt_takes_it_from_1_2_on_and_terraform_never() {
    let (lab, connected) = with_registry(host::answer);
    connected(lab.tfbake("mirror --engine terraform"))
        .exits(2)
        .says("terraform does not accept oci://");
    lab.remove("live/main.tf");
    lab.write("live/terragrunt.hcl", sourcing(SOURCE, ""));
    connected(lab.tfbake("mirror")).ok();
    for (version, status) in [("1.0.6", 1), ("1.2.0", 0)] {
        let settings = format!("engines = ['opentofu']\n[image.tools]\nterragrunt = '{version}'\n");
        lab.write("tfbake.toml", settings);
        lab.tfbake("check").exits(status);
    }
}
