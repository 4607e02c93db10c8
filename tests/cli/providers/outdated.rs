//! `outdated`: what is newer, and what holds it back.

use crate::support::job::{calling, tls, widget};
use crate::support::library::{NET, calling_version};
use crate::support::{Lab, unwrapped};

/// Those of the table, each on one line with single spaces.
fn rows(lab: &Lab, status: i32) -> Vec<String> {
    let text = unwrapped(&lab.tfbake("outdated").exits(status).stdout);
    let rows = text.lines().skip(1).take_while(|line| !line.contains("Outdated: "));
    rows.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[test]
fn a_provider_is_held_by_a_units_lock_by_ours_or_by_a_constraint() {
    let lab = Lab::new();
    lab.write("a/main.tf", tls());
    assert_eq!(rows(&lab, 0), ["hashicorp/tls - 4.1.0 4.1.0"]);

    lab.write("b/main.tf", widget("~> 1.0"));
    lab.write("b2/main.tf", widget("~> 1.0"));
    lab.write("c/main.tf", widget(">= 1.0, < 2.0"));
    lab.write(
        "c/.terraform.lock.hcl",
        "provider \"registry.terraform.io/acme/widget\" {\n version = \"1.0.0\"\n}",
    );
    lab.tfbake("mirror").ok();
    lab.upstream.publish_stand_in("acme/widget", "1.3.0");
    lab.upstream.publish_stand_in("hashicorp/tls", "5.0.0-beta1");
    let before = lab.files(".");
    lab.take_requests();
    assert_eq!(
        rows(&lab, 1),
        [
            "acme/widget 1.0.0 1.3.0 2.0.0 held back by c/.terraform.lock.hcl held back by >= 1.0.0, < 2.0.0 at c/main.tf:3",
            "acme/widget 1.2.0 1.3.0 2.0.0 held back by tfbake.lock held back by ~> 1.0 at b/main.tf:3 and 1 more",
            "hashicorp/tls 4.1.0 4.1.0 4.1.0",
        ]
    );
    assert!(lab.take_paths(".zip").is_empty() && lab.files(".") == before);
    let report = lab.tfbake("outdated --json").exits(1).json();
    assert_eq!(report["outdated"], 2);
    assert_eq!(report["entries"][1]["held_by"][1]["file"], "b/main.tf");

    lab.write("d/main.tf", crate::support::requiring(&[("acme/absent", "1.0.0")]));
    lab.tfbake("outdated").exits(2).says("acme/absent").prints("acme/widget");
}

#[test]
fn a_module_is_held_by_its_pin_its_constraint_or_its_ref() {
    let lab = Lab::baking();
    let first = lab.commit(NET, &[("main.tf", "")], "v1.0.0");
    lab.upstream.publish_module("acme/net/any", "1.0.0", "");
    let git = |query: &str| calling(&format!("git::https://ci:outer-secret@{NET}{query}"));
    lab.write("tag/main.tf", git("?ref=v1.0.0"));
    lab.write("branch/main.tf", git("?ref=main"));
    lab.write("commit/main.tf", git(&format!("?ref={first}")));
    lab.write("registry/main.tf", calling_version("acme/net/any", "~> 1.0"));
    lab.tfbake("mirror").ok();
    assert_eq!(rows(&lab, 0).len(), 4);

    let second = lab.commit(NET, &[("main.tf", "#")], "v1.10.0");
    for version in ["1.1.0", "2.0.0"] {
        lab.upstream.publish_module("acme/net/any", version, "");
    }
    let [first, second] = [&first[..12], &second[..12]];
    assert_eq!(
        rows(&lab, 1),
        [
            format!("module git.example/org/net {first} - not known"),
            format!("module git.example/org/net main ({first}) main ({second}) main ({second}) held back by tfbake.lock"),
            "module git.example/org/net v1.0.0 v1.0.0 v1.10.0 held back by ref=v1.0.0 at tag/main.tf:2".to_owned(),
            "module registry.terraform.io/acme/net/any 1.0.0 1.1.0 2.0.0 held back by tfbake.lock held back by ~> 1.0 at registry/main.tf:2".to_owned(),
        ]
    );
    lab.tfbake("outdated --json").exits(1).never_says("outer-secret");
}

#[test]
fn a_tag_is_read_as_people_write_it() {
    let lab = Lab::baking();
    for tag in ["s3-v1.0.0", "s3-v1.1.0", "0.27.0", "v0.28.0", "db-2024-01-15", "db-2024-02-01"] {
        lab.commit(NET, &[("main.tf", "")], tag);
    }
    let newest = |revision: &str, status: i32| {
        lab.write("main.tf", calling(&format!("git::https://{NET}?ref={revision}")));
        let report = lab.tfbake("outdated --json").exits(status).json();
        report["entries"][0]["newest"].as_str().map(str::to_owned)
    };
    assert_eq!(newest("s3-v1.0.0", 1).unwrap(), "s3-v1.1.0");
    assert_eq!(newest("tags/0.27.0", 1).unwrap(), "v0.28.0");
    assert_eq!(newest("refs/tags/db-2024-01-15", 1).unwrap(), "db-2024-02-01");
    assert_eq!(newest("tags/v0.28.0", 0).unwrap(), "tags/v0.28.0");

    lab.commit(NET, &[], "2025-01-01");
    assert_eq!(newest("v0.28.0", 0), None);
    lab.tfbake("outdated").ok().prints("Outdated: 0 of 1; for 1 the newest version is not known");
}
