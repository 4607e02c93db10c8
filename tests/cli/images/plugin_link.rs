//! The providers are found without the image's CLI config, by an implied plugin folder.

use serde_json::json;

use crate::images::docker::with_random;
use crate::support::Lab;
use crate::support::altering::file;
use crate::support::images::{BaseLayer, Loaded, REGISTRY, docker_turn};
use crate::support::tools::{DOCKER, RANDOM_PROVIDER};

const BUILD: &str = "build --tag registry.example/a:v1";

fn data_folders(lab: &Lab) -> String {
    let config = lab.archive("runner.tar").config();
    let variables = config["config"]["Env"].as_array().unwrap();
    let value = variables.iter().find_map(|entry| entry.as_str()?.strip_prefix("XDG_DATA_DIRS="));
    value.unwrap().to_owned()
}

#[test]
fn both_engines_start_under_another_uid_and_with_a_platforms_own_config() {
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
    let tag = format!("{}/any-uid:v1", registry.host);
    lab.tfbake(&format!("build --base {base} --tag {tag} --engine terraform,opentofu")).ok();
    let _loaded = Loaded(&lab, &tag);
    lab.run("docker", "load --input runner.tar").ok();

    let script = r#"cd /tmp; echo 'resource "random_id" "a" {}' > main.tf
        echo 'credentials "app.example" { token = "t" }' > own.tfrc
        echo 'not read' > closed.tfrc; busybox chmod 0 closed.tfrc
        for engine in terraform tofu; do
          for config in "$TF_CLI_CONFIG_FILE" own.tfrc closed.tfrc; do
            rm -rf .terraform*; TF_CLI_CONFIG_FILE=$config $engine init -no-color
          done
        done"#;
    let run =
        format!("run --rm --pull never --network none --user 1001 --tmpfs /tmp:exec {tag} sh -ec");
    let said = lab.run("docker", &run).arg(script).ok();
    assert_eq!(said.stdout.matches("Installed hashicorp/random v3.7.2").count(), 6, "{said}");
}

#[test]
fn the_links_folder_comes_before_those_of_the_base_or_the_user_and_once() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = format!("{}/base:v1", registry.host);
    let settings = json!({"Env": ["XDG_DATA_DIRS=/srv:/opt"]});
    lab.push_base(&base, &[("amd64", &BaseLayer::marked("a"))], &settings);
    for (flags, folders) in [
        ("--base scratch".to_owned(), "/opt:/usr/local/share:/usr/share"),
        (format!("--base {base}"), "/opt:/srv"),
        (format!("--base {base} --env XDG_DATA_DIRS=/mine"), "/opt:/mine"),
    ] {
        lab.tfbake(&format!("{BUILD} {flags}")).ok();
        assert_eq!(data_folders(&lab), folders);
    }
}

#[test]
fn the_link_takes_the_place_of_nothing_that_is_known() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = format!("{}/base:v1", registry.host);
    let layer = BaseLayer::of(&[("opt/terraform/plugins/own", Vec::new())], &[]);
    lab.push_base(&base, &[("amd64", &layer)], &json!({}));
    lab.write("note", "");
    let elsewhere = "/usr/local/share/tfbake";
    for (flags, folder) in [
        ("--base scratch --mirror-path /srv/mirror".to_owned(), "/opt"),
        ("--base scratch --mirror-path /opt/terraform/plugins".to_owned(), "/opt"),
        ("--base scratch --mirror-path /opt/terraform/plugins/mirror".to_owned(), elsewhere),
        ("--base scratch --mirror-path /opt/terraform".to_owned(), elsewhere),
        ("--base scratch --add note:/opt/terraform/plugins/".to_owned(), elsewhere),
        (format!("--base {base} --add note:/etc/"), elsewhere),
    ] {
        lab.tfbake(&format!("{BUILD} {flags}")).ok();
        assert!(data_folders(&lab).starts_with(&format!("{folder}:")), "{flags}");
        let cache = format!("--env TF_PLUGIN_CACHE_DIR={folder}/terraform/plugins");
        lab.tfbake(&format!("{BUILD} {flags} {cache}"))
            .exits(1)
            .prints("plugin cache is the mirror");
    }
}

#[test]
fn verify_fails_where_a_later_layer_replaces_the_link() {
    let lab = Lab::with_widget();
    lab.tfbake(&format!("{BUILD} --base scratch")).ok();
    lab.alter(&[("opt/terraform/plugins", file(""))]);
    lab.tfbake("verify altered.tar").exits(1).prints("/opt/terraform/plugins");
}
