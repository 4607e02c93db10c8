//! Follows the steps of `docs/guides/migration.md`, from a runner that Docker has built.

use super::manual::{blocks, page};
use crate::support::images::{Loaded, REGISTRY, docker_turn};
use crate::support::tools::{DOCKER, RANDOM_PROVIDER};
use crate::support::{Lab, requiring};

#[test]
fn the_steps_release_a_runner_with_the_old_versions_files_and_variables() {
    needs!(DOCKER, REGISTRY, RANDOM_PROVIDER, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = Lab::new();
    lab.publish_real_random();
    let registry = lab.registry();
    let base = lab.base_with_engines(&registry);
    let old = format!("{}/contour/offline:v9.11", registry.host);
    let needs = requiring(&[("hashicorp/random", "~> 3.6")]);
    lab.write("live/web/main.tf", &needs);
    lab.write("live/web/terragrunt.hcl", "");

    let kept = |name: &str, text: &str| lab.write(&format!("docker/offline-runner/{name}"), text);
    kept("versions.tf", &needs);
    kept("site.pem", "a certificate");
    kept(
        ".terraformrc",
        "provider_installation {\n  filesystem_mirror {\n    path = \"/opt/terraform/provider-mirror\"\n  }\n}\n",
    );
    kept(
        "Dockerfile",
        &format!(
            "FROM {base}\nCOPY provider-mirror /opt/terraform/provider-mirror\n\
             COPY .terraformrc /root/.terraformrc\nCOPY site.pem /etc/ssl/site.pem\n\
             ENV TF_CLI_CONFIG_FILE=/root/.terraformrc SITE=east\n"
        ),
    );
    let _loaded = [Loaded(&lab, &old), Loaded(&lab, &base)];
    lab.sh(&format!(
        "tfbake copy docker://{base} ../base.tar; docker load --input ../base.tar
        (cd docker/offline-runner; terraform providers mirror provider-mirror; docker build --tag {old} .)
        docker save --output ../old.tar {old}; tfbake copy ../old.tar docker://{old}"
    ))
    .ok();
    lab.upstream.publish_stand_in("hashicorp/random", "3.8.0");

    let guide = page("guides/migration.md").replace("registry.example", &registry.host);
    let mut difference = String::new();
    for (language, text) in blocks(&guide) {
        if language == "toml" {
            lab.write("tfbake.toml", lab.read("tfbake.toml") + &text);
            continue;
        }
        for command in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let is_diff = command.starts_with("tfbake diff");
            let said = lab.sh(command).exits(if is_diff { 1 } else { 0 });
            if is_diff {
                difference = said.stdout;
            }
        }
    }
    assert_eq!(lab.mirrored(), ["random_3.7.2_linux_amd64"]);
    assert!(!difference.is_empty() && !difference.contains("removed"), "{difference}");
    assert!(lab.digest_of(&format!("{}/contour/offline:v10", registry.host)).is_some());
}
