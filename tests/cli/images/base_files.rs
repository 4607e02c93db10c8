//! What a build leaves of the base's own files.

use serde_json::json;

use crate::support::Lab;
use crate::support::images::{BaseLayer, REGISTRY, Registry};

const OLD_ZIP: &str =
    "srv/old/registry.terraform.io/acme/gone/terraform-provider-gone_1.0.0_linux_amd64.zip";

fn with_base() -> (Lab, Registry) {
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let folders =
        [("home/ci/", 1000, 0o750), ("home/ci/.ssh/", 1000, 0o700), ("mnt/data/", 7, 0o2775)];
    let files = [
        "opt/bin/terraform",
        "usr/bin/git",
        OLD_ZIP,
        "srv/old/registry.terraform.io/acme/gone/index.json",
    ];
    let links = [("bin".to_owned(), "usr/bin"), ("data".to_owned(), "/mnt/data")];
    let layer = BaseLayer::with_folders(&folders, &files.map(|path| (path, Vec::new())), &links);
    let base = format!("{}/tools/base:v1", registry.host);
    lab.push_base(&base, &[("amd64", &layer)], &json!({"User": "1000"}));
    lab.write("tfbake.toml", format!("[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'"));
    lab.write("home/.ssh/config", "");
    (lab, registry)
}

#[test]
fn a_folder_keeps_its_owner_and_mode_whatever_is_written_into_it() {
    needs!(REGISTRY, "skopeo");
    let (lab, _registry) = with_base();
    for flags in [
        "--add home:/home/ci",
        "--add home/.ssh/config:/home/ci/.ssh/",
        "--cli-config-path /home/ci/.terraformrc",
        "--mirror-path /home/ci/mirror",
    ] {
        lab.tfbake(&format!("build {flags}")).ok();
        let archive = lab.archive("runner.tar");
        assert_eq!(archive.access("home/ci"), Some((1000, 0o750)), "{flags}");
        assert_eq!(archive.access("home/ci/.ssh"), Some((1000, 0o700)), "{flags}");
    }
}

#[test]
fn a_path_follows_the_bases_links() {
    needs!(REGISTRY, "skopeo");
    let (lab, _registry) = with_base();
    lab.tfbake("build --add home/.ssh/config:/bin/ --mirror-path /data/mirror").ok();
    let archive = lab.archive("runner.tar");
    let files = archive.files();
    assert!(files.contains_key("usr/bin/config"));
    assert!(files.contains_key("mnt/data/mirror/.tfbake/inventory.json"));
    assert!(!files.contains_key("bin/") && !files.contains_key("data/"));
    assert_eq!(archive.access("mnt/data"), Some((7, 0o2775)));
    lab.tfbake("check --against runner.tar").ok();
}

#[test]
fn nothing_of_the_base_is_hidden_but_an_old_mirror() {
    needs!(REGISTRY, "skopeo");
    let (lab, _registry) = with_base();
    for (flags, words) in [
        ("--mirror-path /opt", "would hide these files of the base: /opt/bin/terraform"),
        ("--mirror-path /bin", "/usr/bin/git"),
        ("--mirror-path /usr/bin/git/mirror", "/usr/bin/git is not a folder"),
        ("--cli-config-path /home/ci", "/home/ci is a folder"),
        ("--add home/.ssh/config:/data", "/data is a folder"),
        ("--add home:/usr/bin/git", "/usr/bin/git is not a folder"),
    ] {
        lab.tfbake(&format!("build {flags}")).exits(2).says(words);
    }
    assert!(!lab.exists("runner.tar"));
    lab.tfbake("build --mirror-path /srv/old").ok();
}
