//! Logins and upload quirks, played by a front that stands before the real registry.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::front::Front;
use crate::support::images::REGISTRY;
use crate::support::server::{encoded, redirect};
use crate::support::{Lab, noise};
use crate::upstream::http::{Request, Response};

const PASSWORD: &str = "{\n  \"private_key\": \"a:b\"\n}\n";

fn login() -> String {
    encoded(&format!("json_key:{PASSWORD}"))
}

fn has_login(request: &Request) -> bool {
    request.header("authorization") == Some(&format!("Basic {}", login()))
}

fn refusal(status: u16, code: &str, detail: &str) -> Response {
    let errors = json!({"errors": [{"code": code, "message": "refused", "detail": detail}]});
    Response { status, ..Response::json(&errors) }
}

#[test]
fn a_login_comes_from_variables_files_or_a_helper() {
    needs!(REGISTRY);
    for place in ["variables", "docker", "podman", "helper"] {
        let lab = Lab::with_widget();
        let front = Front::new(&lab, |request| {
            let refusal = refusal(401, "UNAUTHORIZED", "members only");
            (!has_login(request)).then(|| refusal.with("WWW-Authenticate", "Basic realm=\"lab\""))
        });
        let host = &front.host;
        let mut push = front.push(&lab);
        front.push(&lab).exits(2).says(&format!("docker login {host}")).says("members only");
        let auths = json!({"auths": {host: {"auth": login()}}}).to_string();
        match place {
            "variables" => {
                push = push
                    .env("TFBAKE_REGISTRY_USERNAME", "json_key")
                    .env("TFBAKE_REGISTRY_PASSWORD", PASSWORD)
            }
            "docker" => lab.write("../home/.docker/config.json", auths),
            "podman" => lab.write("../home/.config/containers/auth.json", auths),
            _ => {
                lab.write(
                    "../home/.docker/config.json",
                    json!({"credHelpers": {host: "yc"}}).to_string(),
                );
                let reply = json!({"Username": "json_key", "Secret": PASSWORD});
                lab.write_script(
                    "../bin/docker-credential-yc",
                    &format!("cat >/dev/null; printf %s '{reply}'"),
                );
            }
        }
        push.ok().never_says("private_key");
        lab.assert_stored_nowhere("private_key", &[".", "../cache"]);
    }
}

#[test]
fn a_token_that_runs_out_during_a_push_is_renewed() {
    needs!(REGISTRY);
    for entry in [json!({"auth": login()}), json!({"identitytoken": "identity"})] {
        let lab = Lab::with_widget();
        let issued = Arc::new(AtomicUsize::new(0));
        let count = issued.clone();
        let epoch = AtomicUsize::new(0);
        let front = Front::new(&lab, move |request| {
            // Every token is revoked as the first blob arrives.
            if request.method == "PUT" {
                epoch.store(1, Ordering::SeqCst);
            }
            let token = format!("token-{}", epoch.load(Ordering::SeqCst));
            if request.path.starts_with("/token") {
                count.fetch_add(1, Ordering::SeqCst);
                let form = String::from_utf8_lossy(&request.body);
                let is_known = has_login(request) || form.contains("refresh_token=identity");
                return Some(if is_known {
                    Response::json(&json!({"access_token": token}))
                } else {
                    Response::new(401, "")
                });
            }
            let challenge = format!(
                "Bearer realm=\"https://{}/token\",service=\"lab\"",
                request.header("host")?
            );
            (request.header("authorization") != Some(&format!("Bearer {token}")))
                .then(|| Response::new(401, "").with("WWW-Authenticate", &challenge))
        });
        lab.write(
            "../home/.docker/config.json",
            json!({"auths": {&front.host: entry}}).to_string(),
        );
        front.push(&lab).ok();
        front.verify(&lab).ok();
        assert!(issued.load(Ordering::SeqCst) >= 2);
    }
}

#[test]
fn uploads_adapt_to_the_registry() {
    needs!(REGISTRY);
    type Quirk = fn(&Request) -> Option<u16>;
    let no_whole_put: Quirk = |request| {
        (request.method == "PUT" && request.path.contains("/blobs/") && !request.body.is_empty())
            .then_some(405)
    };
    let small_bodies: Quirk = |request| (request.body.len() > 4 << 20).then_some(413);
    let no_patch: Quirk = |request| (request.method == "PATCH").then_some(405);
    // A registry that takes a whole blob in one request is never sent a PATCH.
    for (quirk, is_met) in [(no_whole_put, true), (small_bodies, true), (no_patch, false)] {
        let lab = Lab::with_widget();
        lab.publish_binary("acme/widget", "1.2.0", &noise(5 << 20));
        let refusals = Arc::new(AtomicUsize::new(0));
        let counter = refusals.clone();
        let front = Front::new(&lab, move |request| {
            let status = quirk(request)?;
            counter.fetch_add(1, Ordering::Relaxed);
            Some(Response::new(status, ""))
        });
        front.push(&lab).ok();
        assert_eq!(refusals.load(Ordering::Relaxed) > 0, is_met);
        front.verify(&lab).ok();
    }
}

#[test]
fn a_write_that_is_redirected_stays_a_write() {
    needs!(REGISTRY);
    for status in [301, 302, 307, 308] {
        let lab = Lab::with_widget();
        let front = Front::new(&lab, move |request| {
            let moved = request.path.replace("/v2/old/", "/v2/team/");
            if request.path.starts_with("/v2/old/") {
                return Some(redirect(status, &moved));
            }
            let is_upload = request.method == "PUT" && request.path.contains("/uploads/");
            if is_upload && !request.path.ends_with("&again") {
                return Some(redirect(status, &format!("{}&again", request.path)));
            }
            None
        });
        lab.tfbake(&format!("build --push --base scratch --tag {}/old/runner:v1", front.host)).ok();
        front.verify(&lab).ok();
    }
}

#[test]
fn a_failed_upload_is_retried() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let failed = Arc::new(Mutex::new(HashSet::new()));
    let bodies = failed.clone();
    let front = Front::new(&lab, move |request| {
        let is_first =
            request.method == "PUT" && bodies.lock().unwrap().insert(request.body.clone());
        is_first.then(|| Response::new(500, ""))
    });
    front.push(&lab).ok();
    // These are the whiteout, the package, the index layer, the config and the manifest.
    assert_eq!(failed.lock().unwrap().len(), 5);
    front.verify(&lab).ok();
}

fn hiding_manifests(lab: &Lab, status: u16) -> Front {
    Front::new(lab, move |request| {
        let is_hidden = request.method != "PUT" && request.path.contains("/manifests/");
        is_hidden.then(|| refusal(status, "DENIED", "by policy"))
    })
}

#[test]
fn an_old_tag_that_cannot_be_read_gives_a_warning_and_is_not_called_new() {
    needs!(REGISTRY);
    // The last is no manifest at all.
    for status in [401, 403, 412, 200] {
        let lab = Lab::with_widget();
        let front = hiding_manifests(&lab, status);
        let push = front.push(&lab).arg("--json").arg("--output=runner.tar").ok();
        let report =
            push.says("warning: cannot read the current digest").never_says("which is new").json();
        assert_eq!(report["tags"][0]["previous_is_unknown"], true);
        front.verify(&lab).ok();
        let copy = format!("copy runner.tar docker://{}/team/runner:v2", front.host);
        lab.tfbake(&copy).ok().says("warning: cannot read the current digest");
    }
}

#[test]
fn a_login_that_may_not_push_either_stops_the_run_before_any_download() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let front = Front::new(&lab, |_| Some(refusal(403, "DENIED", "members only")));
    front.push(&lab).exits(2).says("docker login").never_says("warning");
    assert!(lab.take_paths(".zip").is_empty());
}

#[test]
fn an_oci_mirrors_tag_that_cannot_be_read_is_written_only_if_it_is_new() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let front = hiding_manifests(&lab, 403);
    let copy = format!("copy provider-mirror oci-mirror://{}/providers", front.host);
    for version in ["1.0.0", "1.2.0"] {
        lab.require(&[("acme/widget", version)]);
        lab.tfbake("mirror --engine opentofu --prune").ok();
        lab.tfbake(&copy).ok();
    }
    lab.tfbake(&copy).exits(2).says("could remove the platforms");
}

#[test]
fn no_tag_moves_while_a_blob_is_missing() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let front = Front::new(&lab, |request| {
        let is_config = request.body.starts_with(b"{") && request.path.contains("/blobs/");
        is_config.then(|| refusal(403, "DENIED", "the quota is used up"))
    });
    front.push(&lab).exits(2).says(&front.host).says("the quota is used up");
    assert!(
        !front
            .take_requests()
            .iter()
            .any(|request| request.starts_with("PUT /v2/team/runner/manifests"))
    );
}

#[test]
fn a_base_is_mounted_within_a_registry_and_streamed_across_two() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let front = Front::new(&lab, |_| None);
    let other = lab.registry();
    lab.small_base(&front.behind);
    let build = |host: &str| {
        lab.tfbake(&format!(
            "build --push --base {}/tools/base:v1 --tag {host}/team/runner:v1",
            front.host
        ))
        .ok();
        lab.tfbake(&format!("verify docker://{host}/team/runner:v1")).ok();
        front.take_requests()
    };
    let blobs_read = |requests: &[String]| {
        requests.iter().filter(|line| line.starts_with("GET /v2/tools/base/blobs")).count()
    };
    assert_eq!(blobs_read(&build(&front.host)), 1, "its config alone");
    assert!(
        build(&front.host).iter().all(|line| line.starts_with("GET") || line.starts_with("HEAD"))
    );
    assert!(blobs_read(&build(&other.host)) >= 1);
}

#[test]
fn an_unchanged_build_restores_a_blob_that_the_registry_has_lost() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let front = Front::new(&lab, |_| None);
    front.push(&lab).arg("--output=runner.tar").ok();
    let manifest = lab.archive("runner.tar").manifest();
    let hash = &manifest["layers"][1]["digest"].as_str().unwrap()["sha256:".len()..];
    lab.sh(&format!("rm -r ../registry-*/docker/registry/v2/blobs/sha256/*/{hash}")).ok();
    front.verify(&lab).exits(1).prints("acme/widget");
    front.push(&lab).ok();
    front.verify(&lab).ok();
}

#[test]
fn verify_does_not_blame_an_image_for_a_layer_that_it_may_not_download() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    lab.tfbake("build --base scratch --tag registry.example/runner:v1").ok();
    let manifest = lab.archive("runner.tar").manifest();
    let layer = manifest["layers"][1]["digest"].as_str().unwrap().to_owned();
    let front = Front::new(&lab, move |request| {
        let is_refused = request.method == "GET" && request.path.ends_with(&layer);
        is_refused.then(|| refusal(403, "DENIED", "over quota"))
    });
    front.push(&lab).ok();
    let verify = lab.tfbake(&format!("verify docker://{}/team/runner:v1", front.host));
    verify.exits(2).says("over quota").never_says("FAILED");
}

#[test]
fn plain_http_is_only_for_hosts_that_are_named() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let registry = lab.registry_with(json!({}));
    let push = format!("build --push --base scratch --tag {}/team/runner:v1", registry.host);
    lab.tfbake(&push).exits(2).says("--plain-http");
    lab.tfbake(&push).arg("--plain-http").arg(&registry.host).ok();
}

#[test]
fn a_write_once_registry_takes_an_index_under_a_second_tag() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let stored = Mutex::new(HashSet::new());
    let front = Front::new(&lab, move |request| {
        let is_manifest = request.method == "PUT" && request.path.contains("/manifests/");
        let is_stored_again = is_manifest && !stored.lock().unwrap().insert(request.path.clone());
        is_stored_again.then(|| Response::new(403, "this login may not overwrite"))
    });
    let platforms = "--platform linux_amd64,darwin_arm64 --all-platforms";
    let build = format!("build --base scratch --tag registry.example/runner:v1 {platforms}");
    let digest = lab.tfbake(&build).ok().digest();
    for tag in ["v1", "current", "v1"] {
        let copy = format!("copy runner.tar docker://{}/team/runner:{tag}", front.host);
        assert_eq!(lab.tfbake(&copy).ok().digest(), digest);
    }
    front.verify(&lab).ok().prints("2 packages");
}
