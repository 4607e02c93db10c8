//! The tfbake commands of the CI recipes in `docs/recipes`, run as written.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::images::{BaseLayer, Loaded, REGISTRY, docker_turn};
use crate::support::job::calling;
use crate::support::tools::{self, DOCKER, RANDOM_PROVIDER};
use crate::support::{Lab, requiring};

const SYSTEMS: [&str; 3] = ["github", "gitea", "gitlab"];

fn text(system: &str) -> String {
    fs::read_to_string(tools::project().join(format!("docs/recipes/{system}.yml"))).unwrap()
}

pub fn recipe(system: &str) -> Value {
    serde_yaml_ng::from_str(&text(system)).unwrap()
}

/// The job's steps that call tfbake.
fn script(system: &str, job: &str) -> String {
    let recipe = recipe(system);
    let steps =
        recipe["jobs"][job]["steps"].as_array().or(recipe[job]["script"].as_array()).unwrap();
    let commands = steps.iter().filter_map(|step| step.as_str().or(step["run"].as_str()));
    let ours = Vec::from_iter(
        commands.filter(|text| text.starts_with("tfbake ") || text.contains(" tfbake ")),
    );
    assert!(!ours.is_empty(), "{system} {job}");
    ours.join("\n")
}

/// GitHub and Gitea replace the entrypoint of a job's image. GitLab does so only where it is told to.
fn entrypoint_flag(system: &str) -> String {
    if system != "gitlab" {
        return "--entrypoint=".to_owned();
    }
    match recipe(system)["inside"]["image"]["entrypoint"][0].as_str() {
        Some(program) => format!("--entrypoint={program}"),
        None => String::new(),
    }
}

#[test]
fn the_manual_names_each_secret_and_variable_of_a_recipe() {
    let manual = fs::read_to_string(tools::project().join("docs/ci.md")).unwrap();
    let setting = Regex::new(r"(?:secrets\.|vars\.)(\w+)|\$(\w+_(?:TOKEN|PASSWORD))").unwrap();
    for system in SYSTEMS {
        let text = text(system);
        let names =
            Vec::from_iter(setting.captures_iter(&text).map(|found| found.extract::<1>().1[0]));
        assert!(names.contains(&"PUSH_TOKEN"), "{system}");
        for name in names {
            assert!(manual.contains(&format!("`{name}`")), "{name} of {system}");
        }
    }
}

#[test]
fn each_job_logs_in_before_it_pulls_tfbake() {
    let lab = Lab::new();
    let docker = "case \"$*\" in
        'login --username ci --password-stdin registry.example') test \"$(cat)\" = 's3 cret' && touch logged-in ;;
        run*) rm logged-in && echo pulled ;;
        *) exit 1 ;;
    esac";
    lab.write_script("../bin/docker", docker);
    for program in ["sudo", "install"] {
        lab.write_script(&format!("../bin/{program}"), "cat");
    }
    for system in ["github", "gitea"] {
        let recipe = recipe(system);
        for job in ["check", "release", "upgrade"] {
            let install = &recipe["jobs"][job]["steps"][1];
            assert_eq!(install["env"]["PULL_PASSWORD"], "${{ secrets.PULL_PASSWORD }}");
            lab.sh(install["run"].as_str().unwrap())
                .env("TFBAKE_IMAGE", recipe["env"]["TFBAKE_IMAGE"].as_str().unwrap())
                .env("PULL_USERNAME", "ci")
                .env("PULL_PASSWORD", "s3 cret")
                .ok()
                .prints("pulled");
        }
        assert!(recipe["jobs"]["inside"]["container"]["credentials"]["password"].is_string());
    }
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
        lab.upstream.publish_module("acme/net/any", "2.0.0", "");
        lab.write("network/main.tf", calling("acme/net/any"));
        lab.tfbake("mirror").ok();
        let upgrade =
            || lab.sh(&script(system, "upgrade")).env("REPOSITORY", "registry.example/runner").ok();
        upgrade();
        assert!(!lab.exists("unit/.terraform.lock.hcl"));
        lab.tfbake("lock-units").ok();
        lab.upstream.publish_stand_in("acme/widget", "1.3.0");
        lab.upstream.publish_module("acme/net/any", "2.1.0", "");
        upgrade().prints("1.3.0").prints("2.0.0").prints("2.1.0");
        assert!(lab.read("upgrade.txt").contains("2.1.0"));
        assert!(lab.read("unit/.terraform.lock.hcl").contains("1.3.0"));
    }
}

#[test]
fn a_release_is_proved_and_pushed_and_then_notices_inside_that_it_is_stale() {
    needs!(DOCKER, REGISTRY, RANDOM_PROVIDER, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = Lab::new();
    lab.publish_real_random();
    lab.write("live/db/main.tf", requiring(&[("hashicorp/random", "~> 3.6")]));
    lab.upstream.publish_module("acme/net/any", "1.0.0", "");
    lab.write("live/net/main.tf", calling("acme/net/any"));
    let registry = lab.registry();
    // As in the official images of terraform and tofu.
    let base = format!("{}/hashicorp/terraform:1", registry.host);
    let settings = json!({"Env": ["PATH=/bin:/usr/local/bin"], "Entrypoint": ["/bin/terraform"]});
    lab.push_base(&base, &[("amd64", BaseLayer::with_engines())], &settings);
    lab.write("tfbake.toml", format!("paths = ['live']\n[image]\nbase = '{base}'"));
    lab.tfbake("mirror").ok();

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
        lab.remove("../cache provider-mirror");
        lab.take_requests();
        let said = release.ok().says("Proved").says("every module installs");
        assert_eq!(
            lab.take_requests().is_empty(),
            system != SYSTEMS[0],
            "only the first downloads"
        );
        let digest = lab.digest_of(&format!("{repository}:{system}")).unwrap();
        said.prints(&format!("RUNNER_IMAGE={repository}@{digest}"));
        assert_eq!(lab.digest_of(&current), Some(digest));
    }

    lab.tfbake(&format!("copy docker://{current} runner.tar")).ok();
    let _loaded = Loaded(&lab, &current);
    lab.run("docker", "load --input runner.tar").ok();
    let inside = |system, flags: &str| {
        let run = format!(
            "tar -c live tfbake.toml | docker run -i --rm --network none -w /tmp {flags} {current} sh -ec \"$0\""
        );
        lab.sh(&run).arg(format!("tar -x\n{}", script(system, "inside")))
    };
    inside("gitlab", "").exits(1).says("no command named \"sh\"");
    for system in SYSTEMS {
        inside(system, &entrypoint_flag(system)).ok();
    }
    lab.write("live/db/main.tf", requiring(&[("hashicorp/random", "~> 4.0")]));
    for system in SYSTEMS {
        inside(system, &entrypoint_flag(system)).exits(1).prints("provider not in mirror");
    }
}
