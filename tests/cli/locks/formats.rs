//! What users stored with a release must open in every later one. `tests/formats/N` holds the
//! samples of the Nth change of a format: never regenerate them.

use crate::support::Lab;
use crate::support::images::REGISTRY;
use crate::support::job::calling;
use crate::support::library::NET;
use crate::support::site::{Site, TOKEN};
use crate::upstream::identity::PUBLISHER;
use crate::upstream::releases::stand_in;

fn with_samples(format: u8) -> Lab {
    let lab = Lab::new();
    lab.copy_in(format!("tests/formats/{format}/."), "../work");
    lab
}

#[test]
fn format_1_opens_whole() {
    let lab = with_samples(1);
    for target in ["provider-mirror", "unpacked-mirror", "runner.tar", "unpacked.tar"] {
        lab.tfbake("verify").arg(target).ok().prints("2 packages");
        lab.tfbake("check --against").arg(target).ok();
    }
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    lab.tfbake("diff tfbake.lock with-base.lock").exits(1).prints("registry.example/terragrunt:v9");
    lab.tfbake("mirror --locked --offline").ok();
    let whole = lab.tfbake("copy update.tar whole.tar --onto old.tar").ok().digest();
    lab.tfbake("verify runner.tar --digest").arg(whole).ok();
}

#[test]
fn format_2_opens_whole() {
    let lab = with_samples(2);
    for target in ["provider-mirror", "runner.tar", "with-launcher.tar", "with-launcher-hash.tar"] {
        lab.tfbake("verify").arg(target).ok().prints("1 package").prints("5 modules");
        lab.tfbake("check --offline --against").arg(target).ok();
    }
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    lab.tfbake("diff old.tar tfbake.lock").exits(1).prints("org/net v1 has MOVED");
    let whole = lab.tfbake("copy update.tar whole.tar --onto old.tar").ok().digest();
    lab.tfbake("verify runner.tar --digest").arg(whole).ok();

    lab.remove("provider-mirror ../cache");
    lab.tfbake("mirror --locked --offline").ok();
    lab.tfbake("verify provider-mirror").ok().prints("5 modules");
    assert!(lab.take_requests().is_empty());
}

/// Its lock and image have the base's tools, and are of format 1 all the same.
#[test]
fn format_3_opens_whole() {
    let lab = with_samples(3);
    lab.tfbake("verify runner.tar").ok().prints("1 package");
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    lab.tfbake("check --locked").ok().never_says("not checked");
    lab.remove("tfbake.toml");
    lab.replace("unit/main.tf", ">= 1.9", ">= 1.10");
    for target in ["tfbake.lock", "runner.tar"] {
        lab.tfbake("check --against").arg(target).exits(1).prints("terraform 1.9.8");
    }
}

/// Only its `tfbake.toml` is of that format. Its image has other systems' providers, and is in
/// parts.
#[test]
fn format_4_opens_whole() {
    let lab = with_samples(4);
    let approval = "--signature runner.sig --key approver.pub";
    lab.tfbake(&format!("verify runner.tar.001 {approval}")).ok().prints("4 packages");
    lab.tfbake("check --locked --against runner.tar.001").ok().prints("darwin_arm64");
    lab.tfbake("verify update.tar").ok().never_says("does not list");
    lab.tfbake("copy update.tar whole.tar --onto old.tar").ok();
    lab.tfbake(&format!("verify whole.tar {approval}")).ok();
}

/// Its images are of format 3, which has the launcher's label. Its lock and its mirror are of format
/// 2, and have no modules.
#[test]
fn format_5_opens_whole() {
    let lab = with_samples(5);
    for target in ["provider-mirror", "runner.tar", "with-launcher.tar"] {
        lab.tfbake("verify").arg(target).ok().prints("1 package").never_says("rewritten");
        lab.tfbake("check --against").arg(target).ok();
    }
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    lab.tfbake("diff runner.tar with-launcher.tar").exits(1).prints("added /opt/tfbake/tfbake");
}

/// Its lock and its inventory are of format 3: it has parts of a repository, and a branch.
#[test]
fn format_6_opens_whole() {
    needs!("terraform");
    let lab = with_samples(6);
    for target in ["provider-mirror", "runner.tar"] {
        lab.tfbake("verify").arg(target).ok().prints("3 modules");
        lab.tfbake("check --offline --locked --against").arg(target).ok().says("is a branch");
    }
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    lab.tfbake("exec -- terraform -chdir=unit init").ok();
    assert_eq!(lab.words("unit"), ["dns", "label", "vpc"]);
}

/// Its lock and its inventory are of format 4: a pin has its registry's services.
#[test]
fn format_7_opens_whole() {
    needs!("terraform");
    let (lab, site) = (with_samples(7), Site::start());
    for target in ["provider-mirror", "runner.tar"] {
        lab.tfbake("verify").arg(target).ok().prints("1 module");
        lab.tfbake("check --offline --locked --against").arg(target).ok();
    }
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    let init = site.reached_by(lab.tfbake("exec -- terraform -chdir=unit init"));
    init.env("TF_TOKEN_files_example", TOKEN).ok();
    assert_eq!(lab.words("unit"), ["site"]);
}

/// Its lock and its inventory are of format 5: it has an `oci://` module, and a remote helper's
/// repository with SHA-256.
#[test]
fn format_8_opens_whole() {
    needs!("tofu");
    let lab = with_samples(8);
    for target in ["provider-mirror", "runner.tar"] {
        lab.tfbake("verify").arg(target).ok().prints("2 modules");
        lab.tfbake("check --offline --locked --against").arg(target).ok();
    }
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    lab.tfbake("exec -- tofu -chdir=unit init").ok();
    assert!(lab.exists("unit/.terraform/modules/helper/net-1/x/main.tf"));
    assert!(lab.exists("unit/.terraform/modules/package/modules/a/main.tf"));
}

/// Its lock and its inventory are of format 6: it has tools.
#[test]
fn format_9_opens_whole() {
    let lab = with_samples(9);
    for target in ["provider-mirror", "runner.tar"] {
        lab.tfbake("verify").arg(target).ok().prints("4 tools");
        lab.tfbake("check --offline --locked --against").arg(target).ok();
    }
    lab.tfbake("diff tfbake.lock runner.tar").ok();
    lab.tfbake("build --locked --offline --output again.tar").ok();
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        lab.tfbake("exec -- terraform1.5.7").ok().prints("Terraform v1.5.7");
    }
}

/// The pin has the hash of the notice that stands for a missing licence.
#[test]
fn a_tool_is_baked_to_the_same_files_again() {
    let lab = with_samples(9);
    let program = stand_in("terragrunt", "1.0.0");
    lab.upstream.publish_tool("terragrunt", "1.0.0", &program, &PUBLISHER);
    lab.replace("tfbake.toml", "https://releases.example/terragrunt", &lab.url("files/terragrunt"));
    // The sample's key has been thrown away, so its stored signature is served.
    lab.sh("cp provider-mirror/.tfbake/evidence/f742a042* ../upstream/terragrunt/v1.0.0/SHA256SUMS.gpgsig
        rm -r provider-mirror/.tfbake/tools/terragrunt_*")
        .ok();
    lab.tfbake("mirror --locked").ok().prints("4 tools");
    lab.tfbake("verify provider-mirror").ok();
}

#[test]
fn a_part_of_a_repository_is_baked_to_the_same_bytes_again() {
    let lab = Lab::baking();
    lab.copy_in("tests/formats/6/.", "../work");
    lab.sh("git clone -q --mirror net.bundle ../git/git.example/org/net.git").ok();
    lab.upstream.publish_module_at(
        "acme/net/any",
        "1.0.0",
        &format!("git::https://{NET}//vpc?ref=v1"),
    );
    lab.remove("provider-mirror");
    lab.tfbake("mirror --locked").ok().prints("3 modules");
}

#[test]
fn a_whole_repository_of_format_2_stays_under_locked_and_is_otherwise_narrowed() {
    let lab = with_samples(2);
    lab.replace("unit/main.tf", "net.git?ref=v1", "net.git//sub?ref=v1");
    lab.tfbake("mirror --locked --offline").ok().says("net v1 carries the whole repository");
    let narrowed = "git.example/org/net v1 now carries sub, instead of the whole repository";
    lab.tfbake("mirror --offline").ok().says(narrowed).says("any 1.0.0 now carries sub");
    assert!(lab.take_requests().is_empty());

    // The source gives the same bytes as the wider files have.
    let cold = Lab::baking();
    cold.copy_in(lab.path("."), "../work");
    cold.sh("git clone -q --mirror net.bundle ../git/git.example/org/net.git
        git clone -q --mirror part.bundle ../git/git.example/org/part.git
        rm provider-mirror/.tfbake/modules/*-net.{pack,tar.gz}")
        .ok();
    cold.upstream.publish_module_at(
        "acme/net/any",
        "1.0.0",
        &format!("git::https://{NET}//sub?ref=v1"),
    );
    cold.tfbake("mirror --locked").ok();
}

#[test]
fn a_lock_is_not_rewritten_for_its_format_alone() {
    let lab = with_samples(1);
    let stored = lab.read("tfbake.lock");
    lab.tfbake("mirror --locked --offline").ok();
    assert_eq!(lab.read("tfbake.lock"), stored);
    lab.tfbake("verify provider-mirror").ok();
    assert!(lab.read("provider-mirror/.tfbake/inventory.json").contains("\"format\": 6"));
}

/// Were a recipe or a seal to be worked out otherwise, every release would take the slow way.
#[test]
fn the_layers_that_a_stored_lock_pins_are_reused() {
    needs!(REGISTRY, "skopeo");
    let lab = with_samples(4);
    let registry = lab.registry();
    let tag = format!("{}/runner:v1", registry.host);
    lab.tfbake(&format!("copy runner.tar.001 docker://{tag}")).ok();
    let layers = || {
        let image = lab.skopeo(&format!("inspect docker://{tag}")).ok().json();
        let mut layers = image["Layers"].as_array().unwrap().clone();
        // The small one may change with tfbake's version.
        layers.pop();
        layers
    };
    let stored = layers();
    lab.write("tfbake.lock", lab.bytes("with-layers.lock"));
    let said = lab.tfbake("build --locked --no-mirror --push --tag").arg(&tag).ok();
    said.prints("Reused 4 packages");
    assert_eq!(layers(), stored);
    assert!(lab.take_requests().is_empty());
}

#[test]
fn the_modules_of_format_2_install() {
    needs!("terraform");
    let lab = with_samples(2);
    lab.tfbake("exec -- terraform -chdir=unit init").ok();
    assert_eq!(lab.words("unit"), ["archive", "branch", "moved", "registry", "submodule"]);
}

/// Its lock is of format 7: it has the base's files, the launcher's image and a module's layer.
#[test]
fn what_a_lock_records_for_a_release_survives_a_rewrite() {
    let lab = Lab::new();
    lab.copy_in("tests/formats/10/.", "../work");
    lab.close();
    lab.tfbake("check --locked --strict").ok();
    let read = || lab.read("tfbake.lock").parse::<toml::Table>().unwrap();
    let sample = read();
    assert!(sample["module"][0].get("layer").is_some());

    lab.write("tfbake.lock", super::layer_pins::without_layers(&lab.read("tfbake.lock")));
    lab.tfbake("mirror --offline").ok().prints("was updated");
    for key in ["base", "launcher"] {
        assert_eq!(read()[key], sample[key]);
    }
    assert!(sample["base"].get("files").is_some() && sample["launcher"][0].get("layer").is_some());
}

/// Were a module's file to be written otherwise, a cold machine could not meet a committed lock.
#[test]
fn a_module_is_baked_to_the_same_bytes_again() {
    let lab = Lab::baking();
    lab.copy_in("tests/formats/2/.", "../sample");
    lab.sh("git clone -q --mirror ../sample/net.bundle ../git/git.example/org/net.git
        git clone -q --mirror ../sample/part.bundle ../git/git.example/org/part.git")
        .ok();
    let location = format!("git::https://{NET}//sub?ref=v1");
    lab.upstream.publish_module_at("acme/net/any", "1.0.0", &location);
    lab.write("a/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    lab.write("b/main.tf", calling("acme/net/any"));
    lab.write("tfbake.toml", "[[module]]\nsource = 'acme/net/any'\ninclude = ['**']");
    lab.tfbake("mirror").ok();
    let files = lab.files("provider-mirror/.tfbake/modules");
    assert_eq!(files.len(), 2);
    for file in files {
        assert!(lab.bytes(&file) == lab.bytes(&format!("../sample/{file}")), "{file}");
    }
}

/// Were these to change, every site would have to carry every provider across again.
#[test]
fn a_packages_layer_keeps_its_bytes() {
    for (archive, flags) in
        [("runner.tar", ""), ("unpacked.tar", "--layout unpacked --mirror again")]
    {
        let lab = with_samples(1);
        lab.tfbake(&format!("build --locked --offline --output new.tar {flags}")).ok();
        let new = lab.archive("new.tar");
        let old = lab.archive(archive);
        // Layer 1 is the repacked package, which a newer compressor may change.
        assert!([0, 2].iter().all(|at| new.layers()[*at] == old.layers()[*at]), "{archive}");
    }
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    for (file, old, new) in [
        ("tfbake.toml", "format = 1", "format = 9\nnovel = true"),
        ("tfbake.lock", "format = 1", "format = 9\nnovel = true"),
        (
            "provider-mirror/.tfbake/inventory.json",
            "\"format\": 1",
            "\"format\": 9, \"novel\": true",
        ),
    ] {
        let lab = with_samples(1);
        lab.replace(file, old, new);
        lab.tfbake("mirror --offline").exits(2).says("format 9").says("newer");
        assert!(lab.read(file).contains(new));
    }
    let lab = with_samples(1);
    let delta = lab.bytes("update.tar");
    let mark = b"\"tfbake.delta.format\":\"1";
    let at = delta.windows(mark.len()).position(|window| window == mark).unwrap() + mark.len() - 1;
    lab.write("update.tar", [&delta[..at], b"2", &delta[at + 1..]].concat());
    lab.tfbake("copy update.tar whole.tar --onto old.tar").exits(2).says("format 2");
}
