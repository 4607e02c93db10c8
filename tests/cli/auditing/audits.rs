//! `verify`, and what `copy` and `diff` make of the same targets.

use crate::support::altering::file;
use crate::support::{Lab, WIDGET_ZIP};
use crate::upstream::package;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";
const WIDGETS: &str = "provider-mirror/registry.terraform.io/acme/widget";

fn built() -> (Lab, String) {
    let lab = Lab::requiring(&[("acme/widget", "1.2.0"), ("hashicorp/tls", "4.1.0")]);
    let digest = lab.tfbake(BUILD).ok().digest();
    lab.remove("../cache");
    (lab, digest)
}

#[test]
fn verify_ties_a_target_to_a_digest() {
    let (lab, digest) = built();
    lab.tfbake("verify runner.tar --digest").arg(&digest).ok().prints("signature rechecked");
    let other = format!("sha256:{}", package::sha256("other"));
    lab.tfbake("verify runner.tar --digest").arg(&other).exits(1).prints(&digest).prints(&other);
}

#[test]
fn verify_names_the_provider_whose_bytes_are_wrong() {
    let (lab, _) = built();
    let mut zip = lab.bytes(WIDGET_ZIP);
    let mut archive = lab.bytes("runner.tar");
    let start = archive.windows(zip.len()).position(|window| window == zip).unwrap();
    archive[start + 70] ^= 1;
    zip[70] ^= 1;
    lab.write("runner.tar", archive);
    lab.write(WIDGET_ZIP, zip);
    for target in ["runner.tar", "provider-mirror"] {
        let problems =
            lab.tfbake("verify --json").arg(target).exits(1).json()["problems"].to_string();
        assert!(
            problems.contains("acme/widget") && !problems.contains("hashicorp/tls"),
            "{problems}"
        );
        lab.tfbake("copy").arg(target).arg("site").exits(1);
        assert!(lab.zips("site").is_empty());
    }
}

#[test]
fn what_is_missing_unlisted_or_altered_fails_verify_and_is_not_copied() {
    let unlisted = WIDGET_ZIP.replace("1.2.0", "9.0.0");
    for (damage, words) in [
        (format!("rm {WIDGET_ZIP}"), "missing"),
        (format!("cp {WIDGET_ZIP} {unlisted}"), "9.0.0"),
        (format!("echo '{{\"versions\": {{}}}}' > {WIDGETS}/index.json"), "index.json"),
        (
            "for file in provider-mirror/.tfbake/evidence/*; do echo >> $file; done".to_owned(),
            "signature",
        ),
        ("rm provider-mirror/.tfbake/inventory.json".to_owned(), "inventory"),
    ] {
        let (lab, _) = built();
        lab.sh(&damage).ok();
        lab.tfbake("verify provider-mirror").exits(1).prints("FAILED").prints(words);
        for destination in ["site", "oci-mirror://registry.example/providers"] {
            lab.tfbake("copy provider-mirror").arg(destination).exits(1).says(words);
        }
        assert!(!lab.exists("site"));
    }
}

#[test]
fn an_image_that_disagrees_with_its_inventory_is_not_copied() {
    let (lab, _) = built();
    let unlisted = format!("opt/terraform/{}", WIDGET_ZIP.replace("1.2.0", "9.0.0"));
    let own = "opt/terraform/provider-mirror/.tfbake";
    for (depth, path, words) in [
        (0, unlisted.clone(), "9.0.0"),
        (1, unlisted, "9.0.0"),
        (0, format!("{own}/.wh.evidence"), "signature"),
        (0, format!("{own}/.wh..wh..opq"), "inventory.json is lost"),
    ] {
        let layer = [(path, file(lab.bytes(WIDGET_ZIP)))];
        lab.save("altered.tar", &lab.archive("runner.tar").with_layer_at(depth, &layer));
        for destination in ["site", "out.tar"] {
            lab.tfbake("copy altered.tar").arg(destination).exits(1).says(words);
            assert!(!lab.exists(destination));
        }
    }
}

#[test]
fn a_copy_does_not_make_a_directory_forget_the_evidence_that_it_has_lost() {
    let (lab, _) = built();
    lab.tfbake("copy runner.tar site").ok();
    lab.remove("site/.tfbake/evidence");
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.tfbake(BUILD).arg("--output=new.tar").ok();
    lab.tfbake("copy new.tar site").exits(1).says("no longer has the signatures").says("1.2.0");
    lab.tfbake("verify site").exits(1);
    for archive in ["runner.tar", "new.tar"] {
        lab.tfbake("copy").arg(archive).arg("site").ok();
    }
    lab.tfbake("verify site").ok().prints("3 packages").never_says("is not stored");
}

#[test]
fn a_copy_tells_what_others_have_done_to_the_directory() {
    let (lab, _) = built();
    let zip = WIDGET_ZIP.replace("provider-mirror", "site");
    lab.tfbake("copy runner.tar site").ok().never_says("warning");
    lab.run("mv", &format!("{zip} {}", zip.replace("1.2.0", "9.0.0"))).ok();
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.tfbake(BUILD).ok();
    lab.tfbake("copy runner.tar site")
        .ok()
        .says("are missing from the directory")
        .says("1.2.0")
        .says("9.0.0");
    lab.tfbake("verify site").exits(1).prints("not listed in the inventory");
}

#[test]
fn a_mirror_that_never_had_an_inventory_is_copied() {
    let (lab, _) = built();
    lab.remove("provider-mirror/.tfbake");
    lab.tfbake("copy provider-mirror site").ok();
    lab.tfbake("verify site").ok().prints("2 packages").never_says("Signed");
}

#[test]
fn a_truncated_archive_is_a_clear_error() {
    let (lab, _) = built();
    let whole = lab.bytes("runner.tar");
    for length in (0..whole.len() - 1536).step_by(1499) {
        lab.write("cut.tar", &whole[..length]);
        for command in ["verify cut.tar", "copy cut.tar out.tar"] {
            lab.tfbake(command).exits(2).says("cut.tar").says("truncated");
        }
    }
    assert!(!lab.exists("out.tar"));
}

#[test]
fn diff_shows_versions_and_trust_between_any_targets() {
    let (lab, _) = built();
    lab.tfbake("diff runner.tar tfbake.lock").ok();
    lab.run("mv", "tfbake.lock before.lock").ok();
    lab.require(&[("acme/widget", "2.0.0"), ("hashicorp/random", "3.7.2")]);
    lab.write("tfbake.toml", format!("[[source]]\nnetwork_mirror = '{}'", lab.url("mirror")));
    lab.tfbake("mirror --prune").ok();
    for (old, new) in [("before.lock", "tfbake.lock"), ("runner.tar", "provider-mirror")] {
        let report = lab.tfbake(&format!("diff --json {old} {new}")).exits(1).json();
        for (key, words) in
            [("added", "random"), ("removed", "tls"), ("changed", "2.0.0"), ("changed", "first")]
        {
            assert!(report[key].to_string().contains(words), "{report:#}");
        }
    }
}

#[test]
fn a_file_in_the_place_of_an_unpacked_package_is_no_package() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror --layout unpacked").ok();
    let folder = "provider-mirror/registry.terraform.io/acme/widget/1.2.0/linux_amd64";
    lab.remove(folder);
    lab.write(folder, "junk");
    lab.tfbake("verify provider-mirror").exits(1).prints("it is in the inventory, but is missing");
    lab.tfbake("check --against provider-mirror").exits(1);
    lab.tfbake("diff tfbake.lock provider-mirror").exits(1).says("is missing");
}
