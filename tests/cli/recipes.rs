//! The tfbake commands of the CI recipes in `docs/recipes`, run as written.

use std::fs;

use serde_json::Value;

use crate::docker::Loaded;
use crate::support::images::{REGISTRY, docker_turn};
use crate::support::tools::{self, DOCKER, RANDOM_PROVIDER};
use crate::support::{Lab, TFBAKE, requiring};

const SYSTEMS: [&str; 3] = ["github", "gitea", "gitlab"];

/// The job's steps that call tfbake.
fn script(system: &str, job: &str) -> String {
    let path = tools::project().join(format!("docs/recipes/{system}.yml"));
    let recipe: Value = serde_yaml_ng::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    let steps =
        recipe["jobs"][job]["steps"].as_array().or(recipe[job]["script"].as_array()).unwrap();
    let commands = steps.iter().filter_map(|step| step.as_str().or(step["run"].as_str()));
    let ours = Vec::from_iter(
        commands.filter(|text| text.starts_with("tfbake ") || text.contains(" tfbake ")),
    );
    assert!(!ours.is_empty(), "{system} {job}");
    ours.join("\n")
}

#[test]
fn a_pull_request_fails_until_the_lock_has_its_provider() {
    for system in SYSTEMS {
        let lab = Lab::with_widget();
        lab.tfbake("mirror").ok();
        lab.sh(&script(system, "check")).ok();
        lab.require(&[("acme/widget", "2.0.0")]);
        lab.sh(&script(system, "check")).exits(1).prints("provider not in mirror");
    }
}

#[test]
fn the_scheduled_upgrade_shows_its_difference() {
    for system in SYSTEMS {
        let lab = Lab::with_widget();
        lab.write("tfbake.toml", "[image]\nbase = 'scratch'");
        lab.tfbake("mirror").ok();
        let upgrade =
            || lab.sh(&script(system, "upgrade")).env("REPOSITORY", "registry.example/runner").ok();
        upgrade();
        lab.upstream.publish_stand_in("acme/widget", "1.3.0");
        upgrade();
        assert!(lab.read("upgrade.txt").contains("1.3.0"));
    }
}

#[test]
fn a_release_is_proved_and_pushed_and_then_notices_inside_that_it_is_stale() {
    needs!(DOCKER, REGISTRY, RANDOM_PROVIDER, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = Lab::new();
    lab.publish_real_random();
    lab.write("live/db/main.tf", requiring(&[("hashicorp/random", "~> 3.6")]));
    let registry = lab.registry();
    // The binary under test is not the static one, so its libraries go along.
    let linked = lab.run("ldd", TFBAKE).ok().stdout;
    let libraries = linked
        .split_whitespace()
        .filter(|word| word.starts_with('/') && !word.contains("ld-linux"));
    let add = Vec::from_iter(libraries.map(|path| format!("{path}:/lib/")));
    let base = lab.base_with_engines(&registry);
    lab.write("tfbake.toml", format!("paths = ['live']\n[image]\nbase = '{base}'\nadd = {add:?}"));
    lab.tfbake("mirror --upgrade-base").ok();

    let repository = format!("{}/contour/offline", registry.host);
    let current = format!("{repository}:current");
    for system in SYSTEMS {
        let variables = [
            ("PUSH", "true"),
            ("REPOSITORY", &repository),
            ("GITHUB_SHA", system),
            ("CI_COMMIT_SHA", system),
            ("GITHUB_STEP_SUMMARY", "summary"),
        ];
        let release = variables
            .iter()
            .fold(lab.sh(&script(system, "release")), |run, (name, value)| run.env(name, value));
        let said = release.ok().says("Proved");
        let digest = lab.digest_of(&format!("{repository}:{system}")).unwrap();
        said.prints(&format!("RUNNER_IMAGE={repository}@{digest}"));
        assert_eq!(lab.digest_of(&current), Some(digest));
    }

    lab.tfbake(&format!("copy docker://{current} runner.tar")).ok();
    let _loaded = Loaded(&lab, &current);
    lab.run("docker", "load --input runner.tar").ok();
    let inside = |system| {
        let run = format!(
            "tar -c live tfbake.toml | docker run -i --rm --network none -w /tmp {current} sh -ec \"$0\""
        );
        lab.sh(&run).arg(format!("tar -x\n{}", script(system, "inside")))
    };
    inside("github").ok();
    lab.write("live/db/main.tf", requiring(&[("hashicorp/random", "~> 4.0")]));
    for system in SYSTEMS {
        inside(system).exits(1).prints("provider not in mirror");
    }
}
