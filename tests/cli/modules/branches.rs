//! Modules are baked by default, and a branch only where the user has chosen that.

use crate::support::Lab;
use crate::support::job::{calling, sourcing};
use crate::support::library::{NET, calling_version, saying};

fn with_defaults() -> (Lab, String) {
    let lab = Lab::baking();
    lab.remove("tfbake.toml");
    let commit = lab.commit(NET, &[("main.tf", &saying("first"))], "v1");
    (lab, commit)
}

fn at(revision: &str) -> String {
    format!("git::https://{NET}?ref={revision}")
}

#[test]
fn what_does_not_move_is_baked_with_no_setting() {
    let (lab, commit) = with_defaults();
    let revisions = ["v1", "refs/tags/v1", "tags/v1", &commit, &commit[..8]];
    for (index, revision) in revisions.iter().enumerate() {
        lab.write(&format!("u{index}/main.tf"), calling(&at(revision)));
    }
    lab.upstream.publish_module_at("acme/net/any", "1.0.0", &at("main"));
    lab.write("registry/main.tf", calling_version("acme/net/any", "1.0.0"));
    lab.tfbake("mirror").ok().prints("6 modules").never_says("warning");
    lab.tfbake("check --locked --strict").ok();
}

#[test]
fn every_spelling_of_a_branch_stops_the_run_and_names_the_choices() {
    let (lab, commit) = with_defaults();
    let like_a_commit = &commit[..7];
    lab.in_repository(
        NET,
        &format!("git branch {like_a_commit}; git update-ref refs/pull/1/head @"),
    );
    let revisions =
        ["main", "HEAD", "refs/heads/main", "origin/main", "refs/pull/1/head", like_a_commit];
    for source in revisions.map(at).into_iter().chain([format!("git::https://{NET}")]) {
        lab.write("unit/main.tf", calling(&source));
        let said = lab.tfbake("mirror --allow-unresolved").exits(2).says("unit/main.tf:2");
        said.says("branch").says("modules = \"bake\"").says("reachable_hosts = [\"git.example\"]");
        assert!(!lab.exists("tfbake.lock"));
    }
    lab.write("unit/main.tf", calling(&at("v9")));
    lab.tfbake("mirror").exits(2).says("no branch, tag or commit").never_says("freeze");
}

#[test]
fn a_branch_that_the_lock_pins_has_been_chosen_and_another_has_not() {
    let (lab, _) = with_defaults();
    lab.write("unit/terragrunt.hcl", sourcing(&at("main"), ""));
    lab.tfbake("mirror --modules bake").ok();
    let moved = lab.commit(NET, &[("main.tf", &saying("second"))], "");
    lab.tfbake("mirror --upgrade").ok();
    assert!(lab.read("tfbake.lock").contains(&moved));

    lab.in_repository(NET, "git branch next");
    lab.write("other/main.tf", calling(&at("next")));
    lab.tfbake("mirror").exits(2).says("its ref next is a branch").never_says("ref main");
}

#[test]
fn skip_means_that_runners_fetch_their_modules_unless_the_launcher_is_in_the_way() {
    let (lab, _) = with_defaults();
    lab.write("unit/main.tf", calling(&at("main")));
    let build = "build --base scratch --tag registry.example/a:v1 --modules skip";
    lab.tfbake(build).ok().never_says("warning");
    for target in ["runner.tar", "provider-mirror", "tfbake.lock --locked"] {
        lab.tfbake(&format!("check --modules skip --strict --against {target}")).ok();
        lab.tfbake(&format!("check --against {target}")).exits(1).prints("modules = \"skip\"");
    }

    lab.tfbake("mirror --modules bake").ok();
    lab.write("unit/main.tf", calling(&at("v1")));
    let check = || lab.tfbake("check --modules skip --against provider-mirror");
    check().exits(1).prints("which has main").prints("`tfbake mirror --prune`");
    lab.tfbake("mirror --modules skip --prune").ok();
    check().ok();
}
