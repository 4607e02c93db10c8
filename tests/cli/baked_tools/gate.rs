//! What `check` knows of baked tools and of version files, with no container engine.

use super::{IMAGE, requiring_version};
use crate::support::Lab;

#[test]
fn the_lines_that_a_failed_constraint_gives_do_fix_it() {
    for constraint in [">= 1.9, < 1.10", "1.9"] {
        let lab = Lab::with_terraforms(&["1.9.0", "1.10.5"]);
        let declared = "[image.tools]\nterraform = '1.5.7'\n";
        lab.write("tfbake.toml", declared);
        lab.write("unit/version.tf", requiring_version(constraint));
        lab.tfbake("mirror").ok();
        let report = lab.tfbake("check --json").exits(1).json();
        let (_, lines) = report["gaps"][0]["fix"].as_str().unwrap().split_once('\n').unwrap();
        let source = lab.tool("terraform", "").replace("[[tool]]\nname = 'terraform'", "");
        lab.write("tfbake.toml", format!("{declared}{lines}{source}"));
        lab.tfbake("check").exits(1).prints("tool not in runner: terraform");
        lab.tfbake("mirror").ok();
        assert_eq!(lab.pinned_tools(), "1.9.0*");
        lab.tfbake("check --locked --strict").ok();
    }
}

#[test]
fn every_kind_of_target_knows_the_version() {
    let lab = Lab::with_terraforms(&["1.9.8"]);
    lab.ask_for("terraform", "'1.9.8'");
    lab.write("unit/version.tf", requiring_version(">= 1.9"));
    lab.tfbake("build").ok().never_says("not checked");
    lab.write("unit/version.tf", requiring_version(">= 1.10"));
    for target in ["tfbake.lock", "provider-mirror", "runner.tar"] {
        lab.tfbake("check --against").arg(target).exits(1).prints("the runner has terraform 1.9.8");
    }
    lab.tfbake("build").exits(1).prints("version = \">= 1.10\"");
}

#[test]
fn a_further_version_serves_the_units_that_name_it() {
    let lab = Lab::with_terraforms(&["1.9.8", "1.5.7"]);
    lab.ask_for("terraform", "['1.9.8', '1.5.7']");
    lab.write("old/main.tf", requiring_version("< 1.6"));
    lab.tfbake("mirror").ok();
    lab.tfbake("check --strict").exits(1).says("the job must run terraform1.5.7");

    lab.write("old/terragrunt.hcl", "");
    lab.tfbake("check").exits(1).prints("terraform_binary = \"terraform1.5.7\"");
    lab.write("old/terragrunt.hcl", "terraform_binary = \"terraform1.5.7\"");
    lab.tfbake("build").ok().never_says("not checked");
    lab.tfbake("check --strict").ok();
    lab.write("old/terragrunt.hcl", "terraform_binary = \"terraform1.9.8\"");
    lab.tfbake("check").exits(1).prints("the runner has terraform 1.9.8");
    // That is the base's own, if it has one.
    lab.write("old/terragrunt.hcl", "terraform_binary = \"/usr/bin/terraform\"");
    lab.tfbake("check --strict").exits(1).says("not the one on PATH");
}

#[test]
fn a_version_file_that_the_runner_does_not_meet_fails_only_strict() {
    let lab = Lab::with_terraforms(&["1.9.8", "1.10.5"]);
    lab.write(".tool-versions", "nodejs 22\nterraform 1.9.8\nterragrunt 0.1.0\n");
    lab.write(
        "tfbake.toml",
        format!("{IMAGE}tools = {{ terraform = '1.5.7', terragrunt = '1.0.6' }}"),
    );
    lab.tfbake("mirror").ok();
    let words = ".tool-versions:2 asks for terraform 1.9.8, and the runner has 1.5.7";
    lab.tfbake("check").ok().says(words).says("[[tool]]").never_says("terragrunt");
    lab.tfbake("check --strict").exits(1);
    lab.ask_for("terraform", "");
    lab.tfbake("mirror").ok();
    lab.tfbake("check --strict").ok();

    lab.write("unit/.terraform-version", "1.10");
    lab.tfbake("check --locked")
        .exits(1)
        .says("unit/.terraform-version:1 asks for terraform ~> 1.10.0");
    lab.ask_for("terraform", "['1.9.8', '1.10.5']");
    lab.tfbake("mirror").ok();
    lab.tfbake("check --strict").exits(1).says("make the job run terraform1.10.5");
    lab.write("unit/.terraform-version", "# An empty file says nothing.");
    lab.write("unit/.tfswitchrc", "1.5.7");
    lab.tfbake("check --strict").exits(1).says("unit/.tfswitchrc:1 asks for terraform 1.5.7");
    lab.remove("unit/.tfswitchrc");
    lab.write("mise.toml", "[env]\nTOKEN = 'mise-secret");
    lab.remove("unit/.terraform-version");
    lab.tfbake("check").ok().says("cannot read mise.toml").never_says("mise-secret");
}
