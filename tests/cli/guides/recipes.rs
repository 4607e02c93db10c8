//! The CI recipes in `docs/recipes`. No runner of GitLab is at hand, so a shell runs its jobs' scripts.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use super::manual::page;
use crate::support::images::{BaseLayer, Loaded, REGISTRY, docker_turn};
use crate::support::tools::{self, DOCKER, RANDOM_PROVIDER};
use crate::support::{Lab, Run, requiring};

const SYSTEMS: [&str; 3] = ["github", "gitea", "gitlab"];

pub fn text(system: &str) -> String {
    fs::read_to_string(tools::project().join(format!("docs/recipes/{system}.yml"))).unwrap()
}

fn recipe() -> Value {
    serde_yaml_ng::from_str(&text("gitlab")).unwrap()
}

fn script(job: &str) -> String {
    let recipe = recipe();
    let steps = recipe[job]["script"].as_array().unwrap();
    Vec::from_iter(steps.iter().map(|step| step.as_str().unwrap())).join("\n")
}

#[test]
fn the_manual_names_each_secret_and_variable_of_a_recipe() {
    let manual = page("guides/ci.md");
    let setting = Regex::new(r"(?:secrets\.|vars\.)(\w+)|\$(\w+_(?:TOKEN|PASSWORD))").unwrap();
    for system in SYSTEMS {
        let text = text(system);
        let names =
            Vec::from_iter(setting.captures_iter(&text).map(|found| found.extract::<1>().1[0]));
        assert!(names.contains(&"GIT_TOKEN"), "{system}");
        for name in names {
            assert!(manual.contains(&format!("`{name}`")), "{name} of {system}");
        }
    }
}

fn log_in() -> String {
    recipe()["default"]["before_script"][0].as_str().unwrap().to_owned()
}

impl Run {
    fn with_gitlabs_variables(self) -> Self {
        self.env("CI_SERVER_PROTOCOL", "https")
            .env("CI_SERVER_HOST", "git.example")
            .env("CI_SERVER_URL", "https://git.example")
            .env("CI_PROJECT_URL", "https://git.example/live")
            .env("GIT_TOKEN", "s3cret")
    }
}

/// A repository on a stand-in for GitLab, which takes any push option.
fn on_a_server(lab: &Lab) -> impl Fn(&str) -> Run {
    let set_up = "git init -q --bare ../live.git; git -C ../live.git config receive.advertisePushOptions true
        git init -qb main; git add .; git commit -qm first; git push -q ../live.git main";
    lab.sh(set_up).ok();
    let server = lab.path("..").canonicalize().unwrap();
    lab.run(
        "git",
        &format!(
            "config --global url.{}/.insteadOf https://ci:s3cret@git.example/",
            server.display()
        ),
    )
    .ok();
    |job| lab.sh(&format!("{}{}", log_in(), script(job))).with_gitlabs_variables()
}

fn lock_on_the_server(lab: &Lab, branch: &str) -> String {
    lab.run("git", &format!("-C ../live.git show {branch}:tfbake.lock")).ok().stdout
}

#[test]
fn gitlab_logs_git_in_to_its_own_server_alone() {
    let lab = Lab::new();
    lab.sh(&log_in()).with_gitlabs_variables().ok();
    lab.run("git", "ls-remote --get-url git@git.example:org/net")
        .ok()
        .prints("https://git.example/org/net");
    let ask = |url| {
        let script = format!("echo url={url} | GIT_TERMINAL_PROMPT=0 git credential fill");
        lab.sh(&script).env("GIT_TOKEN", "s3 'cret")
    };
    ask("https://git.example/org/net").ok().prints("password=s3 'cret");
    ask("https://other.example/org/net").exits(128);
}

#[test]
fn a_merge_request_fails_until_the_bots_job_has_locked_its_provider() {
    let lab = Lab::with_widget();
    lab.tfbake("lock").ok();
    let job = on_a_server(&lab);
    job("check").ok();
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.sh("git commit -qam bot; git push -q ../live.git HEAD:renovate/widget").ok();
    job("check").exits(1).prints("provider not in mirror");
    for _ in 0..2 {
        job("lock").env("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "renovate/widget").ok();
    }
    assert!(lock_on_the_server(&lab, "renovate/widget").contains("2.0.0"));
    job("check").ok();
}

#[test]
fn the_scheduled_upgrade_pushes_its_difference_to_one_branch() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", "[image]\nbase = 'scratch'");
    lab.sh("tfbake lock; tfbake lock-units").ok();
    let job = on_a_server(&lab);
    job("upgrade").ok();
    lab.run("git", "ls-remote ../live.git").ok().never_says("upgrade");
    for version in ["1.3.0", "1.4.0"] {
        lab.run("git", "checkout -q --detach main").ok();
        lab.upstream.publish_stand_in("acme/widget", version);
        job("upgrade").ok();
        assert!(lock_on_the_server(&lab, "tfbake-upgrade").contains(version));
        assert!(lab.read("unit/.terraform.lock.hcl").contains(version));
        lab.run("git", "log -1").ok().prints(version);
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
    // As in the official images of terraform and tofu.
    let base = format!("{}/hashicorp/terraform:1", registry.host);
    let settings = json!({"Env": ["PATH=/bin:/usr/local/bin"], "Entrypoint": ["/bin/terraform"]});
    lab.push_base(&base, &[("amd64", BaseLayer::with_engines())], &settings);
    lab.write("tfbake.toml", format!("paths = ['live']\n[image]\nbase = '{base}'"));
    lab.tfbake("lock").ok();

    let repository = format!("{}/contour/offline", registry.host);
    let current = format!("{repository}:current");
    let release =
        lab.sh(&script("release")).env("REPOSITORY", &repository).env("CI_COMMIT_SHA", "abc");
    let said = release.ok().says("Proved");
    let digest = lab.digest_of(&format!("{repository}:abc")).unwrap();
    said.prints(&format!("RUNNER_IMAGE={repository}@{digest}"));
    assert_eq!(lab.digest_of(&current), Some(digest));

    lab.tfbake(&format!("copy docker://{current} runner.tar")).ok();
    let _loaded = Loaded(&lab, &current);
    lab.run("docker", "load --input runner.tar").ok();
    let inside = |flags: &str| {
        let run = format!(
            "tar -c live tfbake.toml | docker run -i --rm --network none -w /tmp {flags} {current} sh -ec \"$0\""
        );
        lab.sh(&run).arg(format!("tar -x\n{}", script("inside")))
    };
    // GitLab replaces the entrypoint of a job's image only where it is told to.
    inside("").exits(1).says("no command named \"sh\"");
    let entrypoint = recipe()["inside"]["image"]["entrypoint"][0].as_str().unwrap().to_owned();
    inside(&format!("--entrypoint={entrypoint}")).ok();
    lab.write("live/db/main.tf", requiring(&[("hashicorp/random", "~> 4.0")]));
    inside(&format!("--entrypoint={entrypoint}")).exits(1).prints("provider not in mirror");
}
