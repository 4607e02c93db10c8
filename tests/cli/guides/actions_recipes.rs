//! A team's week with the recipes for GitHub and Gitea, each job run by `act`.

use serde_json::json;

use super::recipes::text;
use crate::support::actions::{Actions, REPOSITORY, import_tfbake_image};
use crate::support::gitea::{Gitea, USER, publish, trusting};
use crate::support::images::{BaseLayer, Loaded, docker_turn};
use crate::support::job::calling;
use crate::support::library::saying;
use crate::support::tools::{DOCKER, RANDOM_PROVIDER};
use crate::support::{Lab, requiring};

#[test]
fn the_github_recipe_runs() {
    a_week_with("github");
}

#[test]
fn the_gitea_recipe_runs() {
    a_week_with("gitea");
}

fn a_week_with(system: &str) {
    needs!(
        DOCKER,
        "act",
        "gitea",
        RANDOM_PROVIDER,
        "skopeo",
        "terraform",
        "terragrunt",
        "busybox",
        "curl"
    );
    let _turn = docker_turn();
    let lab = Lab::new();
    let gitea = Gitea::start(&lab);
    let workflow = text(system).replace("contour", USER).replace("registry.example", &gitea.host);
    let actions = Actions { lab: &lab, gitea: &gitea, workflow };
    let image = format!("{}/tools/tfbake:{}", gitea.host, env!("CARGO_PKG_VERSION"));
    let _loaded = Loaded(&lab, &image);
    import_tfbake_image(&lab, &image);
    set_up_repository(&actions);

    a_bot_gets_its_lock(&actions);
    let released = release(&actions);
    if system == "gitea" {
        let older = actions.developer("git rev-parse main~");
        actions.on_commit("push", "main", &older).ok().prints("To roll back");
        assert_ne!(lab.digest_of(&actions.runner(&older)), Some(released.clone()));
        assert_eq!(lab.digest_of(&actions.runner("current")), Some(released));
    }
    the_runner_notices_that_it_is_stale(&actions);
    upgrades_share_one_pull_request(&actions);
}

/// It has a provider, a registry's module, and a private git module with an ssh source.
fn set_up_repository(actions: &Actions) {
    let Actions { lab, gitea, .. } = actions;
    lab.publish_real_random();
    lab.upstream.publish_module("acme/net/any", "1.0.0", "");
    lab.write("../library/main.tf", saying("private"));
    let library = gitea.repository_url(&gitea.token, "library");
    publish(lab, "../library", &library);

    gitea.log_in_to_registry(lab, &gitea.token);
    let base = format!("{}/{USER}/base:v1", gitea.host);
    lab.push_base(
        &base,
        &[("amd64", &BaseLayer::with_engines_and_git())],
        &json!({"Env": ["PATH=/bin"]}),
    );
    lab.write("tfbake.toml", format!("[image]\nbase = '{base}'"));
    let source = format!("git@localhost:{USER}/library.git");
    lab.write("db/main.tf", requiring(&[("hashicorp/random", "3.7.2")]));
    lab.write("private/main.tf", calling(&format!("git::{source}?ref=v1")));
    lab.write("net/main.tf", calling("acme/net/any"));
    let server = library.strip_suffix(&format!("{USER}/library.git")).unwrap();
    lab.run("git", &format!("config --global url.{server}.insteadOf ssh://git@localhost/")).ok();
    trusting(lab, lab.tfbake("lock")).ok();
    publish(lab, ".", &gitea.repository_url(&gitea.token, REPOSITORY));
}

fn a_bot_gets_its_lock(actions: &Actions) {
    let lab = actions.lab;
    lab.upstream.publish_module("acme/dns/any", "1.0.0", "");
    lab.write("dns/main.tf", calling("acme/dns/any"));
    let branch = "renovate/$(false)";
    actions.developer(&format!(
        "git add .; git commit -qm dns; git push -q origin 'HEAD:refs/heads/{branch}'"
    ));
    let tip = || actions.commit_of(&format!("'refs/heads/{branch}'"));
    let before = tip();
    let first = actions.on_commit("pull_request", branch, &before).exits(1);
    first.prints("::error file=dns/main.tf,line=2,").never_says(&actions.gitea.token);

    let locked = tip();
    assert_ne!(locked, before);
    actions.on_commit("pull_request", branch, &locked).ok().prints("has what 4 units need");
    assert_eq!(tip(), locked);
    // As one squashed commit.
    actions.developer(&format!(
        "git fetch -q origin '{branch}'; git checkout FETCH_HEAD tfbake.lock
        git commit -q --amend -m dns; git push -q origin main"
    ));
}

fn release(actions: &Actions) -> String {
    let said = actions.on("push", "main").ok().prints("Proved").never_says("does not");
    let commit = actions.commit_of("refs/heads/main");
    let digest = actions.lab.digest_of(&actions.runner(&commit)).unwrap();
    said.prints(&format!("/offline@{digest}")).prints("RUNNER_IMAGE=");
    assert_eq!(actions.lab.digest_of(&actions.runner("current")), Some(digest.clone()));
    digest
}

fn the_runner_notices_that_it_is_stale(actions: &Actions) {
    let (lab, runner) = (actions.lab, actions.runner("current"));
    lab.tfbake(&format!("copy docker://{runner} ../runner.tar")).ok();
    let _loaded = Loaded(lab, &runner);
    lab.run("docker", "load --input ../runner.tar").ok();
    actions.on("workflow_dispatch", "main").ok().prints("has what 4 units need");
    lab.replace("db/main.tf", "3.7.2", "3.5.1");
    actions.on("workflow_dispatch", "main").exits(1).prints("provider not in mirror");
}

fn upgrades_share_one_pull_request(actions: &Actions) {
    for version in ["1.1.0", "1.2.0"] {
        actions.lab.upstream.publish_module("acme/net/any", version, "");
        actions.on("schedule", "main").ok().prints(&format!("1.0.0 -> {version}"));
        let open = actions.open_pull_requests();
        assert_eq!(open.len(), 1, "{open:#?}");
        let head = open[0]["head"]["sha"].as_str().unwrap();
        let message =
            actions.developer(&format!("git fetch -q origin {head}; git log -1 FETCH_HEAD"));
        assert!(message.contains(version), "{message}");
    }
}
