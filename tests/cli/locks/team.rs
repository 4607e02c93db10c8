//! `tfbake.lock` in the hands of several people: runs on one part, merges and reviews.

use serde_json::json;

use crate::locks::layer_pins::without_layers;
use crate::support::images::{BaseLayer, REGISTRY};
use crate::support::job::{calling, widget};
use crate::support::library::NET;
use crate::support::{Lab, requiring};

#[test]
fn settings_without_paths_stand_for_every_unit_below_them() {
    let lab = Lab::new();
    lab.write("tfbake.toml", "");
    lab.write("live/a/main.tf", widget("1.0.0"));
    lab.write("live/b/main.tf", widget("2.0.0"));
    lab.run("git", "init -q").ok();
    lab.tfbake("mirror").ok();
    let whole = lab.read("tfbake.lock");
    lab.tfbake("mirror live/b").ok();
    lab.tfbake("mirror live/b --prune").ok().says("nothing was pruned");
    lab.tfbake("mirror").within("live/b").ok();
    assert_eq!(lab.read("tfbake.lock"), whole);

    lab.write("live/a/main.tf", widget("1.2.0"));
    lab.tfbake("mirror live").ok();
    assert!(!lab.read("tfbake.lock").contains("1.0.0"), "live has every unit");
}

/// Runs each script on a branch of its own, and merges the two.
fn merge(lab: &Lab, style: &str, ours: &str, theirs: &str) {
    lab.write(".gitignore", "provider-mirror\n.terraformrc\n");
    lab.sh(&format!(
        "git init -qb main; git add .; git commit -qm first
        git switch -qc other; {theirs}; git add .; git commit -qm theirs
        git switch -q main; {ours}; git add .; git commit -qm ours"
    ))
    .ok();
    lab.run("git", &format!("-c merge.conflictStyle={style} merge other"))
        .exits(1)
        .prints("conflict in tfbake.lock");
}

#[test]
fn a_conflict_that_git_leaves_becomes_the_pins_of_both_sides() {
    for style in ["merge", "diff3"] {
        let lab = Lab::with_widget();
        lab.tfbake("mirror").ok();
        lab.write("../tls/main.tf", requiring(&[("hashicorp/tls", "~> 4.0")]));
        lab.write("../random/main.tf", requiring(&[("hashicorp/random", "~> 3.0")]));
        merge(&lab, style, "cp -r ../tls .; tfbake mirror", "cp -r ../random .; tfbake mirror");
        lab.upstream.publish_stand_in("hashicorp/tls", "4.2.0");
        lab.upstream.publish_stand_in("hashicorp/random", "3.8.0");
        lab.write("tfbake.lock", lab.read("tfbake.lock").replace('\n', "\r\n"));
        for refusing in ["mirror --locked", "check --against tfbake.lock"] {
            lab.tfbake(refusing).exits(2).says("merge conflict").says("run `tfbake mirror`");
        }

        if style == "diff3" {
            // From here on, the markers alone tell the sides.
            lab.run("git", "add tfbake.lock").ok();
        }
        lab.remove("provider-mirror");
        lab.tfbake("mirror").ok().prints("was updated");
        let versions = ["widget_1.2.0", "random_3.7.2", "tls_4.1.0"];
        assert_eq!(lab.mirrored(), versions.map(|name| format!("{name}_linux_amd64")));
        lab.tfbake("mirror --locked").ok();
    }
}

#[test]
fn a_conflict_about_one_packages_bytes_is_left_to_a_person() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let alter =
        |digit: &str| format!("sed -i 's/^zh = .*/zh = \"{}\"/' tfbake.lock", digit.repeat(64));
    merge(&lab, "merge", &alter("1"), &alter("2"));
    let conflict = lab.read("tfbake.lock");
    lab.tfbake("mirror --upgrade").exits(2).says("different bytes or signers").says("acme/widget");
    assert_eq!(lab.read("tfbake.lock"), conflict);
}

#[test]
fn a_conflict_about_one_modules_content_needs_its_upgrade() {
    let lab = Lab::baking();
    lab.commit(NET, &[("main.tf", "")], "");
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}")));
    lab.tfbake("mirror").ok();
    let move_on = format!(
        "(cd ../git/{NET}; echo '#' >> main.tf; git commit -qam more); tfbake mirror --upgrade"
    );
    merge(&lab, "merge", &move_on, &move_on);
    lab.tfbake("mirror").exits(2).says("git.example/org/net").says("--upgrade-module");
    lab.tfbake("mirror --upgrade-module git.example/org/net").ok();
    assert!(lab.read("tfbake.lock").contains(&lab.in_repository(NET, "git rev-parse HEAD")));
}

#[test]
fn of_two_bases_the_one_that_the_settings_name_is_kept() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let pin = |tag: &str| {
        let digest = tag.repeat(64);
        format!("[base]\nreference = 'registry.example/base:{tag}'\ndigest = 'sha256:{digest}'\n")
    };
    let conflict = format!("<<<<<<< HEAD\n{}=======\n{}>>>>>>> other\n", pin("1"), pin("2"));
    lab.write("tfbake.lock", lab.read("tfbake.lock") + &conflict);
    lab.tfbake("mirror").exits(2).says("--upgrade-base");
    lab.write("tfbake.toml", "[image]\nbase = 'registry.example/base:2'");
    assert_eq!(
        lab.tfbake("mirror --json").ok().json()["base"]["reference"],
        "registry.example/base:2"
    );
}

#[test]
fn diff_reads_a_lock_from_a_pipe_or_under_any_name() {
    let lab = Lab::with_widget();
    lab.tfbake("build --base scratch --tag registry.example/runner:v1 --output image").ok();
    lab.write("before.txt", format!("\u{feff}{}", lab.read("tfbake.lock")));
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.tfbake("mirror").ok();
    for command in [
        "tfbake diff before.txt tfbake.lock",
        "tfbake diff image tfbake.lock",
        "tfbake diff <(cat before.txt) <(cat tfbake.lock)",
        "cat before.txt | tfbake diff /dev/stdin tfbake.lock",
        "tfbake diff - tfbake.lock < before.txt",
    ] {
        lab.sh(command).exits(1).prints("1.2.0 -> 2.0.0");
    }
    lab.sh("tfbake diff <(true) tfbake.lock").exits(2).says("is empty");
}

#[test]
fn a_trial_on_another_base_leaves_the_pin_alone() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = lab.small_base(&registry);
    let other = base.replace(":v1", ":v2");
    lab.push_base(&other, &[("amd64", &BaseLayer::marked("other"))], &json!({}));
    lab.write("tfbake.toml", format!("[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'"));
    lab.tfbake("build").ok();
    let lock = lab.read("tfbake.lock");
    lab.tfbake("build --base scratch").ok();
    lab.tfbake("build --base scratch --locked").ok();
    let report = lab.tfbake("build --json --base").arg(&other).ok().json();
    assert_eq!(report["base"]["reference"], other);
    lab.tfbake("build --locked").env("TFBAKE_BASE", &other).ok().says("has no pin for it");
    assert_eq!(lab.read("tfbake.lock"), lock);

    lab.tfbake("build --upgrade-base --base").arg(&other).ok();
    assert!(lab.read("tfbake.lock").contains(&other));
    lab.replace("tfbake.toml", &base, "scratch");
    lab.tfbake("mirror --upgrade-base").ok();
    lab.tfbake("build --locked").ok();
}

#[test]
fn lines_that_git_has_mixed_up_give_no_version_the_hashes_of_another() {
    let lab = Lab::requiring(&[("acme/widget", "1.2.0")]);
    lab.tfbake("mirror").ok();
    lab.write("../old/main.tf", widget("1.0.0"));
    let upgrade = "sed -i s/1.2.0/2.0.0/ unit/main.tf; tfbake mirror";
    merge(&lab, "merge", "cp -r ../old .; tfbake mirror", upgrade);
    lab.sh("cp -r . ../added; git -C ../added add tfbake.lock").ok();
    lab.tfbake("mirror").within("../added").exits(2).says("mixed up").says("take one side");

    lab.tfbake("mirror --prune").ok();
    assert_eq!(lab.mirrored(), ["widget_1.0.0_linux_amd64", "widget_2.0.0_linux_amd64"]);
}

#[test]
fn a_module_that_one_side_alone_has_moved_is_no_dispute() {
    let lab = Lab::baking();
    lab.commit(NET, &[("main.tf", "")], "");
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}")));
    lab.write("first/main.tf", widget("1.0.0"));
    lab.tfbake("mirror").ok();
    let moved = lab.commit(NET, &[("main.tf", "#")], "");
    let add = |unit: &str, version: &str| {
        format!("mkdir {unit}; sed s/1.0.0/{version}/ first/main.tf > {unit}/main.tf")
    };
    merge(
        &lab,
        "merge",
        &(add("a", "1.2.0") + "; tfbake mirror --upgrade"),
        &(add("b", "2.0.0") + "; tfbake mirror"),
    );
    lab.tfbake("mirror").ok();
    assert!(lab.read("tfbake.lock").contains(&moved));
}

/// A pinned zip is not inflated, so its `h1` is the lock's word, unless a seal shows an edit.
#[test]
fn a_wrong_h1_in_one_lock_does_not_reach_another_through_the_cache() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let right = lab.read("tfbake.lock");
    let h1 = right.lines().find(|line| line.starts_with("h1 = ")).unwrap();
    lab.replace("tfbake.lock", h1, &format!("h1 = \"h1:{}=\"", "A".repeat(43)));
    lab.remove("provider-mirror ../cache");
    lab.tfbake("mirror").exits(1).says("changed after tfbake wrote it");
    lab.write("tfbake.lock", without_layers(&lab.read("tfbake.lock")));
    lab.remove("../cache");
    lab.tfbake("mirror --locked").ok();
    lab.tfbake("verify provider-mirror").exits(1).prints("acme/widget");

    lab.remove("provider-mirror tfbake.lock");
    lab.take_requests();
    lab.tfbake("mirror").ok();
    assert_eq!(lab.read("tfbake.lock"), right);
    assert!(lab.take_paths(".zip").is_empty());
}
