//! The bill of materials, and what scanners make of it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::job::calling;
use crate::support::library::NET;
use crate::support::{Lab, WIDGET_ZIP, tools};
use crate::upstream::package;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";
const MIT: &[u8] = include_bytes!("../../../LICENSE-MIT");

fn component(bill: &Value, ending: &str) -> Value {
    let mut components = bill["components"].as_array().unwrap().iter();
    let found = components.find(|component| component["name"].as_str().unwrap().ends_with(ending));
    found.unwrap_or_else(|| panic!("{ending} is not in {bill:#}")).clone()
}

#[test]
fn the_sbom_is_the_same_for_the_same_target_and_names_hash_and_signer() {
    let lab = Lab::requiring(&[("acme/widget", "1.2.0"), ("hashicorp/tls", "4.1.0")]);
    let digest = lab.tfbake(BUILD).ok().digest();
    lab.remove("../cache");
    let sbom = lab.tfbake("sbom runner.tar").ok().stdout;
    lab.tfbake("copy runner.tar renamed.tar").ok();
    assert_eq!(lab.tfbake("sbom renamed.tar").env("TZ", "Asia/Tokyo").ok().stdout, sbom);
    let signer = lab.tfbake("verify --json runner.tar").ok().json()["packages"][0]["key"].clone();
    for fact in [
        &package::sha256(lab.bytes(WIDGET_ZIP)),
        signer.as_str().unwrap(),
        "linux_amd64",
        "Stand-in packages <packages@registry.example>",
        &digest[7..],
    ] {
        assert!(sbom.contains(fact), "{fact} is not in {sbom}");
    }
}

#[test]
fn the_sbom_is_valid_against_the_published_schema() {
    needs!("check-jsonschema", tools::CYCLONEDX_SCHEMA, crate::support::images::REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    lab.write("tfbake.toml", "image.add = ['tfbake.toml:/etc/a']\nimage.tools.terraform = '1.9.8'");
    let schema = tools::find(tools::CYCLONEDX_SCHEMA).unwrap();
    lab.copy_in("tests/formats/2/.", "../with-modules");
    let registry = lab.registry();
    let base = lab.small_base(&registry);
    lab.tfbake(&format!("build --base {base} --tag registry.example/runner:v1")).ok();
    for target in ["../with-modules/runner.tar", "provider-mirror", "runner.tar"] {
        lab.write("sbom.json", lab.tfbake("sbom").arg(target).ok().stdout);
        let location = format!("--base-uri=file://{}", schema.display());
        lab.run("check-jsonschema", "sbom.json --schemafile").arg(&schema).arg(location).ok();
    }
    assert!(lab.read("sbom.json").contains(&lab.digest_of(&base).unwrap()[7..]));
}

#[test]
fn syft_finds_in_the_bill_the_go_modules_that_it_finds_in_the_program() {
    needs!("syft", "actionlint");
    let lab = Lab::requiring(&[("acme/real", "1.0.0")]);
    lab.publish_binary("acme/real", "1.0.0", &tools::read("actionlint"));
    lab.write("program", tools::read("actionlint"));
    let go_modules = |command: &str| {
        let scan = lab.run("syft", &format!("{command} --quiet --output syft-json"));
        let report = scan.env("SYFT_CHECK_FOR_APP_UPDATE", "false").ok().json();
        let mut found = BTreeSet::new();
        for artifact in report["artifacts"].as_array().unwrap() {
            let [name, version] = ["name", "version"].map(|key| artifact[key].as_str().unwrap());
            // syft guesses the version of the program's own module.
            if artifact["type"] == "go-module" && !name.contains("actionlint") {
                found.insert(format!("{name} {}", version.trim_start_matches(['g', 'o', 'v'])));
            }
        }
        found
    };
    let expected = go_modules("scan file:program");
    assert!(expected.len() > 5 && expected.iter().any(|module| module.starts_with("stdlib 1.")));
    for layout in ["packed", "unpacked"] {
        lab.tfbake(&format!("{BUILD} --layout {layout} --mirror {layout}")).ok();
        for target in ["runner.tar", layout] {
            lab.write(
                "bill.cdx.json",
                lab.tfbake("sbom").arg(target).ok().never_says("Note").stdout,
            );
            assert_eq!(go_modules("convert bill.cdx.json"), expected);
        }
    }
}

#[test]
fn licences_tools_and_added_files_are_listed() {
    let lab = Lab::requiring(&[("acme/real", "1.0.0")]);
    let program = package::binary_name("acme/real", "1.0.0");
    let files: [(&str, u32, &[u8]); 3] = [
        ("COPYING", 0o644, b"Ask first."),
        ("LICENSE.txt", 0o644, MIT),
        (&program, 0o755, b"#!/bin/sh\n"),
    ];
    lab.publish_zip("acme/real", "1.0.0", package::zip(&files));
    lab.write("ca.pem", "certificate");
    lab.tfbake(BUILD).arg("--add=ca.pem:/etc/site.pem").ok();
    let bill = lab.tfbake("sbom runner.tar").ok().says("no Go build information").json();
    let own_terms = json!({"name": "COPYING", "text": {"content": "Ask first."}});
    assert_eq!(
        component(&bill, "acme/real")["licenses"],
        json!([{"license": own_terms}, {"license": {"id": "MIT"}}])
    );
    assert_eq!(
        component(&bill, "/etc/site.pem")["hashes"][0]["content"],
        package::sha256("certificate")
    );

    lab.copy_in("tests/formats/3/.", "../with-tools");
    let bill = lab.tfbake("sbom ../with-tools/runner.tar").ok().json();
    assert_eq!(component(&bill, "terraform")["version"], "1.9.8");
}

#[test]
fn a_module_has_its_folders_and_the_licence_that_is_carried() {
    let lab = Lab::baking();
    let files = [("LICENSE", str::from_utf8(MIT).unwrap()), ("sub/main.tf", "")];
    lab.commit(NET, &files, "v1");
    lab.write("unit/main.tf", calling(&format!("git::https://{NET}//sub?ref=v1")));
    lab.write("tfbake.toml", format!("[[module]]\nsource = '{NET}'\ninclude = ['LICENSE']"));
    lab.tfbake("mirror").ok();
    let bill = lab.tfbake("sbom provider-mirror").ok().json();
    let folder = serde_json::json!({ "name": "tfbake:folder", "value": "sub" });
    assert!(component(&bill, "org/net")["properties"].as_array().unwrap().contains(&folder));
    assert_eq!(component(&bill, "org/net")["licenses"][0]["license"]["id"], "MIT");
}

#[test]
fn a_real_provider_has_its_go_modules() {
    needs!(tools::RANDOM_PROVIDER);
    let lab = Lab::requiring(&[("hashicorp/random", "3.7.2")]);
    lab.publish_real_random();
    lab.tfbake("mirror").ok();
    let bill = lab.tfbake("sbom provider-mirror").ok().json();
    let purl = &component(&bill, "github.com/hashicorp/go-plugin")["purl"];
    assert!(bill["dependencies"][1]["dependsOn"].as_array().unwrap().contains(purl), "{bill:#}");
}

#[test]
fn the_bill_says_what_it_could_not_read() {
    let lab = Lab::new();
    lab.copy_in("tests/formats/1/.", "../work");
    for (target, words) in
        [("tfbake.lock", "a lock contains no packages"), ("update.tar", "are not in the delta")]
    {
        lab.tfbake("sbom").arg(target).ok().says(words).prints(words);
    }
}
