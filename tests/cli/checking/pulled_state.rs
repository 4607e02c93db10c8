//! `check --state`: providers that only a remote state needs.

use serde_json::json;

use crate::support::Lab;

const SECRET: &str = "hunter2-in-the-state";

fn state(providers: &[&str]) -> String {
    let resources = providers.iter().enumerate().map(|(index, address)| {
        json!({
            "mode": "managed", "type": "some_thing", "name": format!("{SECRET}-{index}"),
            "provider": format!("provider[\"{address}\"]"),
            "instances": [{"schema_version": 0, "attributes": {"id": SECRET}}],
        })
    });
    let resources = Vec::from_iter(resources);
    json!({"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": SECRET, "resources": resources}).to_string()
}

#[test]
fn a_provider_of_the_state_alone_is_a_gap_until_it_is_listed() {
    needs!("terraform", "tofu");
    for engine in ["terraform", "tofu"] {
        let lab = Lab::with_widget();
        lab.write("tfbake.toml", format!("engines = ['{engine}']\n"));
        lab.tfbake("mirror").ok();
        let providers = [
            "registry.terraform.io/acme/widget",
            "registry.terraform.io/hashicorp/tls",
            "terraform.io/builtin/terraform",
        ];
        lab.write(
            "../pulled.json",
            format!("\u{feff}{}\n{}", state(&providers[..1]), state(&providers)),
        );
        let check = || lab.sh("cat ../pulled.json | tfbake check --against tfbake.lock --state -");
        let init = || {
            lab.remove("../job");
            lab.write("../job/main.tf", lab.read("unit/main.tf"));
            lab.write("../job/terraform.tfstate", state(&providers));
            lab.offline(engine, "init").within("../job")
        };
        let said = check().exits(1).prints("provider not in mirror: hashicorp/tls");
        said.prints("source = \"hashicorp/tls\"").prints("1 problem").never_says(SECRET);
        init().exits(1);

        lab.write(
            "tfbake.toml",
            lab.read("tfbake.toml") + "[[provider]]\nsource = 'hashicorp/tls'",
        );
        lab.tfbake("mirror").ok();
        check().ok().never_says("Only the state");
        init().ok();

        lab.replace("tfbake.toml", "[[provider]]\nsource = 'hashicorp/tls'", "");
        check().ok().prints("Only the state needs").prints("hashicorp/tls");

        let host = if engine == "tofu" { "registry.opentofu.org" } else { "registry.terraform.io" };
        let pin = format!("provider \"{host}/hashicorp/tls\" {{\n  version = \"4.0.6\"\n}}\n");
        lab.write("unit/.terraform.lock.hcl", &pin);
        check().exits(1).prints("version = \"4.0.6\"");
        let job = init();
        lab.write("../job/.terraform.lock.hcl", &pin);
        job.exits(1);
        lab.assert_stored_nowhere(SECRET, &[".", "../cache", "../home"]);
    }
}

#[test]
fn a_file_that_is_no_state_is_refused_without_a_word_of_it() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let check = || lab.tfbake("check --against tfbake.lock --state pulled");
    for text in [SECRET.to_owned(), json!({"version": SECRET}).to_string(), state(&[SECRET, "a b"])]
    {
        lab.write("pulled", text);
        check().exits(2).says("cannot use the state pulled").never_says(SECRET);
    }
    lab.write("pulled", "");
    check().ok().says("names no provider");
}
