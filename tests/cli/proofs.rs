//! `--prove` runs what the job will run.

use serde_json::json;

use crate::docker::with_random;
use crate::support::images::{BaseLayer, REGISTRY, docker_turn};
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
    let base = format!("{}/both:v1", registry.host);
    lab.push_base(
        &base,
        &[("amd64", &BaseLayer::with_both_engines())],
        &json!({"Env": ["PATH=/bin"]}),
    );
    let real = lab.run("terraform", "version -json").ok().json()["terraform_version"].clone();
    let real = real.as_str().unwrap();
    let settings = format!("[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'\n");
    lab.write("tfbake.toml", format!("{settings}tools.terraform = '{real}'"));
    lab.write("unit/terragrunt.hcl", format!("terraform_version_constraint = \"{real}\""));
    lab.tfbake("build --prove").ok().says("terragrunt initialises too");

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
        .says(&format!(
            "terraform is on record as 9.0.0, and in the linux/amd64 image it is {real}"
        ))
        .says("terraform fails for plain:\n    Error: Unsupported Terraform Core version\n")
        .says("terragrunt fails for wrapped:\n    ERROR ")
        .says("terragrunt fails for unit:\n    Error: ")
        .says("registry.opentofu.org/hashicorp/random")
        .never_says("Initializing")
        .never_says("[0m")
        .never_says("initialises too");
    assert!(!lab.exists("runner.tar"));
}
