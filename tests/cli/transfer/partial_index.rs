//! Archives as `docker save` makes them on the containerd store: a whole index, and some of its images.

use serde_json::Value;

use crate::support::Lab;
use crate::support::images::REGISTRY;
use crate::upstream::identity::PUBLISHER;
use crate::upstream::package;

/// An image for amd64, arm64 and s390x, unpacked in `image/`.
fn with_index() -> (Lab, Value) {
    let lab = Lab::with_widget();
    let zips = ["linux_amd64", "linux_arm64", "linux_s390x"]
        .map(|platform| (platform, package::stand_in("acme/widget", "1.2.0", platform)));
    lab.upstream.publish("acme/widget", "1.2.0", &zips, &PUBLISHER);
    let build = "build --base scratch --tag registry.example/runner:v1 --platform";
    lab.tfbake(build).arg("linux_amd64,linux_arm64,linux_s390x").ok();
    lab.sh("mkdir image; tar -xf runner.tar -C image").ok();
    let index = lab.archive("runner.tar").manifest();
    (lab, index)
}

fn path(descriptor: &Value) -> String {
    format!("image/blobs/{}", descriptor["digest"].as_str().unwrap().replace(':', "/"))
}

/// The manifest, the config, the package's layer and the last layer. The first layer is shared.
fn own_blobs(lab: &Lab, entry: &Value) -> [String; 4] {
    let manifest: Value = serde_json::from_str(&lab.read(&path(entry))).unwrap();
    [entry, &manifest["config"], &manifest["layers"][1], &manifest["layers"][2]].map(path)
}

fn save_without(lab: &Lab, blobs: &[String]) {
    lab.remove(&blobs.join(" "));
    lab.sh("tar -cf saved.tar -C image .").ok();
}

#[test]
fn what_is_there_is_verified_and_copied_and_what_is_not_is_named() {
    needs!(REGISTRY, "skopeo");
    // All of an image may be gone, or all but its manifest, or its layers alone.
    for kept in 0..3 {
        let (lab, index) = with_index();
        let digest = lab.tfbake("verify runner.tar --json").ok().json()["digest"].clone();
        let digest = digest.as_str().unwrap();
        let registry = lab.registry();
        let tag = format!("{}/team/runner:v1", registry.host);
        let push = format!("copy saved.tar docker://{tag}");

        save_without(&lab, &own_blobs(&lab, &index["manifests"][2])[kept..]);
        let said = lab.tfbake(&format!("verify saved.tar --digest {digest}")).ok();
        said.prints("without linux/s390x").says("warning").never_says("is whole");
        assert_eq!(lab.tfbake("verify saved.tar --json").ok().json()["left_out"], "linux/s390x");
        lab.tfbake("copy saved.tar again.tar").ok().says("does not have linux/s390x");
        lab.tfbake(&format!("verify again.tar --digest {digest}")).ok().prints("2 packages");
        lab.tfbake(&format!("{push} --digest {digest}")).exits(1).says("does not have linux/s390x");
        lab.tfbake(&push).ok().says(&format!("the digest changes from {digest}"));
        lab.tfbake(&format!("verify docker://{tag}")).ok().prints("2 packages");
        lab.tfbake("check --against saved.tar --platform linux_s390x").exits(1);

        save_without(&lab, &own_blobs(&lab, &index["manifests"][1])[kept..]);
        let pushed = lab.tfbake(&push).ok().digest();
        assert_eq!(index["manifests"][0]["digest"], pushed);
        assert_eq!(lab.digest_of(&tag), Some(pushed));
    }
}

#[test]
fn an_image_that_lacks_only_a_part_is_damaged() {
    for blob in 1..4 {
        let (lab, index) = with_index();
        save_without(&lab, &own_blobs(&lab, &index["manifests"][1])[blob..=blob]);
        let said = lab.tfbake("verify saved.tar").attempt();
        assert_ne!(said.status, Some(0), "{said}");
    }
}

#[test]
fn an_index_with_none_of_its_images_is_refused() {
    let (lab, index) = with_index();
    lab.remove("image/manifest.json");
    save_without(&lab, &[0, 1, 2].map(|entry| path(&index["manifests"][entry])));
    lab.tfbake("verify saved.tar").exits(1).prints("has none of the images");
}

#[test]
fn a_delta_that_lacks_every_layer_keeps_its_whole_index() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::new();
    let registry = lab.registry();
    let base = lab.small_base(&registry);
    lab.tfbake(&format!("copy docker://{base} delta.tar --since docker://{base}")).ok();
    let import = lab.tfbake(&format!("copy delta.tar docker://{base}-again")).ok();
    assert_eq!(Some(import.never_says("warning").digest()), lab.digest_of(&base));
}
