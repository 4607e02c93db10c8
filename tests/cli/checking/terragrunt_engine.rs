//! Which engine Terragrunt runs in the image.

use serde_json::{Value, json};

use crate::support::images::{BaseLayer, REGISTRY};
use crate::support::job::{calling, widget};
use crate::support::tools::TERRAGRUNTS;
use crate::support::{Lab, requiring};

fn engine_variables(lab: &Lab) -> Vec<String> {
    let config = lab.archive("runner.tar").config();
    let variables = config["config"]["Env"].as_array().unwrap().iter().filter_map(Value::as_str);
    variables
        .filter(|pair| pair.contains("TF_PATH") || pair.contains("TFPATH"))
        .map(String::from)
        .collect()
}

#[test]
fn the_image_names_the_engine_where_the_other_would_fail_and_nothing_else_chooses() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::new();
    lab.upstream.publish_module("acme/net/any", "1.0.0", "");
    let registry = lab.registry();
    let base = lab.small_base(&registry);
    let choosing = base.replace(":v1", ":choosing");
    let settings = json!({"Env": ["TERRAGRUNT_TFPATH=/bin/terraform"]});
    lab.push_base(&choosing, &[("amd64", &BaseLayer::marked("amd64"))], &settings);
    lab.write("tfbake.toml", format!("[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'"));

    let short = &widget("1.0.0")[..];
    let with_host = &requiring(&[("registry.terraform.io/acme/widget", "1.0.0")])[..];
    let implied = "resource \"tls_private_key\" \"a\" {}";
    let module = &calling("acme/net/any")[..];
    let named = "terraform_binary = \"terraform\"";
    let own = "terraform_binary = \"/opt/1.5/terraform\"";
    let terraform = &["TERRAGRUNT_TFPATH=terraform", "TG_TF_PATH=terraform"][..];
    for (configuration, units, flags, expected) in [
        (short, ["", ""], "", terraform),
        (implied, ["", ""], "", terraform),
        (module, ["", ""], "", terraform),
        (short, [named, ""], "", terraform),
        (short, ["", ""], "--engine tofu", &["TERRAGRUNT_TFPATH=tofu", "TG_TF_PATH=tofu"]),
        (with_host, ["", ""], "", &[]),
        (short, [named, named], "", &[]),
        (short, [own, ""], "", &[]),
        (short, ["", ""], "--engine terraform,tofu", &[]),
        (short, ["", ""], "--base scratch", &[]),
        (short, ["", ""], "--env TG_TF_PATH=mine", &["TERRAGRUNT_TFPATH=mine", "TG_TF_PATH=mine"]),
        (
            short,
            ["", ""],
            &format!("--base {choosing}"),
            &["TERRAGRUNT_TFPATH=/bin/terraform", "TG_TF_PATH=/bin/terraform"],
        ),
        (short, ["", ""], &format!("--base {choosing} --env TG_TF_PATH=terraform"), terraform),
    ] {
        for (index, unit) in units.iter().enumerate() {
            lab.write(&format!("live/{index}/terragrunt.hcl"), unit);
            lab.write(&format!("live/{index}/main.tf"), configuration);
        }
        lab.tfbake(&format!("build {flags}")).ok();
        assert_eq!(engine_variables(&lab), expected, "{configuration} {units:?} {flags}");
    }
}

#[test]
fn check_follows_terragrunts_choice_among_the_programs_of_the_image() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::new();
    let registry = lab.registry();
    let base = format!("{}/tools/base:v1", registry.host);
    lab.write("tfbake.toml", format!("[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'"));
    lab.write("unit/main.tf", widget("1.0.0"));
    let all = &["terraform", "tofu", "terragrunt"][..];
    let tofu_only = &["tofu", "terragrunt"][..];
    for (programs, unit, flags, gap) in [
        (all, "", "", None),
        (all, "", "--env TG_TF_PATH=", Some("Terragrunt chooses it by default")),
        (all, "", "--env TERRAGRUNT_TFPATH=/usr/bin/tofu", Some("TG_TF_PATH names it")),
        (all, "terraform_binary = \"tofu\"", "", Some("unit/terragrunt.hcl:1")),
        (all, "terraform_binary = \"tofu\"", "--env TG_TF_PATH=terraform", None),
        (all, "terraform_binary = \"/usr/bin/terraform\"", "", None),
        (
            all,
            "terraform_binary = \"terraform-1.5\"",
            "",
            Some("tool not in runner: terraform-1.5"),
        ),
        (all, "", "--env TG_TF_PATH=/bin/terraform", Some("tool not in runner: /bin/terraform")),
        (&["terraform", "terragrunt"], "", "--env TG_TF_PATH=", None),
        (tofu_only, "", "", Some("tool not in runner: terraform")),
        (tofu_only, "", "--env TG_TF_PATH=", Some("tool not in runner: terraform")),
        (&["terraform"], "", "", Some("tool not in runner: terragrunt")),
        (&[], "", "", None),
    ] {
        let paths = Vec::from_iter(programs.iter().map(|name| format!("usr/bin/{name}")));
        let files = Vec::from_iter(paths.iter().map(|path| (path.as_str(), Vec::new())));
        lab.push_base(&base, &[("amd64", &BaseLayer::of(&files, &[]))], &json!({}));
        lab.write("unit/terragrunt.hcl", unit);
        lab.tfbake(&format!("build --no-check {flags}")).ok();
        let said = lab.tfbake("check --against runner.tar").exits(i32::from(gap.is_some()));
        assert_eq!(said.stderr.contains("not checked"), programs.is_empty(), "{said}");
        said.prints(gap.unwrap_or("has what"));
    }
}

#[test]
fn check_knows_which_variables_an_older_terragrunt_reads() {
    needs!("terraform", "tofu", TERRAGRUNTS[0], TERRAGRUNTS[1]);
    let lab = Lab::with_widget();
    lab.write("unit/terragrunt.hcl", "");
    lab.tfbake("mirror").ok();
    for (terragrunt, binary, variable, engine, status) in [
        (TERRAGRUNTS[0], "tofu", "TERRAGRUNT_TFPATH", "terraform", 0),
        (TERRAGRUNTS[0], "tofu", "TG_TF_PATH", "terraform", 1),
        (TERRAGRUNTS[1], "tofu", "TG_TF_PATH", "terraform", 0),
        (TERRAGRUNTS[0], "terraform", "TERRAGRUNT_TFPATH", "tofu", 0),
        (TERRAGRUNTS[1], "terraform", "TERRAGRUNT_TFPATH", "tofu", 1),
    ] {
        let version = terragrunt.trim_start_matches("terragrunt-");
        let tools = format!("terragrunt = '{version}'\nterraform = '1.9.8'\ntofu = '1.9.1'");
        lab.write("tfbake.toml", format!("[image.tools]\n{tools}"));
        lab.write("unit/terragrunt.hcl", format!("terraform_binary = \"{binary}\""));
        lab.tfbake("check").env(variable, engine).exits(status);
        lab.remove("unit/.terraform unit/.terraform.lock.hcl");
        lab.offline(terragrunt, "init").within("unit").env(variable, engine).exits(status);
    }
}

#[test]
fn exec_has_terragrunt_run_the_engine_that_the_mirror_was_made_for() {
    needs!("terraform", "tofu", TERRAGRUNTS[0], TERRAGRUNTS[2]);
    let lab = Lab::with_widget();
    lab.write("unit/terragrunt.hcl", "");
    lab.tfbake("mirror").ok();
    let exec = |command: &str| {
        lab.tfbake(&format!("exec --mirror ../provider-mirror -- {command}")).within("unit")
    };
    for terragrunt in [TERRAGRUNTS[0], TERRAGRUNTS[2]] {
        exec(&format!("{terragrunt} init")).ok().tells("Terraform has been");
    }
    // The job's choice and the unit's come first.
    lab.write_script("../bin/terragrunt", "echo \"<$TG_TF_PATH $TERRAGRUNT_TFPATH>\"");
    exec("terragrunt").env("TG_TF_PATH", "tofu").ok().prints("<tofu tofu>");
    lab.write("unit/terragrunt.hcl", "terraform_binary = \"/opt/terraform1.5\"");
    exec("terragrunt").ok().prints("< >");
}
