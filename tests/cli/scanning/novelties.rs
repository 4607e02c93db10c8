//! What a later Terragrunt or engine may add is never passed over.

use crate::support::job::{UNIT, sourcing, widget};
use crate::support::{Lab, generating};

const STACK: &str = "live/u/terragrunt.stack.hcl";

fn lab_with(files: &[(&str, &str)]) -> Lab {
    let lab = Lab::new();
    lab.write("catalog/app/terragrunt.hcl", "");
    for (name, text) in files {
        lab.write(name, text);
    }
    lab
}

fn app(more: &str) -> String {
    format!("unit \"a\" {{\n source = \"../../catalog/app\"\n path = \"a\"\n{more}\n}}\n")
}

#[test]
fn an_unknown_block_or_attribute_leaves_its_unit_unresolved() {
    let includes = "include \"r\" {\n path = \"../root.hcl\"\n}\n";
    let cases: &[&[(&str, &str)]] = &[
        &[(UNIT, "novelty {}\n")],
        &[(UNIT, "novelty = 1\n")],
        &[("live/u/terragrunt.hcl.json", r#"{"novelty": {}}"#)],
        &[(UNIT, includes), ("live/root.hcl", "novelty \"x\" {}\n")],
        &[(UNIT, ""), ("live/u/terragrunt.autoinclude.hcl", "novelty {}\n")],
        &[(UNIT, &sourcing(".", "novelty = true"))],
        &[(UNIT, "terraform {\n  novelty \"x\" {}\n}\n")],
        &[(UNIT, "generate \"g\" {\n path = \"a.txt\"\n novelty = 1\n}\n")],
        &[(UNIT, "generate = { g = { path = \"a.txt\", novelty = 1 } }\n")],
        &[(UNIT, &includes.replace('}', "novelty = 1\n}")), ("live/root.hcl", "")],
        &[(STACK, &(app("") + "novelty {}\n"))],
        &[(STACK, &app("novelty = 1"))],
        &[(STACK, &app("novelty {}"))],
        &[(STACK, &app("autoinclude {\n novelty {}\n}"))],
        &[(STACK, includes), ("live/root.hcl", "novelty {}\n")],
        &[(STACK, &includes.replace('}', "novelty = 1\n}")), ("live/root.hcl", "")],
        &[("live/u/main.tf", "novelty \"tls_a\" \"b\" {}\n")],
        &[(UNIT, ""), ("live/u/terragrunt.novelty.hcl", "")],
        &[(STACK, &app("")), ("live/u/terragrunt.novelty.hcl", "")],
        &[(STACK, &app("")), ("catalog/app/terragrunt.novelty.hcl", "")],
    ];
    for files in cases {
        let said = lab_with(files).tfbake("mirror").exits(2).stderr;
        assert!(said.contains("does not know") && said.contains("novelty"), "{files:?}: {said}");
    }
}

#[test]
fn what_is_known_not_to_matter_is_passed_over() {
    let harmless = "iam_role = \"r\"\nprevent_destroy = true\nerrors {}\ndependencies {\n paths = []\n}\n\
        terraform {\n  before_hook \"h\" {}\n  copy_terraform_lock_file = false\n}\n";
    let unit = generating(&widget("1.0.0")) + harmless;
    let lab = lab_with(&[(UNIT, &unit), ("live/u/terragrunt.rendered.hcl", "")]);
    lab.tfbake("mirror live").ok();
}

#[test]
fn a_sibling_that_anything_in_the_repository_reads_is_no_novelty() {
    let sibling = ("live/u/terragrunt.common.hcl", "locals {\n  a = 1\n}\n");
    let reads = "inputs = read_terragrunt_config(\"../u/terragrunt.${\"common\"}.hcl\").locals\n";
    let cases: &[&[(&str, &str)]] = &[
        &[(UNIT, reads)],
        &[(UNIT, "include {\n  path = \"terragrunt.common.hcl\"\n}\n")],
        &[(
            UNIT,
            "dependency \"d\" {\n  mock_outputs = { a = file(\"terragrunt.common.hcl\") }\n}\n",
        )],
        &[(UNIT, "include {\n  path = \"../root.hcl\"\n}\n"), ("live/root.hcl", reads)],
        &[(UNIT, ""), ("live/other/terragrunt.hcl", reads), (".git/HEAD", "")],
    ];
    for files in cases {
        let lab = lab_with(&[files, &[sibling][..]].concat());
        let unit = lab.tfbake("scan --json live/u").ok().only_unit();
        assert_eq!(unit["unresolved"], serde_json::json!([]), "{files:?}");
    }
}
