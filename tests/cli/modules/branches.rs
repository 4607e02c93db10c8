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
    lab.tfbake("mirror").exits(2).says("no branch, tag or commit").never_says("is a branch");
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

#[test]
fn a_plain_run_follows_a_branch_and_no_other_run_does() {
    let (lab, first) = with_defaults();
    lab.write("a/main.tf", calling(&at("main")));
    lab.write("b/main.tf", calling(&format!("git::https://{NET}")));
    lab.write("c/main.tf", calling(&at("v1")));
    lab.tfbake("mirror --modules bake").ok();
    lab.copy_in(lab.path("provider-mirror"), "../in-use");
    let second = lab.commit(NET, &[("main.tf", &saying("second"))], "v1");
    let pinned_at = |commit: &str| lab.read("tfbake.lock").matches(commit).count();
    for flags in ["--locked", "--offline", "--pin-from ../in-use"] {
        lab.tfbake(&format!("mirror {flags}")).ok();
        assert_eq!(pinned_at(&first), 3, "{flags}");
    }
    let note = format!("the module git.example/org/net main is a branch, baked at {first:.12}");
    lab.tfbake("check --locked --strict").ok().says(&note).never_says("net v1");

    lab.tfbake("mirror").ok().says(&format!("main has MOVED: {first:.12} -> {second:.12}"));
    assert_eq!([pinned_at(&first), pinned_at(&second)], [1, 2]);

    lab.remove("../git");
    let stays =
        format!("cannot follow the branch git.example/org/net main, so it stays at {second:.12}");
    lab.tfbake("mirror").ok().says(&stays);
    assert_eq!(pinned_at(&second), 2);
}

#[test]
fn a_pin_that_does_not_know_its_branch_is_followed_after_one_upgrade() {
    let (lab, first) = with_defaults();
    lab.write("unit/main.tf", calling(&at("main")));
    lab.tfbake("mirror --modules bake").ok();
    lab.replace("tfbake.lock", "branch = true\n", "");
    lab.tfbake("mirror --upgrade-module git.example/org/net").ok().says("now followed as a branch");
    lab.tfbake("diff tfbake.lock provider-mirror").ok();
    lab.replace("tfbake.lock", "branch = true\n", "");
    lab.commit(NET, &[], "");
    lab.tfbake("mirror").ok();
    assert!(lab.read("tfbake.lock").contains(&first));
}

#[test]
fn the_launcher_says_once_where_the_branch_of_a_unit_stands() {
    needs!("terraform", "terragrunt");
    let (lab, commit) = with_defaults();
    let sources = [("main", at("main")), ("HEAD", format!("git::https://{NET}")), ("v1", at("v1"))];
    for (name, source) in &sources {
        lab.write(&format!("plain/{name}/main.tf"), calling(source));
        lab.write(&format!("wrapped/{name}/terragrunt.hcl"), sourcing(source, ""));
    }
    lab.tfbake("mirror --modules bake").ok();
    lab.close();
    for (name, _) in sources {
        let fresh = format!("cd wrapped/{name}; rm -rf .terragrunt-cache; terragrunt init");
        for job in [
            format!("terraform -chdir=plain/{name} init"),
            fresh.clone(),
            fresh + " --experiment cas",
        ] {
            let said = lab.in_runner(&job).ok().stderr;
            let note = format!(
                "tfbake: the module git.example/org/net {name} is a branch, baked at {commit:.12}"
            );
            let notes = Vec::from_iter(said.lines().filter(|line| line.contains("tfbake:")));
            assert_eq!(notes, Vec::from_iter((name != "v1").then_some(&note)), "{job}");
        }
    }
}
