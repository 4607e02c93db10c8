//! The units' constraints on their tools, held against the tools of the runner.

use crate::support::Lab;
use crate::support::job::{calling, widget};

const CHECK: &str = "check --against tfbake.lock";

fn requiring_version(constraint: &str) -> String {
    format!("terraform {{\n  required_version = {constraint}\n}}\n")
}

fn declaring(tools: &str) -> Lab {
    let lab = Lab::new();
    lab.write("unit/main.tf", "");
    lab.write("tfbake.toml", format!("[image]\ntools = {{ {tools} }}"));
    lab.tfbake("mirror").ok();
    lab
}

#[test]
fn required_version_is_a_gap_just_where_the_engines_refuse_it() {
    needs!("terraform", "tofu");
    for program in ["terraform", "tofu"] {
        let version =
            Lab::new().run(program, "version -json").ok().json()["terraform_version"].clone();
        let version = version.as_str().unwrap();
        let (minor, _) = version.rsplit_once('.').unwrap();
        let lab = declaring(&format!("{program} = '{version}'"));
        let mut statuses = Vec::new();
        for constraint in [
            ">= 1.0",
            ">= 9.0",
            "~> 0",
            "~> 0.15",
            "~> 1.0.0",
            "~>1.3",
            ">=  v1.2.0 , <2",
            "< 1",
            "",
            "^1.0",
            ">= 1.0.0-beta1",
            ">= 1.0,",
            "== 1.0",
            version,
            minor,
            &format!("!= {version}"),
            &format!("~> {minor}.0"),
            &format!("{version}+ent"),
        ] {
            lab.write("unit/main.tf", requiring_version(&format!("{constraint:?}")));
            let status = lab.offline(program, "init").within("unit").attempt().status;
            let said = lab.tfbake(&format!("{CHECK} --engine {program}")).attempt();
            assert_eq!(said.status, status, "{program} {constraint:?}\n{said}");
            said.never_says("not checked");
            statuses.push(status);
        }
        assert!(statuses.contains(&Some(0)) && statuses.contains(&Some(1)));
    }
}

#[test]
fn a_constraint_counts_in_a_called_module_in_generated_text_and_as_it_is_overridden() {
    let lab = declaring("terraform = '1.9.8-rc1'");
    lab.write("unit/main.tf", requiring_version("\"1.9.8\"") + &calling("../modules/m"));
    lab.write("modules/m/main.tf.json", "{\n\"terraform\": {\"required_version\": \">= 1.10\"}}");
    lab.write(
        "other/terragrunt.hcl",
        crate::support::generating(&requiring_version("\">= 1.${10}\"")),
    );
    let said =
        lab.tfbake(CHECK).exits(1).prints("tool version not allowed: required_version >= 1.10");
    said.prints("other, unit at modules/m/main.tf.json:2, other/terragrunt.hcl:")
        .prints("terraform 1.9.8");
    lab.tfbake("mirror").ok().says("`terraform init` will fail for other, unit");

    lab.remove("other");
    lab.write("modules/m/a_override.tf", requiring_version("\"< 2\""));
    lab.tfbake(CHECK).ok();
}

#[test]
fn tofu_from_1_12_on_heeds_only_its_own_constraints() {
    let language =
        "language {\n  compatible_with {\n    opentofu = \">= 1.13\"\n  }\n}\n".to_owned();
    for (version, file, text, status) in [
        ("1.11.5", "main.tf", requiring_version("\">= 1.15\""), 1),
        ("1.12.0", "main.tf", requiring_version("\">= 1.15\""), 0),
        ("1.12.0", "main.tofu", requiring_version("\">= 1.15\""), 1),
        ("1.12.0", "main.tf", language.clone(), 1),
        ("1.13.0", "main.tf", language, 0),
    ] {
        let lab = declaring(&format!("tofu = '{version}'"));
        lab.write(&format!("unit/{file}"), text);
        lab.tfbake(CHECK).arg("--engine=tofu").exits(status).never_says("not checked");
    }
}

#[test]
fn terragrunts_two_constraints_are_held_against_it_and_against_its_engine() {
    let lab = declaring("terraform = '1.9.8', tofu = '1.8.0', terragrunt = '0.67.0'");
    lab.write(
        "root.hcl",
        "terraform_version_constraint = \">= 1.9\"\nterragrunt_version_constraint = \"< 0.50\"\n",
    );
    lab.write("unit/terragrunt.hcl", "include {\n  path = \"../root.hcl\"\n}\n");
    // With no provider to find, nothing keeps Terragrunt from tofu.
    let said = lab.tfbake(CHECK).exits(1).prints("unit at root.hcl:1").prints("tofu 1.8.0");
    said.prints("unit at root.hcl:2").prints("terragrunt 0.67.0");
    lab.replace("root.hcl", "< 0.50", "~> 0.67");
    lab.tfbake(CHECK).env("TERRAGRUNT_TFPATH", "terraform").ok().never_says("not checked");
    lab.write("unit/main.tf", widget("1.0.0"));
    lab.tfbake("mirror").ok();
    lab.tfbake(CHECK).ok().never_says("not checked");
}

#[test]
fn what_cannot_be_checked_is_said_with_its_place_and_its_cure() {
    let terragrunt = |value: &str| format!("terragrunt_version_constraint = {value}");
    let own_binary =
        "terraform_binary = \"/opt/1.5/terraform\"\nterraform_version_constraint = \"1.5.7\"";
    for (tools, file, text, words) in [
        (
            "",
            "terragrunt.hcl",
            "terraform_binary = \"/bin/terraform\"".to_owned(),
            "whether the runner has",
        ),
        ("", "main.tf", requiring_version("\">= 1\""), "run `tfbake mirror` where"),
        (
            "terragrunt = '1.0.0'",
            "terragrunt.hcl",
            terragrunt("run_cmd(\"cat\")"),
            "cannot know its value",
        ),
        ("terragrunt = 'unnumbered'", "terragrunt.hcl", terragrunt("\"< 0.50\""), "reports 0.0.0"),
        ("terraform = '1.9.8'", "terragrunt.hcl", own_binary.to_owned(), "not the one on PATH"),
    ] {
        let lab = declaring(tools);
        lab.write(&format!("unit/{file}"), text);
        let said = lab.tfbake(CHECK).ok().prints("except for what was not checked");
        said.says("not checked").says(words).says(&format!("unit/{file}:"));
        assert_eq!(lab.tfbake(CHECK).arg("--json").ok().json()["unchecked"][0]["units"][0], "unit");
    }
    let lab = declaring("terragrunt = 'unnumbered'");
    lab.write("unit/terragrunt.hcl", terragrunt("\">= 0.50\""));
    lab.tfbake(CHECK).exits(1).prints("built without its version number");
}

#[test]
fn what_is_known_of_the_projects_base_is_not_believed_of_another() {
    let lab = Lab::new();
    lab.copy_in("tests/formats/3/.", "../work");
    lab.replace("unit/main.tf", ">= 1.9", ">= 1.16");
    lab.tfbake("check --locked").exits(1);
    lab.tfbake("check --locked --base registry.example/new:v2").ok().says("not checked");

    lab.replace("tfbake.toml", "1.9.8", "1.16.0");
    lab.tfbake("check --against tfbake.lock").ok();
    lab.tfbake("check --against runner.tar").exits(1).prints("terraform 1.9.8");
    lab.remove("tfbake.toml");
    lab.tfbake("check --locked --base new.example/a:v2")
        .exits(1)
        .prints("`tfbake lock --base new.example/a:v2`");
}

#[test]
fn an_engine_that_is_left_to_terragrunt_is_not_guessed() {
    let lab = declaring("");
    lab.write("unit/main.tf", widget("1.0.0"));
    lab.write("unit/terragrunt.hcl", "");
    lab.tfbake("build --base scratch --tag registry.example/a:v1").ok();
    for target in ["tfbake.lock", "runner.tar"] {
        lab.tfbake("check --against").arg(target).ok().never_says("not checked");
    }
    lab.write("own/terragrunt.hcl", "terraform_binary = \"terraform-1.5\"");
    lab.tfbake(CHECK).ok().says("which engine Terragrunt picks");
}
