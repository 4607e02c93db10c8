//! The ordinary ways of carrying an image: gzipped, as a directory, or with other images.

use crate::support::Lab;
use crate::support::images::{Loaded, REGISTRY, docker_turn};
use crate::support::tools::DOCKER;

/// Builds `old.tar` and `new.tar`, with widget 1.0.0 and 1.2.0. Returns their digests.
fn two_images(lab: &Lab, repository: &str) -> [String; 2] {
    [("old", "1.0.0"), ("new", "1.2.0")].map(|(name, version)| {
        lab.require(&[("acme/widget", version)]);
        let build = format!("build --base scratch --media-types oci --tag {repository}:{name}");
        lab.tfbake(&format!("{build} --output {name}.tar")).ok().digest()
    })
}

#[test]
fn every_command_reads_a_gzipped_archive_and_a_layout_directory() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::new();
    let [_, digest] = two_images(&lab, "registry.example/runner");
    let registry = lab.registry();
    lab.sh("gzip -k new.tar; cp new.tar.gz unnamed").ok();
    lab.skopeo("copy -q oci-archive:new.tar oci:carried:v2").ok();
    lab.remove("provider-mirror ../cache");
    for target in [
        "new.tar.gz",
        "unnamed",
        "carried",
        "oci:carried",
        "oci:carried:v2",
        "oci-archive:new.tar.gz:new",
        "docker-archive:new.tar:registry.example/runner:new",
    ] {
        lab.tfbake(&format!("verify {target} --digest {digest}")).ok().prints("is whole");
        for command in ["check --against", "sbom", "diff new.tar", "copy old.tar d.tar --since"] {
            lab.tfbake(command).arg(target).ok();
        }
        let copy = format!("copy {target} docker://{}/runner:v2", registry.host);
        assert_eq!(lab.tfbake(&copy).ok().digest(), digest);
        lab.tfbake("mirror --offline --pin-from").arg(target).ok();
        lab.remove("provider-mirror ../cache");
    }
}

#[test]
fn another_compression_is_named_and_a_damaged_gzip_is_refused() {
    let lab = Lab::new();
    two_images(&lab, "registry.example/runner");
    for (start, name) in [
        (&b"BZh9"[..], "bzip2"),
        (b"\xfd7zXZ", "xz"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
        (b"\x5e\x2a\x4d\x18", "zstd"),
        (b"PK\x03\x04", "zip"),
    ] {
        lab.write("packed", [start, &[0; 1024]].concat());
        lab.tfbake("verify packed").exits(2).says(&format!("compressed with {name}"));
    }
    lab.sh("gzip < new.tar | gzip > twice.tar.gz; gzip < new.tar | head -c -9 > cut.tar.gz").ok();
    lab.tfbake("verify twice.tar.gz").exits(2).says("compressed with gzip");
    lab.tfbake("verify cut.tar.gz").exits(2).says("cannot gunzip it");
}

#[test]
fn one_image_of_several_is_chosen_by_its_name_or_its_position() {
    needs!("skopeo");
    let lab = Lab::new();
    let [old, new] = two_images(&lab, "registry.example/runner");
    lab.skopeo("copy -q oci-archive:old.tar oci:both:v1").ok();
    lab.skopeo("copy -q oci-archive:new.tar oci:both:v2").ok();
    lab.sh("tar -cf both.tar -C both .").ok();
    lab.tfbake("verify both").exits(2).says("contains 2 images").says("oci:both:v1, oci:both:v2");
    lab.tfbake("sbom both.tar").exits(2).says("oci-archive:both.tar:v2");
    lab.tfbake("verify oci:both:v3").exits(2).says("no image of that name").says("oci:both:v2");
    for (target, digest) in [("oci:both:v1", &old), ("oci-archive:both.tar:@1", &new)] {
        lab.tfbake(&format!("copy {target} one.tar --digest {digest}")).ok();
        lab.tfbake(&format!("verify one.tar --digest {digest}")).ok();
    }
    lab.tfbake(&format!("verify oci:both:v1 --digest {old}")).exits(1).prints("also contains");
    lab.tfbake("diff oci:both:v1 oci:both:v2").exits(1).prints("1.0.0 -> 1.2.0");
}

#[test]
fn one_image_is_chosen_from_what_docker_has_saved() {
    needs!(DOCKER);
    let _turn = docker_turn();
    let lab = Lab::new();
    let [old, new] = ["registry.example/saved:old", "registry.example/saved:new"];
    two_images(&lab, "registry.example/saved");
    let _loaded = [Loaded(&lab, old), Loaded(&lab, new)];
    lab.sh(&format!(
        "docker load -i old.tar; docker load -i new.tar; docker save {old} {new} | gzip > both.tgz"
    ))
    .ok();
    lab.tfbake("verify both.tgz").exits(2).says("contains 2 images");
    lab.tfbake(&format!("verify docker-archive:both.tgz:{old}")).ok().prints("1.0.0");
    lab.tfbake(&format!("diff docker-archive:both.tgz:{new} new.tar")).ok();
}

#[test]
fn a_destination_that_tfbake_does_not_write_is_refused_and_nothing_is_made() {
    let lab = Lab::new();
    two_images(&lab, "registry.example/runner");
    lab.sh("mkdir layout; tar -xf old.tar -C layout").ok();
    let before = lab.files(".");
    for (destination, words) in [
        ("oci:carried:v1", "does not write to oci:"),
        ("oci-archive:carried.tar", "does not write to oci-archive:"),
        ("docker-archive:carried.tar:runner:v1", "does not write to docker-archive:"),
        ("dir:carried", "dir: is not supported"),
        ("docker-daemon:runner:v1", "docker-daemon: is not supported"),
        ("layout", "an OCI layout"),
        ("carried.tar.zst", "a plain .tar file"),
    ] {
        lab.tfbake("copy new.tar").arg(destination).exits(2).says(words);
    }
    let build = "build --base scratch --tag registry.example/runner:v1 --output oci:carried";
    lab.tfbake(build).exits(2).says("does not write to oci:");
    assert_eq!(lab.files("."), before);
}

#[test]
fn padding_after_an_archive_is_accepted_if_it_is_all_zeros() {
    let lab = Lab::new();
    let [_, digest] = two_images(&lab, "registry.example/runner");
    lab.sh("truncate -s +300M new.tar").ok();
    lab.tfbake(&format!("verify new.tar --digest {digest}")).ok();
    lab.sh("printf x >> new.tar").ok();
    lab.tfbake("verify new.tar").exits(1).prints("data after the mark");
}
