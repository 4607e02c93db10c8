//! Every command sees an image's files as a runtime does, whatever was put on top.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde_json::{Value, json};

use crate::support::altering::{Item, file, link, tar_of};
use crate::support::images::{Archive, BaseLayer, REGISTRY, entries};
use crate::support::released::with_other_layer;
use crate::support::{Lab, WIDGET_ZIP};
use crate::upstream::package::sha256;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";
const MIRROR: &str = "opt/terraform/provider-mirror";
const CONFIG: &str = "root/.terraformrc";

fn built() -> Lab {
    let lab = Lab::with_widget();
    lab.tfbake(BUILD).ok();
    lab
}

#[test]
fn whatever_takes_a_packages_place_is_found() {
    let lab = built();
    let zip = &format!("opt/terraform/{WIDGET_ZIP}");
    let (folder, name) = zip.rsplit_once('/').unwrap();
    let unpacked = &format!("{folder}/1.2.0/linux_amd64");
    let other = || ("other.zip", file("no zip"));
    for layer in [
        vec![other(), (zip, Item::HardLink("other.zip".into()))],
        vec![other(), (zip, link("/other.zip"))],
        vec![(zip, link("nowhere"))],
        vec![(zip, Item::Folder)],
        vec![
            other(),
            (zip, Item::HardLink("other.zip".into())),
            ("other.zip", file(lab.bytes(WIDGET_ZIP))),
        ],
        vec![(&format!("{folder}/.wh.{name}"), file(""))],
        vec![(&format!("{folder}/.wh..wh..opq"), file(""))],
        vec![(folder, link("/tmp"))],
        vec![(unpacked, Item::Folder)],
        vec![("elsewhere", Item::Folder), (unpacked, link("/elsewhere"))],
    ] {
        lab.alter(&layer);
        let said = lab.tfbake("verify altered.tar").exits(1).prints("FAILED").prints("acme/widget");
        said.prints("above tfbake's layers, and changes").never_says("rechecked");
        lab.tfbake("check --against altered.tar").exits(1).prints("acme/widget");
        lab.tfbake("sbom altered.tar").exits(1).says("acme/widget");
    }
}

#[test]
fn a_layer_that_touches_nothing_of_ours_is_named_in_a_note() {
    let lab = built();
    let config = file(&lab.archive("runner.tar").files()[CONFIG].1);
    let zip = format!("opt/terraform/{WIDGET_ZIP}");
    for layer in [
        vec![("etc/ssl/site.pem", file("certificate"))],
        vec![("opt", Item::Folder), ("opt/.wh.other", file("")), ("door", link(MIRROR))],
        vec![
            (".wh.a", file("")),
            ("a", file("")),
            ("a", Item::Marked("SCHILY.xattr.user.overlay.impure", "y")),
        ],
        // As after a `chown`.
        vec![(CONFIG, config), (&zip, file(lab.bytes(WIDGET_ZIP)))],
    ] {
        lab.alter(&layer);
        let digest = lab.archive("altered.tar").layer_names().pop().unwrap();
        let report = lab.tfbake("verify --json altered.tar").ok().json();
        assert!(report["notes"][0].as_str().unwrap().contains(&digest[13..]), "{report:#}");
        lab.tfbake("check --against altered.tar").ok();
    }
}

#[test]
fn a_package_behind_a_link_is_read_where_the_link_leads() {
    let lab = built();
    let zip = format!("opt/terraform/{WIDGET_ZIP}");
    lab.alter(&[("store/a", file(lab.bytes(WIDGET_ZIP))), (&zip, link("/store/../store/a"))]);
    lab.tfbake("check --against altered.tar").ok();
    lab.tfbake("copy altered.tar site").ok();
    assert!(lab.bytes(&WIDGET_ZIP.replace("provider-mirror", "site")) == lab.bytes(WIDGET_ZIP));
}

#[test]
fn a_layer_that_writes_through_a_link_is_refused() {
    let lab = built();
    let through = WIDGET_ZIP.replace("provider-mirror", "door");
    let archive = lab.archive("runner.tar").with_layer_at(3, &[("door", link(MIRROR))]);
    lab.save("altered.tar", &archive.with_layer(&[(through, file("no zip"))]));
    for command in ["verify", "check --against", "sbom"] {
        lab.tfbake(command)
            .arg("altered.tar")
            .exits(1)
            .tells("/door/")
            .never_says("does not change");
    }
}

#[test]
fn a_file_that_is_marked_as_sparse_is_refused_under_either_name() {
    let lab = built();
    let zip = "opt/terraform/provider-mirror/a/b/c/terraform-provider-c_1.0.0_linux_amd64.zip";
    for (name, other) in [(zip, "note"), ("note", zip)] {
        lab.alter(&[(name, Item::Marked("GNU.sparse.name", other))]);
        for command in ["verify", "check --against"] {
            lab.tfbake(command).arg("altered.tar").exits(1).tells("marked as sparse");
        }
    }
}

#[test]
fn the_cli_config_is_judged() {
    let lab = built();
    let ours = format!("filesystem_mirror {{ path = \"/{MIRROR}\" }}");
    let with = |methods: &str| file(format!("provider_installation {{\n{methods}\n}}\n"));
    for (config, words) in [
        (file("{{{"), "is not valid"),
        (file(""), "does not take every provider"),
        (with(&format!("{ours}\ndirect {{}}")), "every provider only from"),
        (with(&format!("dev_overrides {{ \"acme/widget\" = \"/tmp\" }}\n{ours}")), "dev_overrides"),
        (link("nowhere"), "no CLI config"),
        (
            with(&format!("{ours}\n}}\nplugin_cache_dir = \"/tmp\"\nx {{")),
            "every provider only from",
        ),
    ] {
        lab.alter(&[(CONFIG, config.clone())]);
        lab.tfbake("verify altered.tar").exits(1).prints(".terraformrc").prints(words);
        let archive = lab.archive("runner.tar").with_layer(&[("etc/other", config)]);
        let variables = json!(["TF_CLI_CONFIG_FILE=/etc/other"]);
        lab.save("altered.tar", &archive.edit(|_, _, config| config["config"]["Env"] = variables));
        lab.tfbake("verify altered.tar").exits(1).prints(words);
    }
}

#[test]
fn the_launcher_is_judged() {
    let lab = Lab::new();
    lab.copy_in("tests/formats/2/.", "../work");
    let sample = || lab.archive("with-launcher.tar");
    let path = json!(["PATH=/bin", "TF_CLI_CONFIG_FILE=/root/.terraformrc"]);
    for (archive, words) in [
        (sample().with_layer(&[("opt/.wh.tfbake", file(""))]), "is missing"),
        (sample().with_layer(&[("opt/tfbake/mirror", link("/tmp"))]), "lead to the mirror"),
        (sample().with_layer(&[("opt/tfbake/bin/terraform", file(""))]), "lead to the launcher"),
        (sample().edit(|_, _, config| config["config"]["Env"] = path), "PATH"),
    ] {
        lab.save("altered.tar", &archive);
        lab.tfbake("verify altered.tar").exits(1).prints(words);
        lab.tfbake("check --offline --against altered.tar").exits(1).prints(words);
    }
    let other = || Item::Program(b"#!/bin/sh\n".to_vec());
    let replaced = sample().with_layer(&[("opt/tfbake/tfbake", other())]);
    // With the small layer once more, so that the other seems to be among tfbake's.
    let disguised = replaced.edit(|_, manifest, config| {
        for list in [&mut manifest["layers"], &mut config["rootfs"]["diff_ids"]] {
            let list = list.as_array_mut().unwrap();
            list.push(list[list.len() - 2].clone());
        }
    });
    lab.save("altered.tar", &disguised);
    lab.tfbake("verify altered.tar").exits(1).prints("changes /opt/tfbake/tfbake");
    lab.save("altered.tar", &sample().with_layer_at(1, &[("opt/tfbake/tfbake", other())]));
    lab.tfbake("verify altered.tar").ok().prints("have been rewritten");

    let path = json!(["PATH=/tools:/opt/tfbake/bin", "TF_CLI_CONFIG_FILE=/root/.terraformrc"]);
    let shadowed = sample().with_layer(&[("tools/terraform", other())]);
    lab.save("altered.tar", &shadowed.edit(|_, _, config| config["config"]["Env"] = path));
    lab.tfbake("verify altered.tar").exits(1).prints("but to /tools first");

    lab.save("altered.tar", &sample().with_layer(&[("opt/.wh.tfbake", file(""))]));
    lab.tfbake("copy altered.tar delta.tar --since with-launcher.tar").ok();
    lab.tfbake("verify delta.tar").exits(1).prints("changes /opt/tfbake");
}

#[test]
fn a_mode_that_shuts_the_job_out_or_lets_anyone_write_is_a_change() {
    let lab = Lab::with_widget();
    lab.tfbake(BUILD).arg("--cli-config-path=/etc/terraformrc").ok();
    for (folder, mode, of_verify, of_check) in [
        ("opt/terraform", 0o700, 1, 1),
        (MIRROR, 0o700, 1, 1),
        (MIRROR, 0o777, 1, 0),
        (MIRROR, 0o775, 0, 0),
    ] {
        let archive = lab.archive("runner.tar").with_layer(&[(folder, Item::FolderWithMode(mode))]);
        lab.save(
            "altered.tar",
            &archive.edit(|_, _, config| config["config"]["User"] = json!("ci")),
        );
        lab.tfbake("verify altered.tar").exits(of_verify);
        lab.tfbake("check --against altered.tar").exits(of_check);
        lab.tfbake("diff runner.tar altered.tar").exits(1).prints(&format!("mode 0{mode:o}"));
    }
}

#[test]
fn an_ambiguity_beside_the_mirror_stops_only_what_tells_of_all_files() {
    let lab = built();
    let base = [("usr/bin", Item::Folder), ("bin", link("usr/bin"))];
    let archive = lab.archive("runner.tar").with_layer_at(3, &base);
    lab.save("altered.tar", &archive.with_layer(&[("bin/tool", file(""))]));
    for command in ["verify", "sbom", "diff runner.tar"] {
        lab.tfbake(command).arg("altered.tar").exits(1).tells("/bin/tool");
    }
    for command in
        ["check --against altered.tar", "copy altered.tar out.tar", "copy altered.tar site"]
    {
        lab.tfbake(command).ok();
    }
}

#[test]
fn an_empty_package_folder_stops_check_as_it_stops_init() {
    needs!("terraform");
    let lab = Lab::requiring(&[("acme/widget", "< 2.0.0")]);
    lab.tfbake("mirror").ok();
    for (folder, status) in [("1.9.0", 0), ("1.9.0/darwin_arm64", 1), ("1.9.0/linux_amd64", 1)] {
        let widgets = "provider-mirror/registry.terraform.io/acme/widget";
        lab.run("mkdir", &format!("-p {widgets}/{folder}")).ok();
        lab.offline("terraform", "init").within("unit").exits(status);
        lab.tfbake("check --against provider-mirror").exits(status);
        lab.tfbake("verify provider-mirror").exits(status);
        lab.remove(&format!("{widgets}/1.9.0 unit/.terraform unit/.terraform.lock.hcl"));
    }
}

#[test]
fn a_packages_layer_holds_nothing_else() {
    let lab = built();
    let archive = lab.archive("runner.tar");
    let zip = format!("opt/terraform/{WIDGET_ZIP}");
    let layer = [(zip.as_str(), file(lab.bytes(WIDGET_ZIP))), ("bin/stowaway", file(""))];
    let mut small = entries(MultiGzDecoder::new(archive.layers()[2]));
    let (_, inventory) = small.get_mut(&format!("{MIRROR}/.tfbake/inventory.json")).unwrap();
    let mut listed: Value = serde_json::from_slice(inventory).unwrap();
    listed["packages"][0]["layer"] = json!(sha256(tar_of(&layer)));
    *inventory = listed.to_string().into();
    small.retain(|_, (_, content)| !content.is_empty());
    let small = Archive(small).items();
    let label = json!(format!("sha256:{}", sha256(tar_of(&small))));
    let forged = archive.with_layer(&layer).with_layer(&small);
    let forged =
        forged.edit(|_, _, config| config["config"]["Labels"]["tfbake.index-layer"] = label);
    lab.save("altered.tar", &forged);
    lab.tfbake("verify altered.tar").exits(1).prints("also changes \"/bin/stowaway\"");
}

#[test]
fn a_launcher_that_the_inventory_does_not_record_is_found() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::new();
    lab.copy_in("tests/formats/2/.", "../work");
    lab.sh("printf 'tfbake for locks of format 7 and mirrors of format 6' >> launcher").ok();
    let registry = lab.registry();
    let base = format!("{}/tools/base:v1", registry.host);
    let programs = BaseLayer::of(&[("bin/git", Vec::new()), ("bin/terraform", Vec::new())], &[]);
    lab.push_base(&base, &[("amd64", &programs)], &json!({"Env": ["PATH=/bin"]}));
    lab.tfbake(&format!("build --offline --base {base} --output built.tar")).ok();
    lab.tfbake("verify built.tar").ok();

    let sample = || lab.archive("built.tar");
    let other = || Item::Program(b"#!/bin/sh\n".to_vec());
    let in_its_layer = |name: &str| {
        let mut items = Vec::new();
        for entry in tar::Archive::new(MultiGzDecoder::new(sample().layers()[2])).entries().unwrap()
        {
            let mut entry = entry.unwrap();
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).unwrap();
            let item = match entry.link_name().unwrap() {
                Some(target) => link(target.to_str().unwrap()),
                None if entry.header().entry_type().is_dir() => Item::Folder,
                None => Item::Program(bytes),
            };
            items.push((entry.path().unwrap().display().to_string(), item));
        }
        items.retain(|(own, _)| own != name);
        items.push((name.to_owned(), other()));
        with_other_layer(sample(), 2, tar_of(&items))
    };
    for (archive, words) in [
        (in_its_layer("opt/tfbake/tfbake"), "/opt/tfbake/tfbake has been replaced"),
        (sample().with_layer_at(1, &[("opt/tfbake/tfbake", other())]), "tfbake has been replaced"),
        (in_its_layer("opt/tfbake/bin/git"), "/opt/tfbake/bin/git does not lead to the launcher"),
        (in_its_layer("opt/tfbake/lib/libc.so.6"), "the launcher's layer has been replaced"),
    ] {
        lab.save("altered.tar", &archive);
        lab.tfbake("verify altered.tar").exits(1).prints(words);
    }
}
