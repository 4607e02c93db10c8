//! What `tfbake.lock` says of the packages' layers.

use regex::Regex;

use crate::support::Lab;
use crate::upstream::package::sha256;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";

/// The lock as a tfbake that knows no layers writes it.
pub fn without_layers(lock: &str) -> String {
    Regex::new(r"\n\[(package|module)\.layer\]\n(.+\n)+")
        .unwrap()
        .replace_all(lock, "")
        .into_owned()
}

#[test]
fn mirror_pins_the_very_layer_that_build_makes() {
    for settings in [
        "",
        "layout = 'unpacked'",
        "layout = 'unpacked'\n[image]\nsingle_member_gzip = true",
        "[image]\nmirror_path = '/srv/mirror'",
    ] {
        let lab = Lab::with_widget();
        lab.write("tfbake.toml", settings);
        lab.tfbake("mirror").ok();
        let lock = lab.read("tfbake.lock");
        lab.remove("provider-mirror ../cache");
        lab.tfbake(BUILD).ok().prints("is unchanged").never_says("warning");
        let layer = sha256(lab.archive("runner.tar").layers()[1]);
        assert!(lock.contains(&format!("digest = \"sha256:{layer}\"")), "{settings}: {lock}");
        lab.tfbake("verify runner.tar").ok();
        lab.tfbake("verify provider-mirror").ok();
    }
}

#[test]
fn a_lock_without_layers_is_whole_under_locked_and_gains_them_otherwise() {
    let lab = Lab::with_widget();
    let digest = lab.tfbake(BUILD).ok().digest();
    let whole = lab.read("tfbake.lock");
    let bare = without_layers(&whole);
    assert!(bare.len() < whole.len());
    lab.write("tfbake.lock", &bare);
    lab.write("bare.lock", &bare);

    lab.tfbake("check --locked").ok();
    lab.tfbake("mirror --locked").ok().prints("is unchanged");
    assert_eq!(lab.tfbake(BUILD).arg("--locked").ok().digest(), digest);
    assert_eq!(lab.read("tfbake.lock"), bare);

    lab.tfbake("mirror").ok().prints("Pinned the image layer of 1 package");
    assert_eq!(lab.read("tfbake.lock"), whole);
    lab.tfbake("diff bare.lock tfbake.lock").ok();
}

#[test]
fn only_packages_that_go_into_the_image_get_a_layer() {
    let lab = Lab::with_widget();
    let layers = || lab.read("tfbake.lock").matches("[package.layer]").count();
    lab.tfbake("mirror --platform linux_amd64,darwin_arm64").ok();
    assert_eq!(layers(), 1);
    lab.write("tfbake.toml", "[image]\nall_platforms = true");
    lab.tfbake("mirror --platform linux_amd64,darwin_arm64").ok();
    assert_eq!(layers(), 2);
    lab.tfbake("mirror").ok().prints("is unchanged");
}

#[test]
fn a_damaged_layer_pin_is_mended() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let whole = lab.read("tfbake.lock");
    let line = whole.lines().find(|line| line.starts_with("diff_id = ")).unwrap();
    lab.replace("tfbake.lock", line, &format!("diff_id = \"sha256:{}\"", "0".repeat(64)));
    lab.tfbake("mirror").ok();
    assert_eq!(lab.read("tfbake.lock"), whole);
}
