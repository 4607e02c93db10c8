//! `tfbake lock`, held against `tfbake mirror`.

use super::layer_pins::without_layers;
use crate::support::Lab;
use crate::support::job::calling;
use crate::support::library::{NET, calling_version, saying};

/// Runs both commands from the same lock, each on an empty machine. Returns the names of the zips
/// that `lock` has downloaded.
#[track_caller]
fn downloads_for_the_same_lock(lab: &Lab, flags: &str) -> Vec<String> {
    let before = lab.exists("tfbake.lock").then(|| lab.read("tfbake.lock"));
    lab.remove("../cache");
    lab.tfbake(&format!("mirror {flags}")).ok();
    let expected = lab.read("tfbake.lock");

    lab.remove("../cache provider-mirror .terraformrc tfbake.lock");
    before.inspect(|text| lab.write("tfbake.lock", text));
    lab.take_requests();
    lab.tfbake(&format!("lock {flags}")).ok().never_says("provider-mirror");
    assert_eq!(lab.read("tfbake.lock"), expected, "{flags}");
    assert!(!lab.exists("provider-mirror") && !lab.exists(".terraformrc"));

    let name = |path: &String| path.rsplit('/').next().unwrap().replace("terraform-provider-", "");
    let mut names = Vec::from_iter(lab.take_paths("_amd64.zip").iter().map(name));
    names.sort();
    names.iter().map(|name| name.replace("_linux_amd64.zip", "")).collect()
}

#[test]
fn it_writes_the_lock_of_mirror_and_downloads_only_what_is_new() {
    for layout in ["packed", "unpacked"] {
        let lab = Lab::with_terraforms(&["1.9.8"]);
        let tool = lab.tool("terraform", "'~> 1.9'");
        lab.write("tfbake.toml", format!("layout = '{layout}'\n{tool}"));
        lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("one"));
        lab.write("net/main.tf", calling_version("acme/net/any", "~> 1.0"));
        let downloads = |flags| downloads_for_the_same_lock(&lab, flags).join(" ");

        assert_eq!(downloads(""), "terraform_1.9.8 widget_1.2.0");
        assert_eq!(downloads(""), "");
        assert_eq!(downloads("--upgrade"), "");
        lab.require(&[("acme/widget", "~> 1.0"), ("hashicorp/tls", "4.1.0")]);
        assert_eq!(downloads(""), "tls_4.1.0");
        assert_eq!(downloads("--platform linux_amd64,darwin_arm64"), "");
        lab.upstream.publish_stand_in("acme/widget", "1.3.0");
        lab.upstream.publish_module("acme/net/any", "1.1.0", &saying("two"));
        assert_eq!(downloads("--upgrade --prune"), "widget_1.3.0");

        // A layer's pin takes the bytes.
        lab.write("tfbake.lock", without_layers(&lab.read("tfbake.lock")));
        assert_eq!(downloads(""), "tls_4.1.0 widget_1.3.0");
        lab.write("tfbake.toml", format!("[image]\nmirror_path = '/srv/mirror'\n{tool}"));
        assert_eq!(downloads(""), "terraform_1.9.8 tls_4.1.0 widget_1.3.0");
    }
}

#[test]
fn it_follows_no_branch_until_it_is_asked_to() {
    let lab = Lab::baking();
    lab.commit(NET, &[("main.tf", &saying("first"))], "");
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}?ref=main")));
    lab.tfbake("lock").ok().prints("1 module; tfbake.lock was updated");
    let moved = lab.commit(NET, &[("main.tf", &saying("second"))], "");
    lab.remove("../cache");
    lab.tfbake("lock").ok().prints("is unchanged");
    lab.tfbake(&format!("lock --upgrade-module {NET}")).ok();
    assert!(lab.read("tfbake.lock").contains(&moved));
}

#[test]
fn it_leaves_a_mirror_directory_as_it_is() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.tfbake("lock --locked").exits(1).says("would add");
    lab.tfbake("lock --prune").ok();
    lab.tfbake("check --locked --strict").ok();
    assert_eq!(lab.mirrored(), ["widget_1.2.0_linux_amd64"]);
}
