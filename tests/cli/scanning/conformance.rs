//! The answers of the real terraform, tofu and terragrunt, as kept in `tests/conformance`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use crate::support::{Lab, tools};

const CASES: &str = "tests/conformance/cases";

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

fn expected_units(expected: &Value) -> Units {
    let units: BTreeMap<String, BTreeMap<String, Vec<Value>>> =
        serde_json::from_value(expected["units"].clone()).unwrap();
    let providers = |found: BTreeMap<String, Vec<Value>>| {
        found.into_iter().map(|(address, constraints)| (address, terms(&constraints))).collect()
    };
    units.into_iter().map(|(unit, found)| (unit, providers(found))).collect()
}

fn save_with_crlf_and_a_bom(lab: &Lab) {
    for file in lab.files(".") {
        if file.ends_with(".tf") || file.ends_with(".hcl") {
            let clean = lab.read(&file).trim_start_matches('\u{feff}').replace("\r\n", "\n");
            lab.write(&file, format!("\u{feff}{}", clean.replace('\n', "\r\n")));
        }
    }
}

fn folder_of(test: &str) -> String {
    test.trim_start_matches("r#").replace('_', "-")
}

fn assert_case_holds(test: &str) {
    let lab = Lab::new();
    lab.copy_in(format!("{CASES}/{}/.", folder_of(test)), "../work");
    fs::create_dir(lab.path(".git")).unwrap();
    let expected: Value = serde_json::from_str(&lab.read("expected.json")).unwrap();
    let engine = expected["engine"].as_str().unwrap();
    let scan = || scanned(&lab.tfbake("scan --json --engine").arg(engine).ok().json());

    assert_eq!(scan(), expected_units(&expected));
    save_with_crlf_and_a_bom(&lab);
    assert_eq!(scan(), expected_units(&expected), "with CRLF and a BOM");
}

/// Makes a test of each folder in `CASES`, whose dashes are written as underscores.
macro_rules! cases {
    ($($name:ident)+) => {
        const TESTED: &[&str] = &[$(stringify!($name)),+];
        $(
            #[test]
            fn $name() {
                assert_case_holds(stringify!($name));
            }
        )+
    };
}

cases! {
    absolute_generate address_forms autoinclude_generate commented_out configuration_aliases
    constraint_check contour deep_generate deep_merge_source envcommon feature_flags file_contents
    flush_heredoc generate_attribute generate_disable generate_json_config get_env heredoc
    heredoc_marker_starts_line if_exists implied_providers include_expose include_merge
    indented_directives json_generated line_break_in_for_object locals_from_files lock_file
    more_functions nested_modules nested_stack no_merge null_provider_alias numbers
    optional_attribute_default r#override parent_reads_unit path_in_module_source path_parsing
    paths
    quoted_string read_from_include read_nested read_with_include regex_literal_brace
    runtime_values saved_files set_functions shadow_attr source_dot source_forms stack
    stack_copies_files stack_include stack_overlay template_directives templatefile
    terragrunt_json test_files tf_json tofu_shadowing two_includes two_versions
    variable_type_conversion yaml_booleans yaml_scalars
}

#[test]
fn every_case_has_its_test() {
    for entry in fs::read_dir(tools::project().join(CASES)).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(TESTED.iter().any(|test| folder_of(test) == name), "add {name} to `cases!`");
    }
}

#[test]
fn every_address_is_read_as_the_engines_read_it() {
    let vectors: Vec<Value> =
        serde_json::from_str(include_str!("../../conformance/addresses.json")).unwrap();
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
