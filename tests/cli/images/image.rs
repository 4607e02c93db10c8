//! What `build` puts into an image, and where it puts the image.

use std::collections::HashSet;
use std::io::Read;

use serde_json::json;

use crate::support::images::{BaseLayer, REGISTRY, entries};
use crate::support::{Lab, WIDGET_ZIP, noise, requiring};

const SCRATCH: &str = "build --base scratch --tag registry.example/runner:v1";

#[test]
fn the_same_inputs_give_the_same_digest_anywhere() {
    let lab = Lab::with_widget();
    let digest = lab.tfbake(SCRATCH).ok().digest();
    lab.write("else where/main.tf", requiring(&[("acme/widget", "~> 1.0")]));
    let elsewhere = lab.tfbake("build --base scratch --tag other.example/name:v2 --cache-dir c");
    assert_eq!(elsewhere.within("else where").env("TZ", "Asia/Tokyo").ok().digest(), digest);
    lab.tfbake(SCRATCH).env("SOURCE_DATE_EPOCH", "1700000000").ok();
    assert_eq!(lab.archive("runner.tar").config()["created"], "2023-11-14T22:13:20Z");
}

#[test]
fn one_changed_provider_changes_two_layers() {
    let lab = Lab::new();
    let layers = |widget| {
        lab.require(&[
            ("acme/widget", widget),
            ("hashicorp/tls", "4.1.0"),
            ("hashicorp/random", "3.7.2"),
        ]);
        lab.tfbake(SCRATCH).ok();
        lab.archive("runner.tar").layers().into_iter().map(<[u8]>::to_vec).collect::<HashSet<_>>()
    };
    assert_eq!(layers("1.0.0").difference(&layers("1.2.0")).count(), 2);
}

#[test]
fn many_packages_share_layers() {
    let lab = Lab::new();
    let names = Vec::from_iter((0..130).map(|number| format!("acme/p{number}")));
    names.iter().for_each(|name| lab.publish_binary(name, "1.0.0", b"#!/bin/sh\n"));
    lab.require(&Vec::from_iter(names.iter().map(|name| (name.as_str(), "1.0.0"))));
    lab.tfbake(SCRATCH).ok();
    assert!(lab.archive("runner.tar").layers().len() <= 100);
    lab.tfbake("verify runner.tar").ok().prints("130 packages");
}

#[test]
fn added_files_and_variables_are_in_the_image() {
    let lab = Lab::with_widget();
    lab.write_script("sops", "true");
    lab.write("certs/site.crt", "a CA");
    lab.tfbake(SCRATCH)
        .arg("--add=sops:/usr/local/bin/")
        .arg("--add=certs:/etc/site")
        .arg("--env=A=b=c")
        .ok();
    let archive = lab.archive("runner.tar");
    let files = archive.files();
    assert_eq!((files["usr/local/bin/sops"].0, files["etc/site/site.crt"].0), (0o755, 0o644));
    assert_eq!(files["root/"].0, 0o700);
    assert_eq!(files[&format!("opt/terraform/{WIDGET_ZIP}")].1, lab.bytes(WIDGET_ZIP));
    assert!(files.contains_key("opt/terraform/provider-mirror/.wh..wh..opq"));
    assert!(archive.config()["config"]["Env"].as_array().unwrap().contains(&json!("A=b=c")));
}

#[test]
fn a_file_that_is_not_tfbakes_archive_is_not_overwritten() {
    let lab = Lab::with_widget();
    lab.write("runner.tar", "mine");
    lab.tfbake(SCRATCH).exits(2).says("runner.tar");
    assert_eq!(lab.read("runner.tar"), "mine");
}

#[test]
fn unpacked_layers_hold_the_same_files_in_one_gzip_member_or_many() {
    needs!("skopeo");
    let lab = Lab::with_widget();
    let binary = noise(300_000);
    lab.publish_binary("acme/widget", "1.2.0", &binary);
    let path = "opt/terraform/provider-mirror/registry.terraform.io/acme/widget/1.2.0/linux_amd64/terraform-provider-widget_v1.2.0";
    for flags in ["", "--single-member-gzip"] {
        lab.tfbake(&format!("{SCRATCH} --layout unpacked {flags}")).ok();
        lab.tfbake("verify runner.tar").ok().prints("no zip to recheck its signature");
        lab.remove("plain");
        lab.skopeo("copy -q --dest-decompress oci-archive:runner.tar dir:plain").ok();
        let layers = lab.files("plain").into_iter().map(|file| lab.bytes(&file));
        let largest = layers.max_by_key(Vec::len).unwrap();
        assert!(entries(&largest[..])[path] == (0o755, binary.clone()));

        let archive = lab.archive("runner.tar");
        let mut first_member = Vec::new();
        flate2::read::GzDecoder::new(archive.layers()[1]).read_to_end(&mut first_member).unwrap();
        assert_eq!(first_member == largest, !flags.is_empty());
    }
}

#[test]
fn it_pushes_only_when_asked_and_says_what_the_tag_had() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::requiring(&[("acme/widget", "1.0.0")]);
    let registry = lab.registry();
    let [tag, fixed] = ["latest", "r1"].map(|tag| format!("{}/team/runner:{tag}", registry.host));
    let build = format!("build --base {} --tag {tag}", lab.small_base(&registry));
    lab.tfbake(&build).env("PUSH", "false").ok();
    lab.tfbake(&build).env("PUSH", "true").arg("--no-push").ok();
    lab.tfbake(&build).env("PUSH", "maybe").exits(2);
    assert_eq!(lab.digest_of(&tag), None);

    let first = lab.tfbake(&format!("{build} --tag {fixed}")).env("PUSH", "true").ok().digest();
    assert_eq!(
        [lab.digest_of(&tag), lab.digest_of(&fixed)],
        [Some(first.clone()), Some(first.clone())]
    );
    lab.require(&[("acme/widget", "1.2.0")]);
    let report = lab.tfbake(&format!("{build} --push --json")).ok().says("To roll back").json();
    assert_eq!(report["tags"][0]["previous"], first);
    assert_eq!(report["dropped"][0]["version"], "1.0.0");
    assert_eq!(report["digest"].as_str(), lab.digest_of(&tag).as_deref());
}

#[test]
fn the_bases_config_and_media_types_are_kept() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = format!("{}/tools/base:v1", registry.host);
    let variables = ["CHECKPOINT_DISABLE=0", "TF_PLUGIN_CACHE_DIR=/opt/terraform/provider-mirror/"];
    let settings = json!({"User": "runner", "Env": variables, "Healthcheck": {"Test": ["NONE"]}});
    lab.push_base(&base, &[("amd64", &BaseLayer::marked("amd64"))], &settings);
    let build = format!("build --base {base} --tag registry.example/runner:v1");
    lab.tfbake(&build).exits(1).prints("TF_PLUGIN_CACHE_DIR");
    let build = build + " --no-check";
    lab.tfbake(&build).ok();

    let archive = lab.archive("runner.tar");
    let config = &archive.config()["config"];
    assert_eq!(
        (&config["User"], &config["Healthcheck"]),
        (&settings["User"], &settings["Healthcheck"])
    );
    let variables = config["Env"].to_string();
    assert!(variables.contains("TF_CLI_CONFIG_FILE=/opt/terraform/terraformrc"), "{variables}");
    assert!(
        variables.contains("CHECKPOINT_DISABLE=1") && !variables.contains("CHECKPOINT_DISABLE=0")
    );
    assert!(!archive.manifest().to_string().contains("vnd.docker"));
    lab.tfbake(&build).arg("--media-types=docker").ok();
    assert!(!lab.archive("runner.tar").manifest().to_string().contains("vnd.oci"));
}

#[test]
fn each_linux_platform_takes_its_own_entry_of_the_base() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = lab.small_base(&registry);
    let tag = format!("{}/team/runner:v1", registry.host);
    let build = format!("build --base {base} --tag {tag} --push");
    let digest =
        lab.tfbake(&build).arg("--platform=linux_amd64,linux_arm64,darwin_arm64").ok().digest();
    for architecture in ["amd64", "arm64"] {
        lab.skopeo(&format!("--override-os linux --override-arch {architecture} copy -q docker://{tag} oci-archive:one.tar")).ok();
        let files = lab.archive("one.tar").files();
        assert_eq!(files["etc/base"].1, architecture.as_bytes());
        let zips = Vec::from_iter(files.keys().filter(|path| path.ends_with(".zip")));
        assert!(
            zips.len() == 1 && zips[0].ends_with(&format!("linux_{architecture}.zip")),
            "{zips:?}"
        );
    }
    assert_eq!(lab.tfbake(&format!("copy docker://{tag} both.tar")).ok().digest(), digest);
    lab.tfbake("verify both.tar --digest").arg(digest).ok().prints("2 packages");

    lab.push_base(&base, &[("arm64", &BaseLayer::marked("arm64"))], &json!({}));
    lab.tfbake(&build).exits(2).says("linux/amd64").says("linux/arm64");
}

#[test]
fn the_base_follows_its_tag_unless_it_is_locked() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = lab.small_base(&registry);
    lab.write(
        "tfbake.toml",
        format!("[image]\nbase = '{base}'\ntag = 'registry.example/runner:v1'"),
    );
    let first = lab.tfbake("build").ok().digest();
    let old_base = lab.digest_of(&base).unwrap();
    lab.push_base(&base, &[("amd64", &BaseLayer::marked("newer"))], &json!({}));
    assert_eq!(lab.tfbake("build --locked").ok().says("has moved").digest(), first);
    lab.tfbake("mirror").ok().prints("is unchanged");
    lab.tfbake("mirror --upgrade-base").ok().says(&old_base).says(&lab.digest_of(&base).unwrap());
    assert_ne!(lab.tfbake("build --locked").ok().digest(), first);
}
