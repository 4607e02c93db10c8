//! What came with Terraform 1.16 and 1.17 and Terragrunt 1.2. These tests go by the programs' source, as
//! those versions are not among the installed ones.

use crate::support::job::{calling, widget};
use crate::support::{Lab, requiring};

/// Each unit's path with its providers and their constraints, or with why it is unresolved.
fn needs(lab: &Lab, flags: &str) -> Vec<String> {
    let report = lab.tfbake(&format!("scan --json {flags}")).ok().json();
    let mut lines = Vec::new();
    for unit in report["units"].as_array().unwrap() {
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let mut words = vec![text(&unit["path"])];
        for provider in unit["providers"].as_array().unwrap() {
            let address = text(&provider["address"]).replace("registry.terraform.io/", "");
            words.extend([address, text(&provider["constraint"])]);
        }
        words.extend(unit["unresolved"].as_array().unwrap().iter().map(|it| text(&it["reason"])));
        lines.push(words.join(" "));
    }
    lines
}

const COMPUTED: &str = r#"
variable "pin" {
  const   = true
  default = "1.0.0"
}
locals { organisation = lower("ACME") }
terraform {
  required_providers {
    widget = { source = "${local.organisation}/widget", version = var.pin }
  }
}
resource "widget_thing" "a" {}
"#;

#[test]
fn a_requirement_is_worked_out_in_each_call_of_its_module() {
    let lab = Lab::new();
    lab.write("modules/m/main.tf", COMPUTED);
    let given = |name: &str, pin: &str| {
        format!("module \"{name}\" {{\n  source = \"../modules/m\"\n  pin = {pin}\n}}\n")
    };
    lab.write("a/main.tf", calling("../modules/m"));
    lab.write(
        "b/main.tf",
        given("x", "\">= 1.1\"") + &given("y", "\"< 2.0\"") + &given("z", "null"),
    );
    lab.write("c/main.tf", COMPUTED);
    lab.write("c/terraform.tfvars", "pin = \"1.2.0\"\n");
    assert_eq!(
        needs(&lab, ""),
        ["a acme/widget 1.0.0", "b acme/widget >= 1.1.0, < 2.0.0", "c acme/widget 1.2.0"]
    );
}

#[test]
fn a_requirement_takes_no_plain_variable_and_none_under_tofu() {
    let lab = Lab::new();
    lab.write("main.tf", COMPUTED);
    assert!(needs(&lab, "--engine opentofu")[0].contains("a constant is needed"));
    lab.replace("main.tf", "const   = true", "");
    assert!(needs(&lab, "")[0].contains("var.pin does not have const = true"));
}

#[test]
fn check_holds_a_feature_against_the_runners_version() {
    let lab = Lab::new();
    lab.publish_binary("my_org/widget", "1.0.0", b"a");
    lab.write("a/main.tf", requiring(&[("my_org/widget", "1.0.0")]));
    lab.write("b/main.tf", COMPUTED);
    lab.tfbake("mirror").ok();
    lab.tfbake("check").ok().tells("needs terraform 1.17.0 or later, because the version");
    lab.tfbake("check --strict").exits(1);

    let with = |version: &str| {
        lab.write("tfbake.toml", format!("[image.tools]\nterraform = '{version}'\n"));
        lab.tfbake("check --strict")
    };
    with("1.15.5").exits(1).tells("a _ in a provider's namespace needs terraform 1.16.0");
    with("1.16.0").exits(1).tells("needs terraform 1.17.0").never_says("1.16.0 or later");
    with("1.17.0").ok();
}

/// A template whose provider's version is the unit's value `pin`.
fn write_template(lab: &Lab) {
    let versions = requiring(&[("acme/widget", "${values.pin}")]);
    let generate = format!(
        "generate \"versions\" {{\n  path = \"versions.tf\"\n  if_exists = \"overwrite\"\n  \
         contents = <<EOT\n{versions}\nEOT\n}}\n"
    );
    lab.write("parts/app/terragrunt.hcl", generate);
    lab.write("parts/app/main.tf", "");
}

fn component(name: &str, settings: &str) -> String {
    format!("unit \"{name}\" {{\n  source = \"../parts/app\"\n{settings}\n}}\n")
}

#[test]
fn a_component_makes_one_unit_for_each_enabled_element() {
    let lab = Lab::new();
    write_template(&lab);
    let keyed = r#"
        expansion { for_each = { dev = "1.1.0", old = "0.9.0", prod = "1.0.0" } }
        enabled = each.key != "old"
        path    = each.key
        values  = { pin = each.value }"#;
    let counted = r#"
        expansion { count = 2 }
        path   = "shard-${count.index}"
        values = { pin = "2.${count.index}.0" }"#;
    lab.write("live/terragrunt.stack.hcl", component("env", keyed) + &component("shard", counted));
    let expected = ["dev 1.1.0", "prod 1.0.0", "shard-0 2.0.0", "shard-1 2.1.0"]
        .map(|unit| format!("live/.terragrunt-stack/{}", unit.replace(' ', " acme/widget ")));
    assert_eq!(needs(&lab, ""), expected);
}

#[test]
fn a_template_stays_no_unit_where_its_component_makes_nothing() {
    let lab = Lab::new();
    write_template(&lab);
    lab.write("other/main.tf", widget("1.0.0"));
    for settings in ["enabled = false", "expansion { count = 0 }"] {
        let block = component("app", &format!("path = \"app\"\n{settings}"));
        lab.write("live/terragrunt.stack.hcl", block);
        assert_eq!(needs(&lab, ""), ["other acme/widget 1.0.0"], "{settings}");
    }
}

#[test]
fn an_expansion_that_cannot_be_worked_out_leaves_the_stack_unresolved() {
    let lab = Lab::new();
    write_template(&lab);
    for (expansion, reason) in [
        ("for_each = toset(split(\",\", run_cmd(\"ls\")))", "run_cmd"),
        ("for_each = [\"a\"]", "for_each takes a map or a set"),
        ("count = 100000000", "more units than the limit"),
        ("", "either count or for_each"),
    ] {
        let block = component("app", &format!("path = \"app\"\nexpansion {{ {expansion} }}"));
        lab.write("live/terragrunt.stack.hcl", block);
        assert!(needs(&lab, "")[0].contains(reason), "{:?}", needs(&lab, ""));
    }
}

#[test]
fn check_holds_a_stacks_features_against_the_runners_terragrunt() {
    let lab = Lab::new();
    lab.publish_binary("acme/widget", "1.0.0", b"a");
    write_template(&lab);
    let settings = "path = \"app\"\nenabled = true\nvalues = { pin = \"1.0.0\" }";
    lab.write("live/terragrunt.stack.hcl", component("app", settings));
    lab.tfbake("mirror").ok();
    lab.write("tfbake.toml", "[image.tools]\nterragrunt = '1.0.6'\n");
    lab.tfbake("check").exits(1).tells("enabled in a unit or stack block needs terragrunt 1.2.0");
    lab.write("tfbake.toml", "[image.tools]\nterragrunt = '1.2.0'\n");
    lab.tfbake("check").ok();
}
