//! A tool is carried and audited as the other artifacts are.

use serde_json::json;

use super::IMAGE;
use crate::support::Lab;
use crate::support::altering::{file, link};
use crate::support::images::REGISTRY;
use crate::support::released::Released;
use crate::upstream::package::sha256;
use crate::upstream::releases::stand_in;

const BIN: &str = "opt/terraform/provider-mirror/.tfbake/bin";

fn built() -> Lab {
    let lab = Lab::with_terraforms(&["1.9.8", "1.10.5"]);
    lab.ask_for("terraform", "'1.9.8'");
    lab.tfbake("build").ok();
    lab
}

#[test]
fn the_image_is_the_same_from_a_cold_machine_the_mirror_or_the_last_release() {
    let lab = built();
    let digest = lab.tfbake("build --locked --output first.tar").ok().digest();
    lab.remove("../cache provider-mirror");
    assert_eq!(lab.tfbake("build --locked").ok().digest(), digest);
    lab.close();
    assert_eq!(lab.tfbake("build --locked").ok().digest(), digest);
    lab.remove("../cache tfbake.lock");
    assert_eq!(lab.tfbake("build --offline").ok().digest(), digest);
    lab.remove("../cache provider-mirror");
    lab.write("tfbake.toml", lab.read("tfbake.toml") + "[[source]]\ntarget = 'first.tar'");
    assert_eq!(lab.tfbake("build --locked --offline").ok().digest(), digest);
}

#[test]
fn damage_in_the_mirror_is_found_and_fixed() {
    let lab = built();
    let program = lab.mirrored_tools().pop().unwrap();
    for (script, words) in [
        ("echo >> $0", "wrong bytes"),
        ("chmod -x $0", "not executable"),
        ("rm $0", "missing"),
        ("touch $0-more", "not listed in the inventory"),
        ("rm provider-mirror/.tfbake/evidence/*", "missing or altered"),
    ] {
        lab.sh(script).arg(&program).ok();
        lab.tfbake("verify provider-mirror").exits(1).prints("terraform").prints(words);
        lab.tfbake("copy provider-mirror site").exits(1);
        lab.tfbake("mirror --locked").ok();
        lab.tfbake("verify provider-mirror --require-signature").ok();
    }
    lab.write(&program, "#!/bin/sh");
    lab.tfbake("check --against provider-mirror").exits(1).prints("tool terraform 1.9.8");
}

#[test]
fn a_later_layer_or_path_that_gives_the_job_another_program_is_found() {
    let lab = built();
    let program = lab.mirrored_tools().pop().unwrap();
    let sound = lab.archive("runner.tar");
    let with_path = |path: &str| {
        lab.archive("runner.tar").edit(|_, _, config| {
            let variables = config["config"]["Env"].as_array_mut().unwrap();
            variables.retain(|it| !it.as_str().unwrap().starts_with("PATH="));
            variables.push(json!(format!("PATH={path}")));
        })
    };
    for (altered, words) in [
        (with_path(&format!("/usr/bin:/{BIN}")), "but to /usr/bin first"),
        (
            lab.archive("runner.tar").with_layer(&[(format!("{BIN}/terraform"), link("/bin/sh"))]),
            "does not lead to the baked tool",
        ),
        (
            lab.archive("runner.tar").with_layer(&[(format!("{BIN}/git"), file("#!"))]),
            "is not a baked tool",
        ),
        (sound.with_layer(&[(format!("opt/terraform/{program}"), file("#!"))]), "wrong bytes"),
    ] {
        lab.save("altered.tar", &altered);
        lab.tfbake("verify altered.tar").exits(1).prints(words);
        lab.tfbake("check --against altered.tar").exits(1).prints(words);
    }
    lab.save("altered.tar", &with_path(&format!("/home/ci/bin:/{BIN}")));
    lab.tfbake("verify altered.tar").ok();
}

#[test]
fn an_upgrade_shows_in_diff_and_sbom_and_crosses_as_one_layer() {
    let lab = built();
    lab.ask_for("terraform", "'1.10.5'");
    lab.tfbake("build --output new.tar").ok();
    lab.tfbake("diff tfbake.lock new.tar").ok();
    let said = lab.tfbake("diff runner.tar new.tar").exits(1);
    said.prints("Tools:\n\n- terraform 1.9.8 linux_amd64 -> 1.10.5, signed by key");
    let report = lab.tfbake("sbom new.tar").ok().json();
    let components = report["components"].as_array().unwrap();
    let tool = components.iter().find(|it| it["name"] == "terraform").unwrap();
    assert_eq!(tool["version"], "1.10.5");
    assert_eq!(tool["hashes"][0]["content"], sha256(stand_in("terraform", "1.10.5")));
    assert_eq!(tool["licenses"][0]["license"]["name"], "LICENSE.txt");

    let [old, new] = ["runner.tar", "new.tar"].map(|name| lab.archive(name).layer_names());
    // The other is the small layer.
    assert_eq!(new.iter().filter(|layer| !old.contains(layer)).count(), 2);
    lab.tfbake("copy new.tar delta.tar --since runner.tar").ok();
    lab.tfbake("verify delta.tar --require-signature").ok();
    lab.tfbake("copy runner.tar ../site").ok();
    lab.tfbake("copy delta.tar ../site").ok().says("Added tool terraform 1.10.5");
    lab.tfbake("verify ../site --require-signature").ok().prints("2 tools");
    lab.tfbake("copy runner.tar back.tar --since new.tar").ok();
    lab.tfbake("copy back.tar ../site").ok();
    let inventory: serde_json::Value =
        serde_json::from_str(&lab.read("../site/.tfbake/inventory.json")).unwrap();
    let defaults = inventory["tools"].as_array().unwrap().iter().filter(|it| it["default"] == true);
    assert_eq!(Vec::from_iter(defaults.map(|it| &it["version"])), ["1.9.8"]);
}

#[test]
fn each_platform_gets_its_own_build() {
    let lab = Lab::with_terraforms(&["1.9.8"]);
    let platforms = "platforms = ['linux_amd64', 'linux_arm64', 'darwin_arm64']\n";
    lab.write(
        "tfbake.toml",
        format!("{platforms}{IMAGE}all_platforms = true\n{}", lab.tool("terraform", "")),
    );
    lab.tfbake("build").ok().prints("3 tools");
    lab.tfbake("check --strict --against runner.tar").ok();
    lab.tfbake("copy runner.tar ../site").ok();
    lab.tfbake("verify ../site").ok().prints("3 tools");
    lab.tfbake("mirror --platform windows_amd64")
        .exits(2)
        .says("no checksum for terraform_1.9.8_windows_amd64.zip");
}

#[test]
fn a_release_without_a_mirror_downloads_neither_the_tool_nor_its_layer() {
    needs!(REGISTRY);
    let lab = Lab::with_terraforms(&["1.9.8"]);
    lab.write("tfbake.toml", lab.tool("terraform", "'1.9.8'"));
    let released = Released::of(lab);
    let digest = released.full_digest();
    let lock: toml::Table = released.lab.read("tfbake.lock").parse().unwrap();
    let layer = lock["tool"][0]["layer"]["digest"].as_str().unwrap();
    assert_eq!(released.release("").ok().digest(), digest);
    assert!(released.lab.take_requests().is_empty());
    let requests = released.front.take_requests();
    assert!(
        !requests.iter().any(|line| line.starts_with("GET") && line.contains(layer)),
        "{requests:?}"
    );

    // A layer's pin that the registry does not back is made again, from the released files.
    released.lab.replace("tfbake.lock", layer, &format!("sha256:{}", sha256("other")));
    released.empty_the_runner();
    assert_eq!(released.release("").ok().digest(), digest);
    assert!(released.lab.take_requests().is_empty());
}
