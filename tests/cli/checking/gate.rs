//! `check --locked` must fail just where `build --locked` does.

use serde_json::json;

use crate::support::Lab;
use crate::support::images::{BaseLayer, REGISTRY};
use crate::support::job::{tls, widget};
use crate::support::library::calling_version;

const WIDGET: &str = "registry.terraform.io/acme/widget";

#[test]
fn the_gate_equals_the_release_and_says_what_would_change() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::new();
    let registry = lab.registry();
    let base = format!("{}/tools/base:v1", registry.host);
    let other = base.replace(":v1", ":v2");
    for reference in [&base, &other] {
        lab.push_base(reference, &[("amd64", &BaseLayer::marked(reference))], &json!({}));
    }
    lab.upstream.publish_module("acme/net/any", "1.0.0", "");
    lab.upstream.publish_module("acme/net/any", "2.0.0", "");
    let settings = |top: &str, base: &str| {
        format!(
            "paths = ['live']\n{top}\n[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'\n"
        )
    };
    lab.write("tfbake.toml", settings("", &base));
    lab.write("live/a/main.tf", widget("~> 1.0"));
    lab.write("live/b/main.tf", widget("2.0.0"));
    lab.write("live/c/main.tf", tls());
    lab.write("live/m/main.tf", calling_version("acme/net/any", "~> 1.0"));
    lab.write("live/n/main.tf", calling_version("acme/net/any", "2.0.0"));
    lab.tfbake("mirror --modules bake --upgrade-base --container-engine false").ok();
    lab.sh("mkdir ../start; cp -r live tfbake.* ../start").ok();

    let locking = format!("provider \"{WIDGET}\" {{\n  version = \"1.0.0\"\n}}\n");
    let goes = |entry: &str| Some(format!("would remove: {entry}"));
    let comes = |entry: &str| Some(format!("would add: {entry}"));
    for (file, text, flags, words) in [
        ("live/c/main.tf", String::new(), "", None),
        ("live/b/main.tf", widget("1.2.0"), "", goes(&format!("{WIDGET} 2.0.0 linux_amd64"))),
        ("live/b/main.tf", widget("1.2.0"), "live/b", None),
        ("live/a/main.tf", widget(">= 1.0"), "", goes(&format!("{WIDGET} 1.2.0"))),
        (
            "live/c/main.tf",
            tls().replace("4.1.0", "< 4.1"),
            "",
            goes("registry.terraform.io/hashicorp/tls 4.1.0"),
        ),
        ("live/a/.terraform.lock.hcl", locking, "", comes(&format!("{WIDGET} 1.0.0 linux_amd64"))),
        (
            "live/m/main.tf",
            String::new(),
            "",
            goes("module registry.terraform.io/acme/net/any 1.0.0"),
        ),
        (
            "live/m/main.tf",
            calling_version("acme/net/any", "3.0.0"),
            "",
            comes("module acme/net/any"),
        ),
        (
            "tfbake.toml",
            settings("platforms = ['linux_amd64', 'darwin_arm64']", &base),
            "",
            comes(WIDGET),
        ),
        (
            "tfbake.toml",
            settings("reachable_hosts = ['registry.terraform.io']", &base),
            "",
            goes("module"),
        ),
        ("tfbake.toml", settings("", &other), "", comes(&format!("base {other}"))),
        ("tfbake.toml", settings("", "scratch"), "", goes(&format!("base {base}@"))),
        ("tfbake.toml", settings("", &base), "--base scratch", None),
    ] {
        lab.sh("rm -r live; cp -r ../start/. .").ok();
        lab.write(file, &text);
        lab.take_requests();
        let status = i32::from(words.is_some());
        let said = lab.tfbake(&format!("check --locked {flags}")).exits(status);
        said.prints(words.as_deref().unwrap_or("has what"));
        assert!(lab.take_requests().iter().all(|request| !request.path.contains("providers")));
        let said = lab.tfbake(&format!("build --locked {flags}")).exits(status);
        said.says(words.as_deref().unwrap_or_default());
    }
}

#[test]
fn it_judges_the_projects_lock_beside_any_target_and_its_cure_works() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", "image.base = 'scratch'");
    lab.write("other/main.tf", widget("2.0.0"));
    lab.tfbake("check --locked").exits(1).says("it does not exist");
    lab.tfbake("mirror").ok();
    lab.remove("other");
    lab.tfbake("check --against provider-mirror").ok();
    let report = lab.tfbake("check --locked --against provider-mirror --json").exits(1).json();
    assert_eq!(
        report["lock"],
        json!({"added": [], "removed": [format!("{WIDGET} 2.0.0 linux_amd64")]})
    );
    lab.tfbake("check --locked").exits(1).prints("fix: run `tfbake lock`");
    lab.tfbake("mirror").ok();
    lab.tfbake("check --locked").ok();
    lab.tfbake("check --locked --platform linux_arm64").exits(1).prints("linux_arm64`, and commit");
    lab.write("tfbake.toml", "image.add = ['gone.pem:/etc/ca.pem']");
    lab.tfbake("check --locked").ok().says("gone.pem is listed under add but does not exist");
}

#[test]
fn an_edited_entry_fails_the_gate_and_the_release() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", "[image]\nbase = 'scratch'\ntag = 'registry.example/a:v1'");
    lab.tfbake("mirror").ok();
    let lock = lab.read("tfbake.lock");
    let at = lock.find("h1 = \"h1:").unwrap() + "h1 = \"h1:".len();
    let other = if lock[at..].starts_with('A') { "B" } else { "A" };
    lab.write("tfbake.lock", [&lock[..at], other, &lock[at + 1..]].concat());
    for command in ["check --locked", "build --locked", "mirror"] {
        lab.tfbake(command).exits(1).tells("changed after tfbake wrote it").tells("acme/widget");
    }
}

#[test]
fn every_spelling_of_the_base_is_the_projects_own() {
    let lab = Lab::new();
    lab.write("tfbake.toml", "[image]\nbase = 'registry.example/base'\ntools.terraform = '1.0.0'");
    lab.write("unit/main.tf", "terraform {\n  required_version = \">= 9.0\"\n}\n");
    lab.write("tfbake.lock", "format = 1\n");
    for base in ["registry.example/base:latest", "docker://Registry.Example/base"] {
        let said = lab.tfbake("check --against tfbake.lock --base").arg(base).exits(1);
        said.prints("terraform 1.0.0");
    }
}
