//! Modules that are called from an unusual place: a unit's own source once more, and tests.

use crate::support::job::{Job, UNIT, calling, sourcing, widget};
use crate::support::library::{NET, saying};
use crate::support::{Lab, requiring};

#[test]
fn a_second_instance_of_the_units_own_module_is_no_cycle() {
    needs!("terraform", "terragrunt");
    let lab = Lab::baking();
    let label = ("label/main.tf", &*saying("label"));
    lab.commit(NET, &[("db/main.tf", &calling("../label")), label], "v1");
    let source = format!("git::https://{NET}//db?ref=v1");
    lab.write("terragrunt.hcl", sourcing(&source, ""));
    lab.write("replica.tf", calling(&source).replace("\"m\"", "\"replica\""));
    lab.tfbake("mirror").ok();
    lab.close();
    lab.in_runner("terragrunt init").ok().prints("replica.m");

    let by_its_path = "generate \"replica\" {\n  path = \"replica.tf\"\n  if_exists = \"overwrite\"\n  \
                       contents = \"module \\\"r\\\" { source = \\\"${get_terragrunt_dir()}/../../modules/db\\\" }\"\n}\n";
    Job::new()
        .file("modules/db/main.tf", widget("1.0.0"))
        .file(UNIT, sourcing("../../modules/db", "") + by_its_path)
        .initialises_with(&["widget_1.0.0"]);
}

#[test]
fn a_remote_module_that_calls_itself_is_a_cycle() {
    let lab = Lab::baking();
    let source = format!("git::https://{NET}?ref=v1");
    lab.commit(NET, &[("main.tf", &calling(&source))], "v1");
    lab.write("terragrunt.hcl", sourcing(&source, ""));
    lab.tfbake("mirror").exits(2).tells("calls itself, in a cycle");
}

fn test_of(source: &str) -> String {
    format!("run \"setup\" {{\n  module {{\n    source = \"{source}\"\n  }}\n}}\n")
}

#[test]
fn each_folder_of_tests_gets_its_modules_and_its_own_providers() {
    needs!("terraform");
    let lab = Lab::baking();
    lab.write("live/main.tf", saying("root"));
    for (folder, name, version) in [("tests", "a", "1.0.0"), ("integration/slow", "b", "1.2.0")] {
        let source = format!("acme/{name}/any");
        lab.upstream.publish_module(&source, "1.0.0", &requiring(&[("acme/widget", version)]));
        lab.write(&format!("live/{folder}/main.tftest.hcl"), test_of(&source));
    }
    lab.write("live/tests/plain/main.tftest.hcl", "run \"plan\" {}\n");
    lab.tfbake("mirror").ok();
    lab.tfbake("check").ok();
    let report = lab.tfbake("scan --json").ok().json();
    let paths = report["units"].as_array().unwrap().iter().map(|unit| &unit["path"]);
    assert_eq!(Vec::from_iter(paths), ["live", "live/integration/slow"]);

    lab.close();
    lab.in_runner("terraform init").within("live").ok().prints("v1.0.0");
    let other = "terraform init -upgrade -test-directory=integration/slow";
    lab.in_runner(other).within("live").ok().prints("v1.2.0");
}

#[test]
fn a_folder_of_tests_can_be_excluded() {
    let lab = Lab::baking();
    lab.write("main.tf", saying("root"));
    lab.write("old/main.tftest.hcl", test_of("./gone"));
    lab.tfbake("mirror").exits(2).tells("this leaves old unresolved");
    lab.write("tfbake.toml", "exclude = ['old']\n");
    lab.tfbake("mirror").ok();
}

#[test]
fn a_version_is_no_secret_whatever_its_product_is_called() {
    let lab = Lab::baking();
    lab.commit(NET, &[("main.tf", "")], "v26.0.1");
    for name in ["KEYCLOAK_VERSION", "EXTERNAL_SECRETS_REF"] {
        let source = format!("git::https://{NET}?ref=${{get_env(\"{name}\")}}");
        lab.write("terragrunt.hcl", sourcing(&source, ""));
        lab.tfbake("mirror").env(name, "v26.0.1").ok();
    }
}
