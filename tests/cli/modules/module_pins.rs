//! What `tfbake.lock` says of modules, and what makes that change.

use crate::support::Lab;
use crate::support::job::{calling, sourcing, widget};
use crate::support::library::{NET, calling_version, saying, stack_unit};

/// With a git module and a registry module, both pinned. Gives the first one's commit too.
fn pinned() -> (Lab, String) {
    let lab = Lab::baking();
    let commit = lab.commit(NET, &[("main.tf", &widget("1.0.0"))], "v1");
    lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("one"));
    lab.write("git/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.write("registry/main.tf", calling_version("acme/net/any", "~> 1.0"));
    lab.tfbake("mirror").ok().prints("1 package and 2 modules");
    (lab, commit)
}

/// Moves the tag and publishes a release. Gives the new commit.
fn move_on(lab: &Lab) -> String {
    lab.upstream.publish_module("acme/net/any", "1.1.0", &saying("two"));
    lab.commit(NET, &[("main.tf", &widget("2.0.0"))], "v1")
}

#[test]
fn a_moved_tag_and_a_new_release_change_nothing_even_on_a_cold_machine() {
    let (lab, _) = pinned();
    let build = "build --base scratch --tag registry.example/a:v1";
    let (lock, digest) = (lab.read("tfbake.lock"), lab.tfbake(build).ok().digest());
    move_on(&lab);
    lab.take_requests();
    assert_eq!(lab.tfbake(build).ok().digest(), digest);
    assert!(lab.take_requests().is_empty());
    lab.remove("../cache provider-mirror tfbake.toml");
    lab.tfbake("scan").ok().prints("1.0.0").never_says("2.0.0");
    assert_eq!(lab.tfbake(build).arg("--locked").ok().digest(), digest);
    assert_eq!(lab.read("tfbake.lock"), lock);
}

#[test]
fn an_upgrade_moves_what_it_names_and_says_from_where_to_where() {
    for selector in [
        "git.example/org/net",
        "git@git.example:org/net.git//vpc?ref=v1",
        "https://git.example/org/net.git",
    ] {
        let (lab, first) = pinned();
        let moved = move_on(&lab);
        let report =
            format!("git.example/org/net v1 has MOVED: {} -> {}", &first[..12], &moved[..12]);
        lab.tfbake("mirror --upgrade-module").arg(selector).ok().says(&report).never_says("1.1.0");
        assert!(lab.mirrored().contains(&"widget_2.0.0_linux_amd64".to_owned()));
    }
    let (lab, _) = pinned();
    move_on(&lab);
    lab.tfbake("mirror --upgrade-module acme/net/any")
        .ok()
        .says("1.0.0 -> 1.1.0")
        .never_says("MOVED");
    lab.tfbake("mirror --upgrade").ok().says("MOVED");
    lab.tfbake("verify provider-mirror").ok().prints("2 modules");
    lab.tfbake("mirror --upgrade-module acme/typo/any").exits(2).says("acme/typo/any");
}

#[test]
fn a_version_that_is_published_anew_is_refused_until_it_is_upgraded() {
    let (lab, _) = pinned();
    lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("altered"));
    lab.remove("../cache provider-mirror");
    lab.tfbake("mirror --allow-unresolved")
        .exits(1)
        .says("does not match its pin")
        .says("--upgrade-module");
    lab.tfbake("mirror --upgrade-module acme/net/any").ok().says("OTHER BYTES");
}

#[test]
fn a_registrys_version_keeps_its_commit_when_its_tag_moves() {
    let (lab, _) = pinned();
    lab.upstream.publish_module_at("acme/git/any", "1.0.0", &format!("git::https://{NET}?ref=v1"));
    lab.write("git/main.tf", calling("acme/git/any"));
    lab.tfbake("mirror").ok();
    move_on(&lab);
    lab.remove("../cache provider-mirror");
    lab.tfbake("mirror --locked").ok();
    assert_eq!(lab.mirrored(), ["widget_1.0.0_linux_amd64"]);
}

#[test]
fn a_constraint_is_scanned_at_the_highest_version_that_any_unit_brings_in() {
    let (lab, _) = pinned();
    lab.upstream.publish_module("acme/net/any", "1.2.0", &widget("1.2.0"));
    lab.write("other/main.tf", calling_version("acme/net/any", "1.2.0"));
    lab.tfbake("mirror").ok().says("1.0.0 -> 1.2.0");
    let scan = lab.tfbake("scan registry --json").ok().only_unit();
    assert_eq!(scan["providers"][0]["constraint"], "1.2.0");
    lab.tfbake("mirror --locked").ok();
}

#[test]
fn locked_refuses_a_module_that_has_no_pin_before_it_is_fetched() {
    let (lab, _) = pinned();
    lab.write("registry/main.tf", calling_version("acme/net/any", "2.0.0"));
    lab.take_requests();
    lab.tfbake("mirror --locked")
        .exits(1)
        .says("would add: module acme/net/any (registry/main.tf:2)");
    assert!(lab.take_requests().is_empty());
}

#[test]
fn an_unused_pin_stays_until_prune_and_never_reaches_the_image() {
    let (lab, _) = pinned();
    lab.remove("registry");
    lab.tfbake("build --locked --base scratch --tag registry.example/a:v1").ok();
    lab.tfbake("verify runner.tar").ok().prints("1 module\n");
    lab.tfbake("verify provider-mirror").ok().prints("2 modules");
    lab.tfbake("mirror --prune --locked").exits(1).says("acme/net/any");
    lab.tfbake("mirror --prune").ok().says("Pruned registry.terraform.io/acme/net/any 1.0.0");
    assert_eq!(lab.files("provider-mirror/.tfbake/modules").len(), 1);
}

#[test]
fn skip_reads_modules_as_they_are_now_and_leaves_the_pins_until_prune() {
    let (lab, _) = pinned();
    move_on(&lab);
    lab.tfbake("mirror --modules skip").ok().prints("2.0.0").never_says("warning");
    assert!(lab.read("tfbake.lock").contains("[[module]]"));
    lab.tfbake("mirror --modules skip --prune").ok();
    assert!(!lab.read("tfbake.lock").contains("[[module]]"));
    assert!(!lab.exists("provider-mirror/.tfbake/modules"));
}

#[test]
fn an_earlier_image_gives_the_pins_and_their_files() {
    let (lab, _) = pinned();
    lab.tfbake("build --base scratch --tag registry.example/a:v1").ok();
    let lock = lab.read("tfbake.lock");
    lab.close();
    lab.remove("provider-mirror tfbake.lock");
    lab.tfbake("mirror --offline --pin-from runner.tar").ok();
    assert_eq!(lab.read("tfbake.lock"), lock);
    lab.remove("provider-mirror ../cache");
    lab.write("tfbake.toml", "[[source]]\ntarget = 'runner.tar'");
    lab.tfbake("mirror --locked").ok().prints("2 modules");
}

#[test]
fn a_damaged_cache_or_mirror_is_mended() {
    let (lab, _) = pinned();
    for folder in [
        "../cache/store-v1/module-files",
        "../cache/store-v1/modules",
        "provider-mirror/.tfbake/modules",
    ] {
        for file in lab.files(folder) {
            lab.write(&file, "damaged");
        }
        lab.tfbake("mirror --locked --offline").ok();
        lab.tfbake("verify provider-mirror").ok();
    }
    lab.remove("provider-mirror ../git");
    lab.tfbake("cache --prune --keep-locked").ok();
    lab.tfbake("mirror --locked --offline").ok();
}

#[test]
fn a_pinned_commit_that_is_gone_stops_the_run_whatever_is_waived() {
    let (lab, first) = pinned();
    lab.remove("../git ../cache provider-mirror");
    lab.commit(NET, &[("main.tf", &saying("rewritten"))], "v1");
    lab.tfbake("mirror --allow-unresolved")
        .exits(2)
        .says(&first)
        .says("--upgrade-module git.example/org/net");
    lab.tfbake("mirror --upgrade-module git.example/org/net").ok().says("MOVED");
}

#[test]
fn a_stacks_unit_that_has_no_pin_fails_every_gate_wherever_it_stands() {
    let lab = Lab::baking();
    lab.commit(NET, &[("unit/terragrunt.hcl", ""), ("unit/main.tf", "")], "v1");
    let unit = |name: &str| stack_unit(name, &format!("git::https://{NET}//unit?ref={name}"));
    lab.write("live/terragrunt.stack.hcl", unit("v1"));
    lab.tfbake("mirror").ok();
    for blocks in [unit("v2"), unit("v1") + &unit("v2"), unit("v2") + &unit("v1")] {
        lab.write("live/terragrunt.stack.hcl", blocks);
        for target in ["tfbake.lock", "provider-mirror"] {
            let said = lab.tfbake("check --against").arg(target).exits(1);
            said.prints("needed by live at live/terragrunt.stack.hcl:").prints("net v2 is not in");
        }
        lab.tfbake("build --locked --base scratch --tag registry.example/a:v1")
            .exits(1)
            .says("would add: module");
    }
}

#[test]
fn a_mirror_of_another_branch_moves_no_pin_offline_and_serves_none_but_the_pinned() {
    let (lab, _) = pinned();
    let lock = lab.read("tfbake.lock");
    move_on(&lab);
    lab.tfbake("mirror --upgrade-module acme/net/any").ok();
    lab.write("tfbake.lock", &lock);
    lab.tfbake("mirror --offline").ok();
    assert_eq!(lab.read("tfbake.lock"), lock);
    lab.tfbake("diff tfbake.lock provider-mirror").ok();
}

#[test]
fn two_projects_share_a_mirror_directory() {
    let (lab, _) = pinned();
    lab.commit("github.com/org/label.git", &[("main.tf", "")], "v1");
    lab.write("../other/main.tf", calling("github.com/org/label?ref=v1"));
    let mirror = lab.tfbake("mirror --modules bake --mirror").arg(lab.path("provider-mirror"));
    mirror.within("../other").ok().never_says("Pruned");
    lab.tfbake("mirror").ok().never_says("Pruned");
    lab.tfbake("verify provider-mirror").ok().prints("3 modules");
}

#[test]
fn a_template_with_a_placeholder_for_its_ref_is_cured_by_exclude() {
    let (lab, _) = pinned();
    let source = format!("git::https://{NET}?ref=CHANGEME");
    lab.write("catalog/x/terragrunt.hcl", sourcing(&source, ""));
    lab.tfbake("mirror").ok();
    lab.tfbake("mirror --locked").exits(1).says("to exclude");
    lab.tfbake("check --against tfbake.lock").exits(1).prints("to exclude");
    lab.write("tfbake.toml", "exclude = ['catalog']");
    lab.tfbake("mirror --locked").ok();
    lab.tfbake("check --against tfbake.lock").ok();
}
