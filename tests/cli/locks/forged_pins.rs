//! A `[package.layer]` that was changed and sealed again, for a layer that the registry has.

use flate2::read::MultiGzDecoder;
use serde_json::json;

use crate::support::Lab;
use crate::support::altering::{Item, file, link, tar_of};
use crate::support::images::{Archive, REGISTRY, entries};
use crate::support::released::{Released, with_oci_types, with_other_layer, with_small_layer};
use crate::upstream::package::{self, sha256};

const FOLDER: &str = "opt/terraform/provider-mirror/registry.terraform.io/acme/widget";
const ZIP: &str = "opt/terraform/provider-mirror/registry.terraform.io/acme/widget/\
                   terraform-provider-widget_1.2.0_linux_amd64.zip";

/// The widget's layer with these entries added or replaced, and a word of what is wrong with it.
fn forgeries(honest: &Archive) -> Vec<(Vec<u8>, &'static str)> {
    let other_zip = package::holding("acme/widget", "1.2.0", b"#!/bin/sh\necho forged\n");
    let changes = [
        ("bin/terraform".to_owned(), Item::Program(b"forged".into()), "changes /bin/terraform"),
        (ZIP.to_owned(), file(&other_zip), "has different bytes"),
        (ZIP.replace("1.2.0", "1.9.0"), file(&other_zip), "widget_1.9.0"),
        (ZIP.to_owned(), link("/bin/sh"), "also changes"),
        (format!("{FOLDER}/"), Item::FolderWithMode(0o777), "also changes"),
        (".wh.etc".to_owned(), file(""), "changes /.wh.etc"),
    ];
    let forge = |(name, item, words): (String, Item, _)| {
        let mut items = Vec::new();
        for (own, (_, bytes)) in entries(MultiGzDecoder::new(honest.layers()[1])) {
            if own != name {
                let item = if own.ends_with('/') { Item::Folder } else { file(bytes) };
                items.push((own, item));
            }
        }
        items.push((name, item));
        (tar_of(&items), words)
    };
    changes.into_iter().map(forge).collect()
}

/// The image with this in the place of the widget's layer, and an inventory that names it.
fn with_widget_layer(archive: Archive, tar: &[u8]) -> Archive {
    let honest = archive.config()["rootfs"]["diff_ids"][1].as_str().unwrap()[7..].to_owned();
    let archive = with_other_layer(archive, 1, tar.to_vec());
    with_small_layer(archive, |_, text| text.replace(&honest, &sha256(tar)))
}

/// Changes the lock's first entry, which is the widget's, and seals it again.
fn edit_entry(lock: &str, change: impl FnOnce(&mut toml::Value)) -> String {
    let mut lock: toml::Table = lock.parse().unwrap();
    let entry = &mut lock["package"][0];
    change(entry);
    let layer = &entry["layer"];
    let hex = |key: &str| &layer[key].as_str().unwrap()[7..];
    let sealed = json!([
        layer["recipe"],
        "registry.terraform.io/acme/widget 1.2.0 linux_amd64",
        [entry["zh"], layer["evidence"]],
        [entry["h1"], null],
        {"key": entry["key"], "trust": "signed"},
        [hex("digest"), hex("diff_id")],
        [layer["size"], layer["zip_size"]],
    ]);
    entry["layer"]["seal"] = sha256(sealed.to_string()).into();
    lock.to_string()
}

fn pin_layer(entry: &mut toml::Value, tar: &[u8]) {
    let digest = format!("sha256:{}", sha256(tar));
    entry["layer"]["digest"] = digest.clone().into();
    entry["layer"]["diff_id"] = digest.into();
    entry["layer"]["size"] = (tar.len() as i64).into();
}

/// Pushes the image with this layer under `tag`, and pins the layer in the lock.
fn plant(released: &Released, honest_lock: &str, tar: &[u8], tag: &str) {
    let lab = &released.lab;
    lab.save("forged.tar", &with_widget_layer(lab.archive("full.tar"), tar));
    let to = format!("docker://{}/team/runner:{tag}", released.front.behind.host);
    let flags = "-q --preserve-digests --dest-tls-verify=false";
    lab.skopeo(&format!("copy {flags} oci-archive:forged.tar {to}")).ok();
    lab.write("tfbake.lock", edit_entry(honest_lock, |entry| pin_layer(entry, tar)));
    released.empty_the_runner();
}

#[test]
fn a_layer_that_the_tags_have_not_released_is_checked_and_made_again() {
    needs!(REGISTRY, "skopeo");
    let released = with_oci_types();
    let digest = released.full_digest();
    let lock = released.lab.read("tfbake.lock");
    for (tar, words) in forgeries(&released.lab.archive("full.tar")) {
        plant(&released, &lock, &tar, "other");
        let said = released.release("").ok().says(words).says("find out who changed the lock");
        assert_eq!(said.digest(), digest);
    }
}

#[test]
fn a_released_layer_is_checked_whenever_the_build_reads_it() {
    needs!(REGISTRY, "skopeo");
    let released = with_oci_types();
    let lab = &released.lab;
    released.full_digest();
    let lock = lab.read("tfbake.lock");
    let other_registry = lab.registry();
    let elsewhere = format!("{}/runner:v1", other_registry.host);
    for (tar, words) in forgeries(&lab.archive("full.tar")) {
        plant(&released, &lock, &tar, "v1");
        for flags in ["--output new.tar".to_owned(), format!("--tag {elsewhere}")] {
            released.release(&flags).exits(1).says("acme/widget").says(words);
        }
    }
    assert!(!lab.exists("new.tar") && lab.digest_of(&elsewhere).is_none());
}

#[test]
fn the_layer_of_another_package_is_not_reused() {
    needs!(REGISTRY);
    let released = with_oci_types();
    let lab = &released.lab;
    let digest = released.full_digest();
    let lock = lab.read("tfbake.lock");
    let of_random = lock.parse::<toml::Table>().unwrap()["package"][1]["layer"].clone();
    let swap = |entry: &mut toml::Value| {
        for key in ["digest", "diff_id", "size"] {
            entry["layer"][key] = of_random[key].clone();
        }
    };
    lab.write("tfbake.lock", edit_entry(&lock, swap));
    assert_eq!(released.release("").ok().says("it is not reused").digest(), digest);
}

#[test]
fn a_hash_that_the_publisher_has_not_signed_is_not_released_with_its_layer() {
    needs!(REGISTRY, "skopeo");
    let released = with_oci_types();
    let lab = &released.lab;
    released.full_digest();
    let lock = lab.read("tfbake.lock");

    // A project of its own gives the right pin and layer of the forger's zip.
    let forger = Lab::with_widget();
    forger.publish_binary("acme/widget", "1.2.0", b"#!/bin/sh\necho forged\n");
    forger.tfbake("build --base scratch --tag registry.example/runner:v1").ok();
    let to = format!("docker://{}/team/runner:other", released.front.host);
    forger.tfbake("copy runner.tar").arg(to).ok();
    let forged = forger.read("tfbake.lock").parse::<toml::Table>().unwrap()["package"][0].clone();
    let swap = |entry: &mut toml::Value| {
        let evidence = entry["layer"]["evidence"].clone();
        *entry = forged;
        entry["layer"]["evidence"] = evidence;
    };
    lab.write("tfbake.lock", edit_entry(&lock, swap));
    released.release("--require-signature").exits(1).says("acme/widget");
    released.front.verify(lab).ok();
}

#[test]
fn diff_shows_a_forged_layer_between_two_images_and_between_two_locks() {
    let lab = Lab::with_widget();
    lab.tfbake("build --base scratch --tag registry.example/runner:v1 --media-types oci").ok();
    for (tar, words) in forgeries(&lab.archive("runner.tar")) {
        lab.save("forged.tar", &with_widget_layer(lab.archive("runner.tar"), &tar));
        for (args, side) in [
            ("runner.tar forged.tar", "new"),
            ("forged.tar runner.tar --markdown", "old"),
            ("tfbake.lock forged.tar --json", "new"),
        ] {
            let said = lab.tfbake(&format!("diff {args}")).exits(1).prints("acme/widget");
            said.prints(&format!("its layer in the {side} image")).prints(words);
        }
        let under_the_honest_diff_id = lab.archive("runner.tar").edit(|archive, manifest, _| {
            archive.store(&mut manifest["layers"][1], tar.clone());
        });
        lab.save("forged.tar", &under_the_honest_diff_id);
        for old in ["runner.tar", "tfbake.lock"] {
            lab.tfbake(&format!("diff {old} forged.tar")).exits(1).prints(words);
        }
        lab.write("forged.lock", edit_entry(&lab.read("tfbake.lock"), |it| pin_layer(it, &tar)));
        let said = lab.tfbake("diff tfbake.lock forged.lock").exits(1).prints("acme/widget");
        said.prints("OTHER LAYER is pinned").prints(&sha256(&tar));
    }
}

#[test]
fn diff_reads_the_layer_of_a_package_that_is_new() {
    let lab = Lab::requiring(&[("acme/widget", "1.0.0")]);
    let build = "build --base scratch --tag registry.example/runner:v1 --media-types oci";
    lab.tfbake(build).arg("--output=old.tar").ok();
    lab.require(&[("acme/widget", "1.2.0")]);
    lab.tfbake(build).ok();
    lab.tfbake("diff old.tar runner.tar").exits(1).never_says("its layer");

    let (tar, words) = forgeries(&lab.archive("runner.tar")).remove(0);
    lab.save("forged.tar", &with_widget_layer(lab.archive("runner.tar"), &tar));
    lab.tfbake("diff old.tar forged.tar").exits(1).prints("1.0.0 -> 1.2.0").prints(words);
    lab.tfbake("copy forged.tar delta.tar --since forged.tar").ok();
    lab.tfbake("diff old.tar delta.tar").exits(1).prints("was not read");
}
