//! `check`, `verify`, `copy`, `diff` and `sbom` know the modules, from the target alone.

use crate::support::Lab;
use crate::support::job::{calling, widget};
use crate::support::library::{NET, calling_version, saying};

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1 --output";

/// With `v1.tar`, which has a git module that calls a registry module.
fn built() -> Lab {
    let lab = Lab::baking();
    lab.upstream.publish_module("acme/label/any", "1.0.0", &widget("1.2.0"));
    lab.commit(NET, &[("main.tf", &calling_version("acme/label/any", "1.0.0"))], "v1");
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.tfbake(BUILD).arg("v1.tar").ok();
    lab
}

#[test]
fn check_reads_modules_from_the_target_and_names_what_it_lacks() {
    let lab = built();
    lab.tfbake("check --against tfbake.lock").ok();
    lab.remove("provider-mirror tfbake.lock tfbake.toml");
    lab.close();
    lab.tfbake("copy v1.tar ../inside").ok().says("1 package and 2 modules");
    let check = |target: &str| {
        lab.tfbake("check --against").arg(target).env("TFBAKE_CACHE_DIR", "/dev/null/cache")
    };
    for target in ["v1.tar", "../inside"] {
        check(target).ok();
    }
    for (module, lack) in [
        (
            calling(&format!("git::https://{NET}?ref=v2")),
            "org/net v2 is not in v1.tar, which has v1",
        ),
        (
            calling_version("acme/label/any", "~> 1.1"),
            "any ~> 1.1 is not in v1.tar, which has 1.0.0",
        ),
        (calling("s3::https://s3.example/a.zip"), "such a source cannot be baked"),
    ] {
        lab.write("unit/main.tf", module);
        check("v1.tar").exits(1).prints("unit/main.tf:2").prints(lack);
    }
    assert!(lab.take_requests().is_empty());
}

#[test]
fn a_lost_altered_or_unlisted_file_fails_verify_check_and_copy() {
    let lab = built();
    let files = lab.files("provider-mirror/.tfbake/modules");
    let pack = files.iter().find(|file| file.ends_with(".pack")).unwrap();
    let mut bytes = lab.bytes(pack);
    bytes[40] ^= 1;
    lab.write(pack, bytes);
    lab.tfbake("verify provider-mirror").exits(1).prints("org/net v1: it has the wrong bytes");
    lab.tfbake("copy provider-mirror ../other").exits(1).says("wrong bytes");
    lab.tfbake("check --against provider-mirror").exits(1).prints("wrong bytes");
    lab.run("mv", &format!("{pack} {pack}.old")).ok();
    lab.tfbake("verify provider-mirror")
        .exits(1)
        .prints("but is missing")
        .prints("not listed in the inventory");
    lab.tfbake("check --against provider-mirror").exits(1).prints("but is missing");
}

#[test]
fn one_changed_module_makes_a_small_delta_which_diff_explains() {
    let lab = built();
    lab.write("../git/github.com/org/large.git/noise", crate::support::noise(1 << 20));
    lab.commit("github.com/org/large.git", &[("main.tf", "")], "v1");
    lab.write("large/main.tf", calling("github.com/org/large?ref=v1"));
    lab.tfbake(BUILD).arg("v1.tar").ok();
    let moved = lab.commit(NET, &[("more.tf", &saying("more"))], "v1");
    let digest = lab.tfbake(BUILD).arg("v2.tar").arg("--upgrade").ok().digest();
    lab.close();

    lab.tfbake("diff v1.tar v2.tar").exits(1).prints("org/net v1 has MOVED").prints(&moved[..12]);
    let report = lab.tfbake("diff v1.tar tfbake.lock --json").exits(1).json();
    assert_eq!(report["modules"][0]["new"]["commit"], moved);
    lab.tfbake("diff v2.tar provider-mirror").ok();
    lab.tfbake("check --against v1.tar").ok().says("tfbake.lock differs from v1.tar").says("MOVED");

    lab.tfbake("copy v2.tar delta.tar --since v1.tar").ok();
    assert!(lab.bytes("delta.tar").len() < 64 << 10);
    lab.tfbake("verify delta.tar").ok().prints("1 module");
    assert_eq!(lab.tfbake("copy delta.tar whole.tar --onto v1.tar").ok().digest(), digest);
    lab.tfbake("copy delta.tar ../inside").exits(2).says("copy that image there first");
    lab.tfbake("copy v1.tar ../inside").ok();
    lab.tfbake("copy delta.tar ../inside").ok().says("and 1 module added");
    lab.tfbake("verify ../inside").ok().prints("3 modules");
    lab.tfbake("diff v2.tar ../inside").ok();
}

#[test]
fn the_bill_lists_each_module_with_its_commit() {
    let lab = built();
    let commit = lab.in_repository(NET, "git rev-parse HEAD");
    let bill = lab.tfbake("sbom v1.tar").ok().json();
    let [_, git, registry] = &bill["components"].as_array().unwrap()[..] else {
        panic!("{bill:#}")
    };
    assert_eq!(git["purl"], "pkg:generic/git.example/org/net@v1");
    assert_eq!(git["properties"][1]["value"], commit);
    assert_eq!(registry["name"], "registry.terraform.io/acme/label/any");
}

#[test]
fn more_modules_than_layers_share_them() {
    let lab = Lab::baking();
    for index in 0..120 {
        lab.upstream.publish_module(
            &format!("acme/m{index}/any"),
            "1.0.0",
            &saying(&index.to_string()),
        );
        lab.write(&format!("u{index}/main.tf"), calling(&format!("acme/m{index}/any")));
    }
    lab.tfbake(BUILD).arg("v1.tar").ok();
    assert!(lab.archive("v1.tar").layers().len() <= 34);
    lab.tfbake("copy v1.tar ../inside").ok();
    lab.tfbake("verify ../inside").ok().prints("120 modules");
}

#[test]
fn a_copy_into_a_directory_says_what_its_earlier_modules_spoil() {
    let lab = built();
    lab.upstream.publish_module("acme/label/any", "2.0.0", "");
    lab.write("unit/main.tf", calling("acme/label/any"));
    lab.tfbake(BUILD).arg("newer.tar").arg("--upgrade").ok();
    lab.tfbake("copy newer.tar ../inside").ok().never_says("warning");
    lab.tfbake("copy v1.tar ../inside").ok().says("also has the module").says("any 2.0.0");
    lab.tfbake("verify ../inside").ok();
}
