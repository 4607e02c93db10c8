//! `tfbake.lock` in the hands of several people: runs on one part, merges and reviews.

use crate::support::Lab;
use crate::support::job::widget;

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
