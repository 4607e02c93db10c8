//! The zip, its line in SHA256SUMS and the signature must agree. Keys here are made by gpg.

use std::sync::Arc;

use crate::locks::layer_pins::without_layers;
use crate::support::{Lab, Run, WIDGET_ZIP};
use crate::upstream::http::Response;
use crate::upstream::identity::{PUBLISHER, Publisher};
use crate::upstream::package;

const LONG_AGO: &str = "--faked-system-time 20200101T000000!";

struct Gpg<'a>(&'a Lab);

impl Gpg<'_> {
    fn run(&self, args: &str) -> Run {
        let flags = "--batch --yes --pinentry-mode loopback --passphrase=";
        self.0.run("gpg", &format!("{flags} {args}"))
    }

    /// Returns the key's fingerprint.
    fn generate(&self, options: &str, kind: &str) -> String {
        let made =
            self.run(&format!("{options} --status-fd 1 --quick-gen-key publisher {kind}")).ok();
        let line = made.stdout.lines().find(|line| line.contains("KEY_CREATED")).unwrap();
        line.split_whitespace().nth(3).unwrap().to_owned()
    }

    fn export(&self, key: &str) -> String {
        self.run(&format!("--armor --export {key}")).ok().stdout
    }

    /// Signs the list that the upstream has for the widget.
    fn sign(&self, options: &str) -> Vec<u8> {
        self.0.publish_binary("acme/widget", "1.2.0", b"#!/bin/sh\n");
        let list = "../upstream/acme/widget/1.2.0/SHA256SUMS";
        self.run(&format!("{options} --output ../signature --detach-sign {list}")).ok();
        self.0.bytes("../signature")
    }
}

impl Drop for Gpg<'_> {
    fn drop(&mut self) {
        self.0.run("gpgconf", "--kill gpg-agent").attempt();
    }
}

fn publish(lab: &Lab, keys: Vec<String>, signature: Vec<u8>) {
    let zip = package::holding("acme/widget", "1.2.0", b"#!/bin/sh\n");
    let publisher = Publisher { keys, sign: Arc::new(move |_| signature.clone()) };
    lab.upstream.publish("acme/widget", "1.2.0", &[("linux_amd64", zip)], &publisher);
}

#[test]
fn a_wrong_zip_list_or_signature_reaches_neither_cache_nor_mirror() {
    let zip = |version| format!("terraform-provider-widget_{version}_linux_amd64.zip");
    let list = ("SHA256SUMS", "SHA256SUMS");
    let signature = ("SHA256SUMS.sig", "SHA256SUMS.sig");
    let right = package::sha256(package::stand_in("acme/widget", "1.2.0", "linux_amd64"));
    for (swaps, words) in [
        (vec![(&*zip("1.0.0"), &*zip("1.2.0"))], right.as_str()),
        (vec![list], "signature"),
        (vec![signature], "signature"),
        (vec![list, signature], right.as_str()),
    ] {
        let lab = Lab::with_widget();
        for (from, to) in swaps {
            let wrong = lab.bytes(&format!("../upstream/acme/widget/1.0.0/{from}"));
            lab.write(&format!("../upstream/acme/widget/1.2.0/{to}"), wrong);
        }
        lab.tfbake("mirror").exits(1).says("acme/widget").says("expected").says(words);
        let stored = [lab.files("provider-mirror"), lab.files("../cache")].concat();
        assert!(stored.iter().all(|file| !lab.bytes(file).starts_with(b"PK")), "{stored:?}");
    }
}

#[test]
fn the_signer_is_found_among_several_keys_and_through_a_subkey() {
    needs!("gpg");
    let lab = Lab::with_widget();
    let gpg = Gpg(&lab);
    let key = gpg.generate("", "rsa2048 cert never");
    gpg.run(&format!("--quick-add-key {key} nistp256/ecdsa sign never")).ok();
    publish(&lab, vec![PUBLISHER.keys[0].clone(), gpg.export(&key)], gpg.sign(""));
    lab.tfbake("mirror --require-signature").ok().never_says("warning");
    assert!(lab.read("tfbake.lock").contains(&key));
    lab.tfbake("verify provider-mirror").ok().prints("signature rechecked");
}

#[test]
fn old_algorithms_that_the_engines_take_are_taken() {
    needs!("gpg");
    for (kind, options) in
        [("rsa1024", "--digest-algo SHA1"), ("dsa2048", ""), ("ed25519", "--textmode")]
    {
        let lab = Lab::with_widget();
        let gpg = Gpg(&lab);
        let key = gpg.generate("", &format!("{kind} sign never"));
        publish(&lab, vec![gpg.export(&key)], gpg.sign(options));
        lab.tfbake("mirror --require-signature").ok();
    }
}

#[test]
fn an_expired_key_verifies_with_a_warning() {
    needs!("gpg");
    let lab = Lab::with_widget();
    let gpg = Gpg(&lab);
    let key = gpg.generate(LONG_AGO, "ed25519 sign 1y");
    publish(&lab, vec![gpg.export(&key)], gpg.sign(LONG_AGO));
    lab.tfbake("mirror").env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true").exits(1).says("expired");
    lab.tfbake("mirror").ok().says("warning").says("has expired");
}

#[test]
fn a_key_that_is_listed_expired_and_renewed_counts_as_valid() {
    needs!("gpg");
    let lab = Lab::with_widget();
    let gpg = Gpg(&lab);
    let key = gpg.generate(LONG_AGO, "ed25519 sign 1y");
    let expired = gpg.export(&key);
    gpg.run(&format!("--quick-set-expire {key} never")).ok();
    let renewed = gpg.export(&key);
    for keys in [vec![expired.clone(), renewed.clone()], vec![renewed.clone(), expired]] {
        lab.remove("tfbake.lock provider-mirror ../cache");
        publish(&lab, keys, gpg.sign(""));
        let mirror = lab.tfbake("mirror").env("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true");
        mirror.ok().never_says("warning");
        lab.tfbake("verify provider-mirror").ok().prints("signature rechecked");
    }
}

#[test]
fn armor_that_terraform_takes_is_taken() {
    needs!("gpg", "terraform");
    let lab = Lab::with_widget();
    let gpg = Gpg(&lab);
    let armored = gpg.export(&gpg.generate("", "ed25519 sign never"));
    let signature = gpg.sign("");
    for key in [
        armored.replacen("BLOCK-----\n", "BLOCK----- \n", 1),
        armored.replacen("BLOCK-----\n", "BLOCK-----\nComment:x\n", 1),
        armored.replace('\n', "\r\n"),
        format!("Our key:\n\n{armored}\nThank you"),
    ] {
        lab.remove("tfbake.lock provider-mirror ../cache unit/.terraform unit/.terraform.lock.hcl");
        publish(&lab, vec![key], signature.clone());
        lab.run("terraform", "init").within("unit").ok();
        lab.tfbake("mirror --require-signature").ok();
        lab.tfbake("verify provider-mirror").ok().prints("signature rechecked");
    }
}

#[test]
fn a_key_that_cannot_be_used_is_explained_and_hides_no_other() {
    needs!("gpg");
    let lab = Lab::with_widget();
    let gpg = Gpg(&lab);
    let brainpool = gpg.export(&gpg.generate("", "brainpoolP256r1 sign never"));
    publish(&lab, vec![brainpool.clone()], gpg.sign(""));
    lab.tfbake("mirror").exits(1).says("the curve brainpoolP256r1").never_says("tampered");
    let cut = brainpool[..200].to_owned();
    publish(&lab, vec![cut.clone()], gpg.sign(""));
    let said = lab.tfbake("mirror").exits(1).says("not an armored OpenPGP public key");
    assert!(said.stderr.len() < 400, "{said}");

    let list = lab.bytes("../upstream/acme/widget/1.2.0/SHA256SUMS");
    publish(&lab, vec![brainpool, cut, PUBLISHER.keys[0].clone()], (PUBLISHER.sign)(&list));
    lab.tfbake("mirror --require-signature").ok();
}

#[test]
fn a_revoked_key_is_refused() {
    needs!("gpg");
    let lab = Lab::with_widget();
    let gpg = Gpg(&lab);
    let key = gpg.generate("", "ed25519 sign never");
    let signature = gpg.sign("");
    let revocation = format!("../home/.gnupg/openpgp-revocs.d/{key}.rev");
    lab.replace(&revocation, ":-----BEGIN", "-----BEGIN");
    gpg.run(&format!("--import {revocation}")).ok();
    publish(&lab, vec![gpg.export(&key)], signature);
    lab.tfbake("mirror").exits(1).says("revoked").says(&key);
}

#[test]
fn an_empty_key_list_passes_only_in_opentofus_registry() {
    let lab = Lab::with_widget();
    publish(&lab, Vec::new(), Vec::new());
    lab.tfbake("mirror").exits(1).says("no signing key");
    lab.tfbake("mirror --engine opentofu --require-signature")
        .exits(1)
        .says("signature is required");
    lab.tfbake("mirror --engine opentofu").ok().says("is not signed");
    assert!(lab.read("tfbake.lock").contains("first-use"));
}

#[test]
fn a_version_released_again_is_refused_and_the_old_bytes_are_kept() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let old = lab.bytes(WIDGET_ZIP);
    let lock = lab.read("tfbake.lock");
    let new = package::holding("acme/widget", "1.2.0", b"#!/bin/sh\necho other\n");
    lab.publish_zip("acme/widget", "1.2.0", new.clone());
    let said = lab.tfbake("mirror --upgrade").exits(1).says("released again");
    said.says(&package::sha256(&old)).says(&package::sha256(new));
    assert_eq!((lab.bytes(WIDGET_ZIP), lab.read("tfbake.lock")), (old, lock));
}

#[test]
fn a_missing_signature_is_not_taken_for_an_unsigned_package() {
    let lab = Lab::with_widget();
    lab.interfere(
        |request, reply| {
            if request.path.ends_with(".sig") { Response::new(404, "") } else { reply }
        },
    );
    lab.tfbake("mirror").exits(2).says("SHA256SUMS.sig");
}

#[test]
fn another_signer_than_the_locks_is_refused_under_locked_and_else_reported() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let lock = lab.read("tfbake.lock");
    let signer = lock.split("key = \"").nth(1).unwrap()[..40].to_owned();
    // They sort before and after any real key.
    for (other, forgotten) in [("0", "../cache provider-mirror"), ("F", "../cache"), ("F", "none")]
    {
        let other = other.repeat(40);
        // With its layer's seal, the entry would be refused as edited.
        lab.write("tfbake.lock", without_layers(&lock).replace(&signer, &other));
        lab.remove(forgotten);
        lab.tfbake("mirror --locked").exits(1).says("acme/widget").says(&other).says(&signer);
        lab.tfbake("mirror --json").ok().says(&other).prints(&other);
        assert_eq!(lab.read("tfbake.lock"), lock);
        lab.tfbake("verify provider-mirror --json").ok().prints(&signer);
    }
}
