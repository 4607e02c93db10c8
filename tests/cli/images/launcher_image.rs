//! The lock pins the image that the launcher comes from, and a release reuses the launcher's layer.

use serde_json::json;

use super::base_record::Team;
use crate::support::images::{BaseLayer, REGISTRY};
use crate::support::tools;
use crate::upstream::package::sha256;

/// Moves the tag to an image whose tfbake ends in this word, and returns the hash of its layer.
fn publish_tfbake(team: &Team, word: &str) -> String {
    let program = [&tools::stand_in_launcher(), word.as_bytes()].concat();
    let layer = BaseLayer::of(&[("usr/local/bin/tfbake", program)], &[]);
    let image = format!("{}/tfbake:v1", team.front.behind.host);
    team.lab.push_base(&image, &[("amd64", &layer)], &json!({}));
    team.configure(&format!("launcher = 'docker://{}/tfbake:v1'", team.front.host));
    layer.hash()
}

fn launcher_of(team: &Team) -> Vec<u8> {
    team.on_an_empty_runner("build").ok();
    team.lab.archive("runner.tar").files().remove("opt/tfbake/tfbake").unwrap().1
}

#[test]
fn it_stays_at_its_digest_until_an_upgrade() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    team.on_an_empty_runner("lock").ok();
    publish_tfbake(&team, "first");
    team.lab.tfbake("check --locked").exits(1).prints("would add: launcher docker://");
    team.release("").exits(1).says("would add: launcher docker://");
    team.on_an_empty_runner("lock").ok().says("The launcher is taken from");
    team.lab.tfbake("check --locked").ok();

    let mut pinned = "first";
    for (word, flag) in [("second", "--upgrade-base"), ("third", "--upgrade")] {
        publish_tfbake(&team, word);
        team.lab.write("before.lock", team.lab.read("tfbake.lock"));
        assert!(launcher_of(&team).ends_with(pinned.as_bytes()));
        assert_eq!(team.lab.read("tfbake.lock"), team.lab.read("before.lock"));

        team.on_an_empty_runner(&format!("lock {flag}")).ok();
        team.lab.tfbake("diff before.lock tfbake.lock").exits(1).prints("the launcher");
        assert!(launcher_of(&team).ends_with(word.as_bytes()));
        pinned = word;
    }
}

#[test]
fn a_release_takes_the_layer_of_the_last_one_and_no_other() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    let source = publish_tfbake(&team, "first");
    team.on_an_empty_runner("lock").ok();
    let digest = team.release("").ok().digest();
    assert!(team.has_downloaded(&source));
    assert_eq!(team.release("").ok().digest(), digest);
    assert!(!team.has_downloaded(&source));
    team.release("--output reused.tar").ok();
    team.lab.tfbake(&format!("verify reused.tar --digest {digest}")).ok();

    // The repository has this blob, and has released it as another layer.
    let archive = team.lab.archive("reused.tar");
    let (blob, diff_id) = (archive.layers()[3], archive.config()["rootfs"]["diff_ids"][3].clone());
    team.lab.write("honest.lock", team.lab.read("tfbake.lock"));
    team.edit_lock(|lock| {
        let layer = &mut lock["launcher"][0]["layer"]["linux_amd64"];
        layer["digest"] = json!(format!("sha256:{}", sha256(blob)));
        (layer["diff_id"], layer["size"]) = (diff_id, json!(blob.len()));
    });
    team.lab.tfbake("diff honest.lock tfbake.lock").exits(1).prints("OTHER LAYER");
    assert_eq!(team.release("").ok().digest(), digest);
}

#[test]
fn the_layer_of_a_file_is_found_in_the_registry_and_not_sent_again() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    team.on_an_empty_runner("build --push --output first.tar").ok();
    let layer = sha256(team.lab.archive("first.tar").layers()[2]);
    team.lab.write("site.pem", "another");
    team.release("").ok();
    let mut requests = team.front.take_requests();
    requests.retain(|line| line.contains(&layer));
    assert_eq!(requests, [format!("HEAD /v2/runner/blobs/sha256:{layer}")]);
}

#[test]
fn where_none_can_be_had_the_message_has_the_commands() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    let base = team.lab.small_base(&team.front.behind);
    let image = format!("{}/tools/tfbake:{}", team.front.host, env!("CARGO_PKG_VERSION"));
    team.configure("");
    let foreign = if cfg!(target_arch = "x86_64") { "arm64" } else { "amd64" };
    let plain = format!("--plain-http {}", team.front.behind.host);
    team.lab
        .tfbake(&format!("build --base {base} {plain} --platform linux_{foreign}"))
        .exits(2)
        .says(&format!(
            "docker build --platform linux/{foreign} --file docker/Dockerfile --tag {image} ."
        ))
        .says(&format!("docker push {image}"))
        .says(&format!("launcher = \"docker://{image}\""));
}
