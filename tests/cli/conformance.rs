//! The answers of the real terraform, tofu and terragrunt, as kept in `tests/conformance`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use crate::support::{Lab, tools};

type Units = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

fn terms(constraints: &[Value]) -> BTreeSet<String> {
    let terms = constraints.iter().flat_map(|text| text.as_str().unwrap().split(','));
    terms.map(str::trim).filter(|term| !term.is_empty()).map(str::to_owned).collect()
}

fn scanned(report: &Value) -> Units {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let provider = |entry: &Value| (text(&entry["address"]), terms(&[entry["constraint"].clone()]));
    let unit = |unit: &Value| {
        assert_eq!(unit["unresolved"], Value::Array(Vec::new()));
        (text(&unit["path"]), unit["providers"].as_array().unwrap().iter().map(provider).collect())
    };
    report["units"].as_array().unwrap().iter().map(unit).collect()
}

/// `prepare` may change the files, but not their meaning.
fn assert_cases_hold(prepare: impl Fn(&Lab, &str)) {
    let lab = Lab::new();
    let cases =
        Vec::from_iter(fs::read_dir(tools::project().join("tests/conformance/cases")).unwrap());
    assert!(cases.len() >= 28);
    for case in cases.into_iter().flatten() {
        let name = case.file_name().into_string().unwrap();
        lab.copy_in(case.path(), &name);
        fs::create_dir(lab.path(&format!("{name}/.git"))).unwrap();
        let expected: Value =
            serde_json::from_str(&lab.read(&format!("{name}/expected.json"))).unwrap();
        let units: BTreeMap<String, BTreeMap<String, Vec<Value>>> =
            serde_json::from_value(expected["units"].clone()).unwrap();
        let providers = |found: BTreeMap<String, Vec<Value>>| {
            found.into_iter().map(|(address, constraints)| (address, terms(&constraints))).collect()
        };
        let wanted: Units =
            units.into_iter().map(|(unit, found)| (unit, providers(found))).collect();
        prepare(&lab, &name);
        let scan = lab.tfbake("scan --json --engine").arg(expected["engine"].as_str().unwrap());
        assert_eq!(scanned(&scan.within(&name).ok().json()), wanted, "{name}");
    }
}

#[test]
fn every_case_gives_what_the_engines_give() {
    assert_cases_hold(|_, _| {});
}

#[test]
fn every_case_gives_the_same_with_crlf_and_a_bom() {
    assert_cases_hold(|lab, case| {
        for file in
            lab.files(case).iter().filter(|file| file.ends_with(".tf") || file.ends_with(".hcl"))
        {
            let clean = lab.read(file).trim_start_matches('\u{feff}').replace("\r\n", "\n");
            lab.write(file, format!("\u{feff}{}", clean.replace('\n', "\r\n")));
        }
    });
}

#[test]
fn every_address_is_read_as_the_engines_read_it() {
    let vectors: Vec<Value> =
        serde_json::from_str(include_str!("../conformance/addresses.json")).unwrap();
    let lab = Lab::new();
    for (index, vector) in vectors.iter().enumerate() {
        let source =
            vector["source"].as_str().map(|source| format!("source = {}", Value::from(source)));
        let name = vector["local_name"].as_str().unwrap();
        let entry = format!("{name} = {{ {} }}", source.unwrap_or_default());
        lab.write(
            &format!("{index}/main.tf"),
            format!("terraform {{\n required_providers {{\n{entry}\n}}\n}}\n"),
        );
    }
    for (engine, key) in [("terraform", "terraform"), ("opentofu", "tofu")] {
        let report = lab.tfbake(&format!("scan --json --engine {engine}")).ok().json();
        let units = report["units"].as_array().unwrap();
        assert_eq!(units.len(), vectors.len());
        for unit in units {
            let vector = &vectors[unit["path"].as_str().unwrap().parse::<usize>().unwrap()];
            let found = match (&unit["providers"][0]["address"], unit["unresolved"][0].is_null()) {
                (_, false) => "invalid",
                (Value::Null, true) => "terraform.io/builtin/terraform",
                (address, true) => address.as_str().unwrap(),
            };
            assert_eq!(found, vector[key], "{engine}: {vector}");
        }
    }
}
