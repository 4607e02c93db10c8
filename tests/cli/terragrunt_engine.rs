//! Which engine Terragrunt runs in the image.

use serde_json::{Value, json};

use crate::support::images::{BaseLayer, REGISTRY};
use crate::support::job::{calling, widget};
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
        (short, ["", ""], "--env TG_TF_PATH=mine", &["TG_TF_PATH=mine"]),
        (short, ["", ""], &format!("--base {choosing}"), &["TERRAGRUNT_TFPATH=/bin/terraform"]),
    ] {
        for (index, unit) in units.iter().enumerate() {
            lab.write(&format!("live/{index}/terragrunt.hcl"), unit);
            lab.write(&format!("live/{index}/main.tf"), configuration);
        }
        lab.tfbake(&format!("build {flags}")).ok();
        assert_eq!(engine_variables(&lab), expected, "{configuration} {units:?} {flags}");
    }
}
