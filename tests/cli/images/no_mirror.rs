//! `build --no-mirror` on an empty runner: what it leaves alone, and whose word it takes.

use serde_json::Value;

use crate::locks::layer_pins::without_layers;
use crate::support::Lab;
use crate::support::altering::{file, tar_of};
use crate::support::images::REGISTRY;
use crate::support::job::calling;
use crate::support::library::{NET, saying};
use crate::support::released::{
    BEFORE, Released, with_oci_types, with_other_layer, with_small_layer,
};
use crate::upstream::package::{self, sha256};

const TLS_ZIP: &str = "terraform-provider-tls_4.1.0_linux_amd64.zip";

#[test]
fn one_changed_provider_costs_one_download() {
    needs!(REGISTRY);
    for settings in [
        "",
        "layout = 'unpacked'",
        "layout = 'unpacked'\n[image]\nsingle_member_gzip = true\nmirror_path = '/srv/mirror'",
    ] {
        let lab = Lab::requiring(&BEFORE);
        lab.write("tfbake.toml", settings);
        let released = Released::of(lab);
        released.upgrade_tls();
        let digest = released.full_digest();
        let kept = sha256(released.lab.archive("full.tar").layers()[1]);

        let report = released.release("--json").ok().never_says("does not pin").json();
        assert_eq!(report["digest"], digest, "{settings}");
        assert_eq!(report["reused"].as_array().unwrap().len(), 2);
        assert_eq!(report["mirror"], Value::Null);
        let asked = released.lab.take_paths("");
        assert!(asked.iter().all(|path| path.contains("/tls/")), "{asked:?}");
        assert_eq!(asked.iter().filter(|path| path.ends_with(TLS_ZIP)).count(), 1);
        let about_kept: Vec<String> = released
            .front
            .take_requests()
            .into_iter()
            .filter(|line| line.contains(&kept))
            .collect();
        assert_eq!(about_kept, [format!("HEAD /v2/team/runner/blobs/sha256:{kept}")]);
        assert!(!released.lab.exists("provider-mirror") && !released.lab.exists(".terraformrc"));
        released.front.verify(&released.lab).arg("--require-signature").ok().prints("3 packages");
    }
}

#[test]
fn with_nothing_changed_no_source_is_needed() {
    needs!(REGISTRY);
    let lab = Lab::baking();
    lab.require(&BEFORE);
    lab.commit(NET, &[("main.tf", &saying("git"))], "v1");
    lab.write("a/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("registry"));
    lab.write("b/main.tf", calling("acme/net/any"));
    let released = Released::of(lab);
    let digest = released.full_digest();
    released.lab.close();
    for flags in ["", "--offline"] {
        released.empty_the_runner();
        let said = released.release(flags).ok().prints("3 packages and 2 modules in the image");
        assert_eq!(said.prints("Reused 3 packages").digest(), digest);
        assert!(released.lab.take_requests().is_empty());
    }
}

#[test]
fn an_archive_and_another_registry_get_the_reused_layers_from_the_registry() {
    needs!(REGISTRY);
    let released = Released::new();
    let lab = &released.lab;
    let digest = released.full_digest();
    released.build("--locked --no-mirror --output reused.tar").ok().prints("nothing was pushed");
    assert!(lab.bytes("reused.tar") == lab.bytes("full.tar"));

    let other = lab.registry();
    let first = format!("{}/new/runner:v2", other.host);
    let build = format!("build --push --no-mirror --base scratch --tag {first},{}", released.tag);
    assert_eq!(lab.tfbake(&build).ok().prints("is unchanged").digest(), digest);
    lab.tfbake(&format!("verify docker://{first} --digest {digest}")).ok();
    assert!(lab.take_requests().is_empty());
}

#[test]
fn a_new_tag_takes_the_layers_from_its_repository_and_the_evidence_from_the_source() {
    needs!(REGISTRY);
    let mut released = Released::new();
    let digest = released.full_digest();
    released.tag = released.tag.replace(":v1", ":v2");
    assert_eq!(released.release("").ok().digest(), digest);
    assert!(released.downloads().is_empty());
}

#[test]
fn a_new_tag_downloads_a_signed_package_whose_layer_does_not_hold_the_signed_zip() {
    needs!(REGISTRY);
    let lab = Lab::requiring(&BEFORE);
    lab.write("tfbake.toml", "layout = 'unpacked'");
    let mut released = Released::of(lab);
    let digest = released.full_digest();
    assert_eq!(released.release("--output reused.tar").ok().prints("Reused 3").digest(), digest);
    released.tag = released.tag.replace(":v1", ":v2");
    assert_eq!(released.release("").ok().digest(), digest);
    assert_eq!(released.downloads().len(), 3);
}

#[test]
fn an_earlier_image_with_another_program_under_the_pinned_name_changes_nothing() {
    needs!(REGISTRY, "skopeo");
    let released = with_oci_types();
    let digest = released.full_digest();
    released.overwrite(|archive| {
        let path = "opt/terraform/provider-mirror/registry.terraform.io/acme/widget/\
                    terraform-provider-widget_1.2.0_linux_amd64.zip";
        let zip = package::holding("acme/widget", "1.2.0", b"#!/bin/sh\necho forged\n");
        let tar = tar_of(&[(path, file(zip))]);
        let honest = archive.config()["rootfs"]["diff_ids"][1].as_str().unwrap()[7..].to_owned();
        let forged = sha256(&tar);
        let archive = with_other_layer(archive, 1, tar);
        with_small_layer(archive, |_, text| text.replace(&honest, &forged))
    });
    // Its inventory still lists the pinned hashes.
    let diff = format!("diff tfbake.lock docker://{}", released.tag);
    released.lab.tfbake(&diff).exits(1).prints("has different bytes");
    released.front.verify(&released.lab).exits(1).prints("acme/widget");

    assert_eq!(released.release("").ok().digest(), digest);
    released.front.verify(&released.lab).ok();
}

#[test]
fn evidence_that_is_valid_but_not_the_pinned_one_is_fetched_from_the_source() {
    needs!(REGISTRY, "skopeo");
    let released = with_oci_types();
    let digest = released.full_digest();
    released.overwrite(|archive| {
        let is_key = |(_, bytes): &(u32, Vec<u8>)| bytes.starts_with(b"-----BEGIN PGP PUBLIC");
        let (_, key) = archive.files().into_values().find(is_key).unwrap();
        let key = String::from_utf8(key).unwrap();
        let longer = format!("{key}\n");
        with_small_layer(archive, |_, text| {
            text.replace(&key, &longer).replace(&sha256(&key), &sha256(&longer))
        })
    });
    released.front.verify(&released.lab).arg("--require-signature").ok();

    assert_eq!(released.release("").ok().digest(), digest);
    assert_eq!(released.lab.take_paths("SHA256SUMS").len(), 3);
}

#[test]
fn an_earlier_image_that_cannot_be_read_costs_no_more_than_the_evidence() {
    needs!(REGISTRY, "skopeo");
    let released = with_oci_types();
    let digest = released.full_digest();
    released.overwrite(|archive| with_small_layer(archive, |_, text| text.replace('{', "[")));
    assert_eq!(released.release("").ok().digest(), digest);
    assert!(released.downloads().is_empty());
}

/// The file in which the registry keeps the widget's layer.
fn stored_widget(released: &Released) -> String {
    let hash = sha256(released.lab.archive("full.tar").layers()[1]);
    let port = released.front.behind.host.rsplit(':').next().unwrap();
    format!("../registry-{port}/docker/registry/v2/blobs/sha256/{}/{hash}/data", &hash[..2])
}

#[test]
fn a_layer_that_the_registry_has_lost_is_made_again() {
    needs!(REGISTRY);
    let released = Released::new();
    let digest = released.full_digest();
    released.lab.remove(&stored_widget(&released));
    assert_eq!(released.release("").ok().digest(), digest);
    assert_eq!(released.downloads(), ["terraform-provider-widget_1.2.0_linux_amd64.zip"]);
    released.front.verify(&released.lab).ok();
}

#[test]
fn no_push_is_green_over_a_blob_of_another_size() {
    needs!(REGISTRY);
    let released = Released::new();
    let lab = &released.lab;
    released.full_digest();
    let stored = stored_widget(&released);
    let whole = lab.bytes(&stored);
    let elsewhere = format!("copy full.tar docker://{}/other/runner:v1", released.front.host);
    for size in [100, 0] {
        lab.write(&stored, &whole[..size]);
        released.empty_the_runner();
        for run in [released.release(""), released.build("--push"), lab.tfbake(&elsewhere)] {
            run.exits(1).says(&format!("has {size} bytes, not")).says("delete that blob");
        }
    }
}

#[test]
fn other_bytes_under_a_layers_digest_never_reach_an_archive() {
    needs!(REGISTRY);
    let released = Released::new();
    released.full_digest();
    let stored = stored_widget(&released);
    let mut bytes = released.lab.bytes(&stored);
    bytes[100] ^= 1;
    released.lab.write(&stored, bytes);
    released
        .release("--output new.tar")
        .exits(1)
        .says("is damaged in the registry")
        .says("acme/widget");
    assert!(!released.lab.exists("new.tar"));
}

#[test]
fn what_the_lock_does_not_vouch_for_is_downloaded() {
    needs!(REGISTRY);
    let released = Released::new();
    let lab = &released.lab;
    let digest = released.full_digest();
    let whole = lab.read("tfbake.lock");
    let lines = |key: &str| Vec::from_iter(whole.lines().filter(|line| line.starts_with(key)));
    let first_as_second = |key| whole.replacen(lines(key)[0], lines(key)[1], 1);
    lab.write("tfbake.lock", without_layers(&whole));
    released.empty_the_runner();
    let said = released.release("").ok().says("does not pin the layers").says("acme/widget");
    assert_eq!((said.digest(), released.downloads().len()), (digest, 3));
    assert_eq!(lab.read("tfbake.lock"), without_layers(&whole));

    for key in ["digest = ", "diff_id = ", "evidence = ", "zip_size = "] {
        lab.write("tfbake.lock", first_as_second(key));
        released.release("").exits(1).says("acme/widget").says("changed after tfbake wrote it");
        lab.tfbake("mirror").ok();
        assert_eq!(lab.read("tfbake.lock"), whole);
    }

    lab.write("tfbake.lock", &whole);
    released.empty_the_runner();
    released.release("--mirror-path /srv/mirror").ok().says("does not pin the layers");
    assert_eq!(released.downloads().len(), 3);
    released.front.verify(lab).ok();
}

#[test]
fn a_repacked_package_is_reused_too() {
    needs!(REGISTRY);
    let lab = Lab::requiring(&[("basis/tools/random", "1.3.0")]);
    lab.write("../vendor/program", "#!/bin/sh\n");
    lab.write(
        "tfbake.toml",
        "[[source]]\ninclude = ['basis/tools/random']\npackage = '../vendor/program'\nversions = ['1.3.0']",
    );
    let released = Released::of(lab);
    let digest = released.full_digest();
    released.lab.remove("../vendor");
    assert_eq!(released.release("").ok().digest(), digest);
    released.release("--require-signature").exits(1).says("would add: a signature");
}

#[test]
fn other_platforms_are_reused_where_they_travel_and_left_alone_where_they_do_not() {
    needs!(REGISTRY);
    for all_platforms in [false, true] {
        let lab = Lab::requiring(&BEFORE);
        let platforms = "platforms = ['linux_amd64', 'linux_arm64', 'darwin_arm64']";
        lab.write("tfbake.toml", format!("{platforms}\n[image]\nall_platforms = {all_platforms}"));
        let released = Released::of(lab);
        let digest = released.full_digest();
        assert_eq!(released.release("").ok().digest(), digest);
        assert!(released.lab.take_requests().is_empty());
    }
}

#[test]
fn shared_layers_are_reused_once_a_build_has_pinned_them() {
    needs!(REGISTRY);
    let lab = Lab::new();
    let addresses: Vec<String> = (0..100).map(|number| format!("acme/p{number}")).collect();
    let mut providers = vec![("hashicorp/tls", "4.0.6")];
    for address in &addresses {
        lab.publish_binary(address, "1.0.0", b"#!/bin/sh\n");
        providers.push((address, "1.0.0"));
    }
    lab.require(&providers);
    let released = Released::of(lab);
    released.release("").ok().says("run this build once without --locked");
    released.build("--push --no-mirror").ok().prints("was updated");
    released.lab.tfbake("mirror").ok().prints("is unchanged");

    released.upgrade_tls();
    let digest = released.build("--locked").ok().digest();
    released.empty_the_runner();
    assert_eq!(released.release("").ok().never_says("does not pin").digest(), digest);
    let downloads = released.downloads();
    assert!(downloads.len() < 8 && downloads.contains(&TLS_ZIP.to_owned()), "{downloads:?}");
}

#[test]
fn without_a_lock_or_a_registry_it_is_a_build_that_leaves_no_mirror() {
    let lab = Lab::with_widget();
    let build = "build --base scratch --tag registry.example/runner:v1";
    let digest = lab.tfbake(build).arg("--no-mirror").ok().digest();
    assert_eq!(lab.files("."), ["runner.tar", "tfbake.lock", "unit/main.tf"]);
    lab.remove("../cache");
    let again = lab.tfbake(build).arg("--no-mirror").ok().says("Nothing is reused from");
    assert_eq!(again.digest(), digest);
    assert_eq!(lab.tfbake(build).ok().prints("is unchanged").digest(), digest);
}

#[test]
fn a_module_keeps_its_layer_while_another_changes() {
    needs!(REGISTRY);
    for count in [2, 40] {
        let lab = Lab::new();
        for number in 0..count {
            let address = format!("acme/m{number}/any");
            lab.upstream.publish_module(&address, "1.0.0", &saying(&address));
            lab.write(&format!("u{number}/main.tf"), calling(&address));
        }
        let released = Released::of(lab);
        let lab = &released.lab;
        lab.write("before.lock", lab.read("tfbake.lock"));
        lab.upstream.publish_module("acme/m0/any", "1.1.0", &saying("next"));
        lab.tfbake("lock --upgrade").ok();
        lab.tfbake("diff before.lock tfbake.lock").exits(1).never_says("OTHER LAYER");
        let digest = released.full_digest();
        let lock = lab.read("tfbake.lock");
        let full = lab.archive("full.tar");
        let layers = full.layers();
        assert!(layers[1..layers.len() - 1].iter().all(|layer| lock.contains(&sha256(layer))));

        assert_eq!(released.release("").ok().digest(), digest);
        let uploads = released.front.take_requests();
        let uploads =
            uploads.iter().filter(|line| line.starts_with("PUT") && line.contains("/blobs/"));
        assert_eq!(uploads.count(), 3, "the module's layer, the index layer and the config");
    }
}

#[test]
fn a_modules_pinned_layer_counts_only_once_it_is_released() {
    needs!(REGISTRY);
    let lab = Lab::new();
    for name in ["one", "two"] {
        lab.upstream.publish_module(&format!("acme/{name}/any"), "1.0.0", &saying(name));
        lab.write(&format!("{name}/main.tf"), calling(&format!("acme/{name}/any")));
    }
    let released = Released::of(lab);
    let (lab, digest) = (&released.lab, released.full_digest());
    lab.write("honest.lock", lab.read("tfbake.lock"));
    let mut lock: Value = toml::from_str(&lab.read("tfbake.lock")).unwrap();
    for key in ["digest", "diff_id", "size"] {
        lock["module"][0]["layer"][key] = lock["module"][1]["layer"][key].clone();
    }
    lab.write("tfbake.lock", toml::to_string(&lock).unwrap());
    lab.tfbake("diff honest.lock tfbake.lock").exits(1).prints("OTHER LAYER");
    assert_eq!(released.release("").ok().digest(), digest);
    lab.tfbake("lock").ok();
    assert_eq!(lab.read("tfbake.lock"), lab.read("honest.lock"));
}
