//! `build` ships nothing that `check` would refuse, and `check` needs no flag.

use serde_json::json;

use crate::support::Lab;
use crate::support::images::{BaseLayer, REGISTRY};
use crate::support::job::{calling, tls};
use crate::support::library::NET;

const FUTURE: &str = "terraform {\n  required_version = \">= 9.0\"\n}\n";

#[test]
fn a_failed_check_changes_nothing_and_prints_the_findings_of_check() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let tag = format!("{}/runner:current", registry.host);
    let base = lab.small_base(&registry);
    let settings = format!("[image]\nbase = '{base}'\ntag = '{tag}'\ntools.terraform = '1.9.8'");
    lab.write("tfbake.toml", settings);
    let build = "build --push --output runner.tar";
    let released = lab.tfbake(build).ok().digest();
    let stored = || {
        let names = lab.files(".").into_iter().filter(|name| !name.contains("other/"));
        Vec::from_iter(names.map(|name| (lab.bytes(&name), name)))
    };
    let before = stored();

    lab.write("other/main.tf", tls() + FUTURE);
    let refused = lab.tfbake(build).exits(1).says("nothing was saved or tagged");
    let report = lab.tfbake(&format!("{build} --json")).exits(1).json();
    assert!(stored() == before);
    assert_eq!(lab.digest_of(&tag).unwrap(), released);

    assert_ne!(lab.tfbake(&format!("{build} --no-check")).ok().digest(), released);
    let checked = lab.tfbake("check --against runner.tar").exits(1).prints("terraform 1.9.8");
    assert_eq!(refused.stdout, checked.stdout.replace("runner.tar", "the image"));
    let checked = lab.tfbake("check --against runner.tar --json").exits(1).json();
    assert_eq!((&report["ok"], &report["gaps"]), (&json!(false), &checked["gaps"]));
    lab.tfbake(&format!("{build} --locked --no-mirror")).exits(1).prints("terraform 1.9.8");
}

#[test]
fn the_check_of_a_build_downloads_no_layer_and_uses_those_that_were_read() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    lab.write("unit/terragrunt.hcl", "");
    let registry = lab.registry();
    let base = format!("{}/base:v1", registry.host);
    lab.push_base(&base, &[("amd64", &BaseLayer::marked("no tools"))], &json!({}));
    let build = format!("build --push --base {base} --tag {}/runner:v1", registry.host);
    lab.tfbake(&build).ok().says("not checked: whether the base has terragrunt");

    lab.write_script("terraform", "true");
    let said = lab.tfbake(&format!("{build} --add terraform:/bin/")).exits(1);
    said.prints("tool not in runner: terragrunt");
}

#[test]
fn check_takes_the_lock_by_itself_and_strict_fails_for_each_warning() {
    let lab = Lab::with_widget();
    lab.tfbake("check").exits(2).says("tfbake.lock does not exist").says("tfbake mirror");
    lab.tfbake("mirror").ok();
    let last_line = "tfbake.lock has what 1 unit needs on linux_amd64\n";
    assert_eq!(lab.tfbake("check --locked --strict").ok().stdout, last_line);

    let unknown = "terraform {\n  source = run_cmd(\"pick\")\n}\n";
    for (file, text, warning) in [
        ("other/main.tf", FUTURE, "not checked: required_version"),
        ("modules/spare/main.tf", &tls(), "do not count as units"),
        ("other/terragrunt.hcl", unknown, "providers may be missing"),
    ] {
        lab.remove("other modules");
        lab.write(file, text);
        lab.tfbake("check --allow-unresolved").ok().says(warning);
        let strict = "check --allow-unresolved --strict";
        lab.tfbake(strict).exits(1).says(warning).prints("--strict fails for 1 warning");
        let report = lab.tfbake(&format!("{strict} --json")).exits(1).json();
        assert_eq!(report["ok"], false);
        assert!(report["warnings"][0].as_str().unwrap().contains(warning));
    }
}

#[test]
fn an_image_whose_registry_has_lost_a_layer_does_not_pass() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let tag = format!("{}/runner:v1", registry.host);
    lab.tfbake(&format!("build --base scratch --tag {tag} --push --output runner.tar")).ok();
    let check = format!("check --against docker://{tag}");
    lab.tfbake(&check).ok();
    let digest = lab.archive("runner.tar").manifest()["layers"][1]["digest"].clone();
    let digest = digest.as_str().unwrap();
    let data = format!("$(find .. -path '*/blobs/*/{}/data')", &digest["sha256:".len()..]);
    for damage in ["truncate --size 10", "rm"] {
        lab.sh(&format!("{damage} {data}")).ok();
        lab.tfbake(&check).exits(1).says("is missing its layer").says(digest);
    }
}

#[test]
fn a_pinned_module_that_cannot_be_fetched_is_not_blamed_on_the_lock() {
    let lab = Lab::baking();
    lab.write("tfbake.toml", "allow_unresolved = ['unit']");
    lab.commit(NET, &[("main.tf", &(tls() + FUTURE))], "v1");
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.write("other/main.tf", FUTURE);
    lab.tfbake("mirror --modules bake").ok();
    lab.close();
    lab.remove("provider-mirror");
    for command in ["check", "check --locked --strict"] {
        let said = lab.tfbake(command).exits(2).never_says("warning");
        assert_eq!(said.stdout, "");
        said.says("error: unit/main.tf:2: cannot fetch the module").says("login");
    }
}
