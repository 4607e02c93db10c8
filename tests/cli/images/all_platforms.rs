//! The providers of other systems, under the runner's digest.

use serde_json::{Value, json};

use crate::support::Lab;
use crate::support::altering::blob_name;
use crate::support::images::REGISTRY;
use crate::support::job::calling;
use crate::support::library::NET;

const PLATFORMS: &str = "platforms = ['darwin_arm64', 'linux_amd64']\n";
const TAG: &str = "--tag registry.example/runner:v1";

#[test]
fn what_is_left_behind_is_said_and_is_a_gap_where_the_project_wants_it_carried() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", PLATFORMS);
    let build = format!("build --base scratch {TAG} --json");
    let flags = "--platform linux_amd64 --platform darwin_arm64";
    lab.tfbake(&format!("{build} {flags}")).ok().says("darwin_arm64").says("--all-platforms");
    let said = lab.tfbake(&build).ok();
    assert_eq!(said.json()["left_behind"][0], "darwin_arm64");
    lab.tfbake("check --against runner.tar").ok().prints("needs on linux_amd64\n");

    lab.write("tfbake.toml", format!("{PLATFORMS}image.all_platforms = true"));
    lab.tfbake("check --against runner.tar").exits(1).prints("build --all-platforms");
    lab.tfbake(&build).ok().never_says("--all-platforms").never_says("left_behind");
    lab.tfbake("check --against runner.tar").ok().prints("darwin_arm64");
    lab.tfbake("diff runner.tar tfbake.lock").ok();
}

#[test]
fn they_cross_in_the_index_and_the_runner_stays_as_it_was() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    lab.write("tfbake.toml", format!("{PLATFORMS}image.base = '{}'", lab.small_base(&registry)));
    lab.write("ca.pem", "certificate");
    let build = format!("build {TAG} --add ca.pem:/etc/site.pem");
    let runner = lab.tfbake(&build).arg("--output=linux.tar").ok().digest();
    let digest = lab.tfbake(&build).arg("--all-platforms").ok().digest();
    lab.tfbake("diff linux.tar runner.tar")
        .exits(1)
        .prints("-> darwin_arm64, linux_amd64")
        .never_says("site.pem");

    let inside = format!("{}/inside:v1", registry.host);
    lab.tfbake(&format!("copy linux.tar docker://{inside}")).ok();
    lab.tfbake("copy runner.tar delta.tar --since linux.tar").ok();
    lab.tfbake(&format!("copy delta.tar docker://{inside}")).ok();
    lab.tfbake(&format!("verify docker://{inside} --digest {digest}")).ok().prints("2 packages");
    lab.skopeo(&format!(
        "--override-arch amd64 copy --src-tls-verify=false docker://{inside} dir:pulled"
    ))
    .ok();
    assert_eq!(crate::upstream::package::sha256(lab.bytes("pulled/manifest.json")), runner[7..]);
    lab.tfbake(&format!("copy docker://{inside} laptops")).ok();
    lab.run("diff", "-r laptops/registry.terraform.io provider-mirror/registry.terraform.io").ok();
}

#[test]
fn the_modules_come_out_with_them() {
    let lab = Lab::baking();
    lab.require(&[("acme/widget", "1.2.0")]);
    lab.commit(NET, &[("main.tf", "")], "v1");
    lab.write("other/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    let platforms = "--platform linux_amd64 --platform darwin_arm64 --all-platforms";
    lab.tfbake(&format!("build --base scratch {TAG} {platforms}")).ok();
    lab.tfbake("copy runner.tar laptops").ok();
    for target in ["runner.tar", "laptops"] {
        lab.tfbake("verify").arg(target).ok().prints("2 packages and 1 module");
    }
}

#[test]
fn no_image_of_the_index_can_be_lost_hidden_or_put_in_anothers_place() {
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", PLATFORMS);
    lab.tfbake(&format!("build --base scratch {TAG} --all-platforms")).ok();
    let entries = lab.archive("runner.tar").manifest()["manifests"].clone();
    for (lost, words) in [(0, "linux/amd64"), (1, "darwin/arm64")] {
        let mut archive = lab.archive("runner.tar");
        archive.0.retain(|name, _| name != "manifest.json" && *name != blob_name(&entries[lost]));
        lab.save("cut.tar", &archive);
        lab.tfbake("verify cut.tar").exits(1).prints(&format!("does not have {words}"));
        lab.tfbake("sbom cut.tar").ok().prints(&format!("does not have {words}"));
    }

    let mut archive = lab.archive("runner.tar");
    let darwin: Value = serde_json::from_slice(&archive.0[&blob_name(&entries[1])].1).unwrap();
    let layers = Vec::from_iter(darwin["layers"].as_array().unwrap().iter().map(blob_name));
    let for_docker = json!([{"Config": blob_name(&darwin["config"]), "Layers": layers}]);
    archive.0.get_mut("manifest.json").unwrap().1 = for_docker.to_string().into();
    lab.save("forged.tar", &archive);
    lab.tfbake("verify forged.tar").exits(1).prints("different images");

    // A runtime takes the first entry for its platform, whatever that says of itself.
    lab.tfbake(&format!("build --base scratch {TAG} --env STOWAWAY=1 --output other.tar")).ok();
    let (mut archive, other) = (lab.archive("runner.tar"), lab.archive("other.tar"));
    let mut first = other.index()["manifests"][0].clone();
    first["platform"] = entries[0]["platform"].clone();
    first["annotations"] = json!({"vnd.docker.reference.type": "attestation-manifest"});
    let (mut index, mut root) = (archive.index(), archive.manifest());
    root["manifests"].as_array_mut().unwrap().insert(0, first);
    archive.0.extend(other.0);
    archive.store(&mut index["manifests"][0], root.to_string().into());
    archive.0.get_mut("index.json").unwrap().1 = index.to_string().into();
    lab.save("forged.tar", &archive);
    lab.tfbake("diff runner.tar forged.tar").exits(1).prints("STOWAWAY");
}
