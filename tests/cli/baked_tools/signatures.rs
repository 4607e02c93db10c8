//! What vouches for a publisher's release.

use serde_json::Value;

use super::IMAGE;
use crate::support::Lab;
use crate::upstream::identity::{PUBLISHER, Publisher};
use crate::upstream::package::sha256;
use crate::upstream::releases::stand_in;

const FOLDER: &str = "../upstream/terragrunt/v1.0.6";

fn with_terragrunt(version: &str) -> Lab {
    let lab = Lab::with_terraforms(&[]);
    lab.release("terragrunt", version);
    lab.ask_for("terragrunt", &format!("'{version}'"));
    lab
}

fn add_setting(lab: &Lab, line: &str) {
    lab.write("tfbake.toml", lab.read("tfbake.toml") + line + "\n");
}

#[test]
fn other_bytes_another_list_another_signer_and_no_signature_are_refused() {
    let lab = with_terragrunt("1.0.6");
    let list = format!("{}  terragrunt_linux_amd64\n", sha256("#!other"));
    let by_another = (Publisher::generate().sign)(&lab.bytes(&format!("{FOLDER}/SHA256SUMS")));
    for (file, bytes, words) in [
        ("terragrunt_linux_amd64", Some(b"#!other".to_vec()), "has the wrong checksum"),
        ("SHA256SUMS", Some(list.into_bytes()), "the signature does not match"),
        ("SHA256SUMS.gpgsig", Some(by_another), "the signature does not match"),
        ("SHA256SUMS.gpgsig", None, "Gruntwork signs this version, and there is no signature"),
    ] {
        lab.release("terragrunt", "1.0.6");
        lab.remove(&format!("{FOLDER}/{file}"));
        bytes.iter().for_each(|bytes| lab.write(&format!("{FOLDER}/{file}"), bytes));
        lab.tfbake("build").exits(1).says("terragrunt 1.0.6 linux_amd64").says(words);
        assert!(!lab.exists("tfbake.lock") && !lab.exists("runner.tar"));
        assert!(lab.mirrored_tools().is_empty());
    }

    let checksum = sha256(stand_in("terragrunt", "1.0.6"));
    add_setting(&lab, &format!("checksums.linux_amd64 = 'sha256:{checksum}'"));
    lab.tfbake("mirror --require-signature").exits(1).says("a signature is required");
    lab.tfbake("mirror").ok().prints("matched to a known hash");
    lab.tfbake("verify provider-mirror --require-signature").exits(1).prints("tool terragrunt");
}

#[test]
fn a_version_that_its_publisher_does_not_sign_is_trusted_on_first_use() {
    let lab = with_terragrunt("0.97.0");
    lab.remove("../upstream/terragrunt/v0.97.0/SHA256SUMS.gpgsig");
    lab.tfbake("mirror").ok().says("is not signed").prints("trusted on first use");
    // A bare program has no licence with it.
    assert!(lab.read(&lab.mirrored_tools()[0]).starts_with("SPDX-License-Identifier: MIT\n"));
}

#[test]
fn without_a_key_only_the_publishers_own_will_do() {
    let lab = with_terragrunt("1.0.6");
    lab.tfbake("mirror").ok();
    lab.replace("tfbake.toml", "key = 'publisher.asc'\n", "");
    lab.tfbake("check --locked").exits(1).prints("has another key or checksum");
    // The lab's proxy refuses the publisher's host.
    let said = lab.tfbake("mirror").exits(2).says("https://gruntwork.io/.well-known/pgp-key.txt");
    said.says("68C80F86DF98E710C0F22E2E577774ACA847CC49");
}

#[test]
fn a_key_is_taken_from_a_url_or_from_a_file_as_people_save_it() {
    let lab = with_terragrunt("1.0.6");
    let digest = lab.tfbake("build").ok().digest();
    let two = format!("\u{feff}Ours:\n{}{}", Publisher::generate().keys[0], PUBLISHER.keys[0]);
    lab.write("../upstream/two.asc", two.replace('\n', "\r\n"));
    lab.replace("tfbake.toml", "publisher.asc", &lab.url("files/two.asc"));
    lab.remove("../cache provider-mirror");
    assert_eq!(lab.tfbake("build --locked").ok().digest(), digest);

    lab.write("publisher.asc", "<html>");
    lab.ask_for("terragrunt", "'1.0.6'");
    lab.tfbake("mirror").exits(2).says("publisher.asc").says("no armored OpenPGP public key");
}

#[test]
fn an_old_terraform_is_taken_by_its_second_signature() {
    let lab = Lab::with_terraforms(&["0.14.0"]);
    let sums = "../upstream/terraform/0.14.0/terraform_0.14.0_SHA256SUMS";
    lab.write(&format!("{sums}.72D7468F.sig"), lab.bytes(&format!("{sums}.sig")));
    lab.write(&format!("{sums}.sig"), (Publisher::generate().sign)(&lab.bytes(sums)));
    lab.ask_for("terraform", "'0.14.0'");
    lab.tfbake("mirror --require-signature").ok();
}

#[test]
fn a_pinned_version_that_was_released_again_or_forged_in_the_lock_is_refused() {
    let lab = Lab::with_terraforms(&["1.9.8", "1.5.7"]);
    lab.ask_for("terraform", "['1.9.8', '1.5.7']");
    lab.tfbake("mirror").ok();
    let sound = lab.read("tfbake.lock");
    // The cache has the other program too, under the hash that the lock now gives.
    let [new, old] = ["1.9.8", "1.5.7"].map(|version| sha256(stand_in("terraform", version)));
    lab.replace("tfbake.lock", &new, &old);
    lab.tfbake("build --locked").exits(1).says("have different bytes than tfbake.lock pins");

    lab.write("tfbake.lock", sound);
    lab.upstream.publish_tool("terraform", "1.9.8", b"#!other", &PUBLISHER);
    lab.tfbake("mirror --upgrade").exits(1).says("different bytes than tfbake.lock pins");
    lab.remove("../cache provider-mirror");
    lab.tfbake("mirror").exits(1).says("different bytes than tfbake.lock pins");
}

#[test]
fn a_mirrors_login_is_sent_and_never_shown_or_stored() {
    let lab = with_terragrunt("1.0.6");
    lab.write(
        "tfbake.toml",
        format!("{IMAGE}{}", lab.tool("terragrunt", "'1.0.6'"))
            .replace("https://", "https://ci:tool-secret@"),
    );
    lab.tfbake("build").ok().never_says("tool-secret");
    let mut requests = lab.take_requests();
    requests.retain(|request| request.path.contains("terragrunt"));
    assert!(requests.len() == 3 && requests.iter().all(|it| it.header("authorization").is_some()));
    lab.assert_stored_nowhere(
        "tool-secret",
        &["provider-mirror", "../cache", "tfbake.lock", "runner.tar"],
    );
    lab.replace("tfbake.toml", "1.0.6", "1.0.7");
    lab.tfbake("mirror").exits(2).says("there is no checksum list").never_says("tool-secret");
}

#[test]
fn a_program_that_was_replaced_with_its_inventory_is_not_taken_for_signed() {
    let lab = with_terragrunt("1.0.6");
    let sound = stand_in("terragrunt", "1.0.6");
    let forged = stand_in("terragrunt", "6.6.6");
    lab.tfbake("mirror --mirror other").ok();
    lab.write(&lab.files("other/.tfbake/tools").pop().unwrap(), &forged);
    let mut inventory: Value =
        serde_json::from_str(&lab.read("other/.tfbake/inventory.json")).unwrap();
    inventory["tools"][0]["files"]["terragrunt"]["sha256"] = sha256(&forged).into();
    lab.write("other/.tfbake/inventory.json", inventory.to_string());
    lab.tfbake("verify other").exits(1).prints("tool terragrunt");

    lab.remove("../cache tfbake.lock");
    lab.tfbake("mirror --mirror other --offline").exits(2).says("--offline was given");
    lab.tfbake("mirror --pin-from other").ok();
    assert_eq!(lab.bytes(&lab.mirrored_tools().pop().unwrap()), sound);
}

#[test]
fn a_source_cannot_lead_back_to_bytes_without_a_signature() {
    let lab = with_terragrunt("0.97.0");
    lab.tfbake("mirror").ok();
    lab.remove("../upstream/terragrunt/v0.97.0/SHA256SUMS.gpgsig");
    lab.tfbake("mirror --upgrade").exits(1).says("no longer has the signature");

    lab.release("terragrunt", "1.0.6");
    lab.ask_for("terragrunt", "'1.0.6'");
    lab.tfbake("mirror").ok();
    lab.ask_for("terragrunt", "");
    lab.write("../upstream/terragrunt/index.json", r#"{"versions": {"0.97.0": {}}}"#);
    lab.tfbake("mirror --upgrade").ok();
    assert_eq!(lab.pinned_tools(), "1.0.6*");
}
