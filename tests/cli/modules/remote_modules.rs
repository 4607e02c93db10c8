//! Modules from git, a module registry and HTTP archives.

use serde_json::json;

use crate::support::job::calling;
use crate::support::{Lab, requiring};
use crate::upstream::http::Response;
use crate::upstream::package;

fn call(lab: &Lab, source: &str, more: &str) {
    lab.write("unit/main.tf", format!("module \"a\" {{\n  source = \"{source}\"\n  {more}\n}}\n"));
}

fn module_zip(version: &str) -> Vec<u8> {
    package::zip(&[("main.tf", 0o644, requiring(&[("acme/widget", version)]).as_bytes())])
}

#[test]
fn a_git_module_is_read_at_its_ref_and_kept_for_offline_use() {
    let lab = Lab::new();
    lab.write("../library/db/main.tf", requiring(&[("acme/widget", "1.0.0")]));
    let history = "git init -q; git add .; git commit -qm one; git tag v1
        echo 'provider \"tls\" {}' > db/more.tf; git add .; git commit -qm two";
    lab.sh(history).within("../library").ok();
    let source =
        format!("git::file://{}//db", lab.path("../library").canonicalize().unwrap().display());
    call(&lab, &format!("{source}?ref=v1"), "");
    lab.write("head/terragrunt.hcl", format!("terraform {{\n  source = \"{source}\"\n}}\n"));
    let report = lab.tfbake("scan --json").ok().json();
    assert_eq!(
        [0, 1].map(|unit| report["units"][unit]["providers"].as_array().unwrap().len()),
        [2, 1]
    );
    lab.remove("../library");
    assert_eq!(lab.tfbake("scan --json --offline").ok().json(), report);
    lab.remove("../cache");
    lab.tfbake("mirror").exits(2).says("cannot fetch the module");
}

#[test]
fn a_registry_module_follows_the_rules_for_module_constraints() {
    let lab = Lab::new();
    ["1.0.0", "2.0.0"]
        .iter()
        .for_each(|version| lab.write(&format!("../upstream/{version}.zip"), module_zip(version)));
    lab.interfere(|request, reply| match request.path.strip_prefix("/v1/modules/acme/db/any/") {
        Some("versions") => Response::json(
            &json!({"modules": [{"versions": [{"version": "1.0.0"}, {"version": "v2.0.0"}]}]}),
        ),
        Some(download) => Response::new(204, "")
            .with("X-Terraform-Get", &format!("/files/{}.zip", &download[..5])),
        None => reply,
    });
    call(&lab, "acme/db/any", "version = \"~> 1\"");
    lab.write(
        "exact/terragrunt.hcl",
        "terraform {\n  source = \"tfr:///acme/db/any?version=1.0.0\"\n}\n",
    );
    lab.tfbake("mirror").ok();
    assert_eq!(lab.mirrored(), ["widget_1.0.0_linux_amd64", "widget_2.0.0_linux_amd64"]);
}

#[test]
fn a_remote_module_is_a_gap_unless_its_host_is_reachable() {
    let lab = Lab::new();
    lab.write("../upstream/db.zip", module_zip("1.0.0"));
    call(&lab, &lab.url("files/db.zip"), "");
    lab.tfbake("mirror").ok().says("`terraform init` fetches this from localhost");
    lab.tfbake("check --against tfbake.lock")
        .exits(1)
        .prints("remote module not in mirror")
        .prints("unit/main.tf:2");
    lab.write("tfbake.toml", "reachable_hosts = ['localhost']");
    lab.tfbake("check --against tfbake.lock").ok();
    lab.tfbake("mirror").ok().never_says("warning");
}

#[test]
fn a_token_in_a_source_is_never_printed_or_stored() {
    let lab = Lab::new();
    lab.write("../upstream/db.zip", module_zip("1.0.0"));
    let host = &lab.upstream.host;
    let private = [
        (format!("https://ci:s3cr3t@{host}/files/db.zip"), true),
        (format!("https://{host}/files/db.zip?private_token=s3cr3t"), true),
        (format!("git::https://ci:s3cr3t@{host}/absent.git"), false),
        (format!("git::https://s3cr3t@{host}/absent.git?ref=v1"), false),
    ];
    for (source, exists) in private {
        call(&lab, &source, "");
        let shown = format!("https://{host}/");
        lab.tfbake("scan").ok().prints(&shown).never_says("s3cr3t");
        lab.tfbake("scan --json").ok().prints(&shown).never_says("s3cr3t");
        if exists {
            lab.tfbake("mirror").ok().prints("1 package in").never_says("s3cr3t");
        } else {
            lab.tfbake("mirror").exits(2).says("git fetch failed").never_says("s3cr3t");
        }
        lab.assert_stored_nowhere("s3cr3t", &["../cache", "provider-mirror"]);
    }
}

#[test]
fn modules_that_are_displayed_alike_have_a_cache_entry_each() {
    let lab = Lab::new();
    let host = &lab.upstream.host;
    let library = lab.path("../library").display().to_string();
    let rewrite = format!("config --global url.file://{library}/.insteadOf https://git:8443/");
    lab.run("git", &rewrite).ok();
    for (name, version) in [("a", "1.0.0"), ("b", "2.0.0")] {
        lab.write(&format!("../upstream/{name}@v1.x/m.zip"), module_zip(version));
        lab.write(&format!("../library/{name}@1/main.tf"), requiring(&[("acme/widget", version)]));
        let commit = lab.sh("git init -q; git add .; git commit -qm one");
        commit.within(&format!("../library/{name}@1")).ok();
        let archive = format!("https://{host}/files/{name}@v1.x/m.zip");
        lab.write(&format!("archive-{name}/main.tf"), calling(&archive));
        lab.write(
            &format!("git-{name}/main.tf"),
            calling(&format!("git::https://git:8443/{name}@1")),
        );
    }
    for scan in ["scan --json", "scan --json --offline"] {
        let report = lab.tfbake(scan).ok().json();
        let found = [0, 1, 2, 3].map(|unit| &report["units"][unit]["providers"][0]["constraint"]);
        assert_eq!(found, ["1.0.0", "2.0.0", "1.0.0", "2.0.0"], "{report:#}");
    }
}

#[test]
fn a_job_with_a_new_token_finds_its_module_in_the_cache() {
    let lab = Lab::new();
    lab.write("../upstream/db.zip", module_zip("1.0.0"));
    for (token, args) in [("one", "mirror"), ("two", "mirror --offline")] {
        call(&lab, &format!("https://ci:{token}@{}/files/db.zip", lab.upstream.host), "");
        lab.tfbake(args).arg("--json").ok().prints("acme/widget");
    }
}

#[test]
fn a_source_is_never_an_option_or_a_command_for_git() {
    let lab = Lab::new();
    let mark = lab.path("ran").display().to_string();
    for (source, refusal) in [
        (format!("git::--upload-pack=touch {mark}"), "is not a module source"),
        (format!("git::-u@touch:{mark}"), "is not a module source"),
        (format!("git::ext::touch {mark}"), "not one that git fetches from"),
        (format!("git::file:///absent?ref=--upload-pack=touch {mark}"), "is not a branch"),
    ] {
        call(&lab, &source, "");
        lab.tfbake("scan").ok().prints(refusal);
        assert!(!lab.exists("ran"));
    }
}
