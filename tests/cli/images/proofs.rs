//! `--prove` runs what the job will run.

use serde_json::json;

use crate::images::docker::with_random;
use crate::support::Lab;
use crate::support::images::{BaseLayer, REGISTRY, docker_turn};
use crate::support::job::{calling, sourcing};
use crate::support::library::{NET, calling_version, stack_unit};
use crate::support::tools::{DOCKER, RANDOM_PROVIDER};

#[test]
fn it_goes_by_the_images_environment_the_units_constraints_and_the_declared_tools() {
    needs!(
        DOCKER,
        REGISTRY,
        RANDOM_PROVIDER,
        "skopeo",
        "terraform",
        "tofu",
        "terragrunt",
        "busybox"
    );
    let _turn = docker_turn();
    let lab = with_random();
    let registry = lab.registry();
    let base = lab.base_with_both_engines(&registry);
    let real = lab.run("terraform", "version -json").ok().json()["terraform_version"].clone();
    let real = real.as_str().unwrap();
    let settings = format!("[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'\n");
    lab.write("tfbake.toml", format!("{settings}tools.terraform = '{real}'"));
    lab.write("unit/terragrunt.hcl", format!("terraform_version_constraint = \"{real}\""));
    lab.tfbake("build --prove").ok().says("`terragrunt init` works");

    lab.write("tfbake.toml", &settings);
    lab.write("unit/terragrunt.hcl", "terraform_binary = \"/bin/terraform\"");
    for program in ["sh", "cat", "mkdir", "rm", "terragrunt"] {
        lab.write_script(&format!("../few/{program}"), &format!("exec /bin/{program} \"$@\""));
    }
    lab.tfbake("build --prove --add ../few:/few --env PATH=/few").ok();

    lab.write("unit/terragrunt.hcl", "");
    lab.write("plain/main.tf", "terraform {\n  required_version = \">= 9.0\"\n}\n");
    lab.write("wrapped/terragrunt.hcl", "terragrunt_version_constraint = \">= 9.0\"");
    lab.write("wrapped/main.tf", "");
    lab.write("tfbake.toml", format!("{settings}tools.terraform = '9.0.0'"));
    lab.remove("runner.tar");
    lab.tfbake("build --prove --no-check --env TG_TF_PATH=")
        .exits(1)
        .says(&format!("terraform is recorded as 9.0.0, but in the linux/amd64 image it is {real}"))
        .says("terraform fails for plain:\n    Error: Unsupported Terraform Core version\n")
        .says("terragrunt fails for wrapped:\n    ERROR ")
        .says("terragrunt fails for unit:\n    Error: ")
        .says("registry.opentofu.org/hashicorp/random")
        .never_says("Initializing")
        .never_says("[0m")
        .never_says("`terragrunt init` works");
    assert!(!lab.exists("runner.tar"));
}

const DEMANDING: &str = r#"variable "name" {}
terraform {
  required_providers {
    random = { source = "hashicorp/random", configuration_aliases = [random.east] }
  }
  backend "http" {}
}
"#;

#[test]
fn real_modules_are_proved_as_their_units_spell_them_and_without_their_logins() {
    needs!(DOCKER, REGISTRY, RANDOM_PROVIDER, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = Lab::baking();
    lab.publish_real_random();
    let registry = lab.registry();
    let base = format!("{}/git:v1", registry.host);
    let layer = BaseLayer::with_engines_and_git();
    lab.push_base(&base, &[("amd64", &layer)], &json!({"Env": ["PATH=/bin"]}));
    lab.commit(NET, &[("vpc/main.tf", DEMANDING), ("unit/terragrunt.hcl", "")], "v1");
    lab.upstream.publish_module("acme/net/any", "1.0.0", DEMANDING);
    let scp = "git@git.example:org/net.git//vpc?ref=v1&depth=1";
    lab.write("a/main.tf", calling(scp) + &calling_version("acme/net/any", "~> 1.0"));
    let with_login = format!("git::https://ci:outer-secret@{NET}//vpc?ref=v1");
    lab.write("b/terragrunt.hcl", sourcing(&with_login, ""));
    lab.write("c/terragrunt.hcl", sourcing("tfr:///acme/net/any?version=1.0.0", ""));
    lab.write(
        "d/terragrunt.stack.hcl",
        stack_unit("u", &format!("git::https://{NET}//unit?ref=v1")),
    );

    // It keeps the script, and runs it after `$FIRST`.
    let run = "{ echo \"$FIRST\"; tee script; } | docker \"$@\"";
    lab.write_script("engine", &format!("case $* in *-s) {run} ;; *) exec docker \"$@\" ;; esac"));
    let build =
        format!("build --base {base} --tag a.example/a:v1 --prove --container-engine ./engine");
    lab.tfbake(&build).ok().says("5 modules").says("[1/").says("every module installs");
    let script = lab.read("script");
    assert!(script.contains(scp) && script.contains("tfr:///") && !script.contains("outer-secret"));

    let said = lab
        .tfbake(&build)
        .env("FIRST", "rm -r /opt/terraform/provider-mirror/.tfbake/modules")
        .exits(1);
    let failures = said.stderr.matches("fails for the module").count();
    assert_eq!(failures, 5, "{said}");
}

#[test]
fn a_failure_of_the_container_engine_is_shown_in_its_own_words() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = lab.small_base(&registry);
    lab.write("tfbake.toml", format!("[image]\nbase = '{base}'\ntools.terraform = '1.9.8'"));
    for (command, status) in [("info", 1), ("load", 1), ("run", 125), ("run", 1)] {
        let failure = format!("echo the daemon is unwell >&2; exit {status}");
        lab.write_script("engine", &format!("case $1 in {command}) {failure} ;; esac"));
        let build = "build --tag a.example/a:v1 --prove --container-engine ./engine";
        lab.tfbake(build).exits(2).says("the daemon is unwell");
    }
}
