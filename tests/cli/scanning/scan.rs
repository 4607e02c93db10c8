//! What the conformance cases cannot show: unknowns, variables, errors and limits.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::job::{calling, tls};
use crate::support::{Lab, generating, requiring, unwrapped};

#[test]
fn a_parent_file_stands_for_its_units_and_gives_each_requirements_line() {
    let lab = Lab::new();
    lab.write("live/terragrunt.hcl", generating(&requiring(&[("hashicorp/tls", "~>4")])));
    lab.write("live/db/terragrunt.hcl", "include {\n  path = find_in_parent_folders()\n}\n");
    let origins = [json!({"file": "live/terragrunt.hcl", "line": 7})];
    let tls = json!({"address": "registry.terraform.io/hashicorp/tls", "constraint": "~> 4.0", "origins": origins});
    let unit =
        json!({"path": "live/db", "engine": "terraform", "unresolved": [], "providers": [tls]});
    let report = lab.tfbake("scan --json live/terragrunt.hcl").ok().json();
    assert_eq!(report, json!({"format": 1, "skipped": [], "units": [unit]}));
    let versions_tf = lab.tfbake("scan --versions-tf live/terragrunt.hcl").ok().stdout;
    assert_eq!(versions_tf, requiring(&[("hashicorp/tls", "~> 4.0")]));
}

#[test]
fn an_unknown_matters_only_where_it_could_change_the_providers() {
    let lab = Lab::new();
    let tls = requiring(&[("hashicorp/tls", "4.1.0")]);
    let unknown = "run_cmd(\"touch\", \"ran\")";
    for (contents, is_resolved) in [
        (format!("{tls}provider \"tls\" {{\n  token = \"${{{unknown}}}\"\n}}"), true),
        (format!("{tls}%{{ if {unknown} == \"\" }}\nprovider \"tls\" {{}}\n%{{ endif }}"), true),
        (
            format!(
                "{tls}%{{ for a in dependency.b.outputs.c }}\nprovider \"tls\" {{\n alias = \"${{a}}\"\n}}\n%{{ endfor }}"
            ),
            true,
        ),
        (format!("{tls}%{{ if {unknown} == \"\" }}\nprovider \"vault\" {{}}\n%{{ endif }}"), false),
        (
            format!(
                "{tls}%{{ for a in dependency.b.outputs.c }}\nprovider \"${{a}}\" {{}}\n%{{ endfor }}"
            ),
            false,
        ),
        (format!("{tls}${{sops_decrypt_file(\"more.tf\")}}"), false),
        (tls.replace("4.1.0", &format!("${{{unknown}}}")), false),
        (tls.replace("4.1.0", "${get_env(\"UNSET\")}"), false),
    ] {
        lab.write("unit/terragrunt.hcl", generating(&contents));
        let unit = lab.only_unit();
        assert_eq!(unit["unresolved"][0].is_null(), is_resolved, "{contents}\n{unit:#}");
        assert!(is_resolved || unit["unresolved"][0]["file"] == "unit/terragrunt.hcl");
    }
    assert_eq!(lab.files("."), ["unit/terragrunt.hcl"]);
}

#[test]
fn a_variable_that_decides_is_named_and_sites_give_the_union() {
    let lab = Lab::new();
    let version = "${split(\":\", get_env(\"WIDGET\", \"1.0.0:none\"))[0]}";
    lab.write("unit/terragrunt.hcl", generating(&requiring(&[("acme/widget", version)])));
    lab.tfbake("scan")
        .env("WIDGET", "2.0.0:s3cr3t")
        .ok()
        .prints("2.0.0")
        .prints("$WIDGET")
        .never_says("s3cr3t");
    lab.write(
        "tfbake.toml",
        "[[site]]\nname = 'east'\nenv = {}\n[[site]]\nname = 'west'\nenv = { WIDGET = '2.0.0:' }",
    );
    lab.tfbake("mirror").ok();
    assert_eq!(lab.mirrored(), ["widget_1.0.0_linux_amd64", "widget_2.0.0_linux_amd64"]);
}

#[test]
fn a_syntax_error_names_its_line_and_hides_no_other_unit() {
    let lab = Lab::with_widget();
    lab.write("broken/main.tf", "\nresource \"a_b\" \"c\" {\n  oops = = 1\n}\n");
    let scan = lab.tfbake("scan").ok().prints("broken/main.tf:3: syntax error");
    scan.prints("acme/widget").never_says("oops");
    lab.tfbake("mirror").exits(2).says("broken/main.tf:3");
}

#[test]
fn file_gives_the_bytes_as_they_are() {
    let lab = Lab::new();
    let version = "${file(\"sites.txt\") == \"\\ufeffprod\\r\\n\" ? \"1.2.0\" : \"1.0.0\"}";
    lab.write("unit/terragrunt.hcl", generating(&requiring(&[("acme/widget", version)])));
    lab.write("unit/sites.txt", "\u{feff}prod\r\n");
    assert_eq!(lab.only_unit()["providers"][0]["constraint"], "1.2.0");
}

#[test]
fn an_encoding_is_refused_where_the_engines_refuse_it() {
    for (name, bytes, reason) in [
        ("unit/a.tf", &b"# \xef\xf0\xe8\nlocals {}\n"[..], None),
        ("unit/a.tf", b"locals {\n a = \"\xef\xf0\xe8\"\n}\n", Some("not UTF-8")),
        ("unit/a.tf", b"\xff\xfe#\0\n\0", Some("not UTF-8")),
        ("unit/a.tf.json", b"\xef\xbb\xbf{}", Some("BOM")),
    ] {
        let lab = Lab::with_widget();
        lab.write(name, bytes);
        let unresolved = &lab.only_unit()["unresolved"];
        match reason {
            Some(reason) => assert!(unresolved.to_string().contains(reason), "{unresolved}"),
            None => assert_eq!(*unresolved, json!([])),
        }
    }
}

#[test]
fn a_repeated_object_key_is_valid() {
    let lab = Lab::with_widget();
    lab.write("unit/tags.tf", "locals {\n  tags = { a = 1, b = { a = 1, a = 2 }, a = 2 }\n}\n");
    assert_eq!(lab.only_unit()["unresolved"], json!([]));
}

#[test]
fn leftovers_and_outputs_are_passed_over_and_unused_modules_are_listed() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror --layout unpacked").ok();
    let other = requiring(&[("acme/other", "1.0.0")]);
    for name in [
        "unit/.terraform/modules/a/main.tf",
        "unit/.terragrunt-cache/a/main.tf",
        "unit/main.tf~",
        "unit/.#main.tf",
        "provider-mirror/a/main.tf",
        "modules/idle/main.tf",
    ] {
        lab.write(name, &other);
    }
    assert_eq!(lab.only_unit()["providers"].as_array().unwrap().len(), 1);
    assert_eq!(lab.tfbake("scan --json").ok().json()["skipped"], json!(["modules/idle"]));
}

#[test]
fn cycles_and_input_past_a_limit_are_refused() {
    let module = |source| format!("module \"m\" {{\n  source = \"{source}\"\n}}\n");
    let source = |expression: &str| format!("terraform {{\n  source = {expression}\n}}\n");
    let doubling: String =
        (1..60).map(|n| format!("a{n} = \"${{local.a{0}}}${{local.a{0}}}\"\n", n - 1)).collect();
    for (name, text, words) in [
        ("a/main.tf", module("../a"), "cycle"),
        (
            "a/terragrunt.hcl",
            "include {\n  path = \"../a/terragrunt.hcl\"\n}\n".to_owned(),
            "includ",
        ),
        (
            "a/terragrunt.hcl",
            source("read_terragrunt_config(\"terragrunt.hcl\").terraform.source"),
            "itself",
        ),
        (
            "a/terragrunt.hcl",
            source("local.a") + "locals {\n a = local.b\n b = local.a\n}\n",
            "itself",
        ),
        (
            "a/terragrunt.hcl",
            source("local.a59") + &format!("locals {{\na0 = \"x\"\n{doubling}}}\n"),
            "limit",
        ),
        ("a/terragrunt.hcl", source("1 / 0"), "zero"),
        (
            "a/main.tf",
            format!("locals {{\n a = {}1{}\n}}\n", "[".repeat(9999), "]".repeat(9999)),
            "nest",
        ),
        ("a/main.tf", "#".repeat(9 << 20), "limit"),
    ] {
        let lab = Lab::new();
        lab.write(name, text);
        lab.tfbake("mirror").exits(2).says(name).says(words);
    }
    let lab = Lab::with_widget();
    symlink("..", lab.path("unit/loop")).unwrap();
    lab.tfbake("mirror").exits(2).says("unit/loop").says("cycle");
}

#[test]
fn a_named_pipe_is_refused_and_not_waited_for() {
    for make in ["mkfifo unit/more.tf", "mkfifo pipe && ln -s ../pipe unit/more.tf"] {
        let lab = Lab::with_widget();
        lab.sh(make).ok();
        lab.tfbake("mirror").exits(2).says("unit/more.tf").says("not a regular file");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let lab = Lab::new();
    (0..900).for_each(|unit| lab.write(&format!("u{unit}/main.tf"), "provider \"tls\" {}"));
    let said = lab.sh("tfbake scan --json | head -n 1").ok();
    assert_eq!(said.stdout, "{\n");
    assert_eq!(said.stderr, "");
}

#[test]
fn what_many_units_share_is_said_once() {
    let lab = Lab::new();
    for number in 10..70 {
        let own = ("hashicorp/tls", if number == 10 { "4.0.6" } else { "4.1.0" });
        lab.write(&format!("live/u{number}/main.tf"), requiring(&[("acme/widget", "~> 1.0"), own]));
        lab.write(&format!("live/u{number}/terragrunt.hcl"), "terraform_binary = \"tofu\"");
    }
    let said =
        lab.tfbake("scan").ok().prints("live/u10, live/u11").prints("and 20 more\n  acme/widget");
    assert_eq!(
        [said.stdout.matches("acme/widget").count(), said.stdout.matches("hashicorp/tls").count()],
        [1, 2]
    );
    let unindented = |text: &str| unwrapped(text).lines().count();
    assert_eq!([unindented(&said.stdout), unindented(&said.stderr)], [7, 1], "{said}");
}

/// Units are read on all cores, and no answer may depend on which comes first.
#[test]
fn many_units_that_share_files_and_modules_each_get_the_same_answer() {
    let lab = Lab::new();
    for name in ["a", "b"] {
        lab.upstream.publish_module(&format!("acme/{name}/any"), "1.0.0", &tls());
    }
    lab.write("shared/main.tf", requiring(&[("acme/widget", "1.${var.minor}")]));
    lab.write("shared/variables.tf", "variable \"minor\" {}\n");
    for number in 0..60 {
        let module = if number < 30 { "acme/b/any" } else { "acme/a/any" };
        lab.write(&format!("live/u{number:02}/main.tf"), calling(module));
        lab.write(
            &format!("live/u{number:02}/shared.tf"),
            "module \"s\" {\n  source = \"../../shared\"\n}\n",
        );
    }
    let report = lab.tfbake("scan live --json").ok().json();
    let units = report["units"].as_array().unwrap();
    assert_eq!(units.len(), 60);
    for unit in units {
        assert_eq!(unit["unresolved"], units[0]["unresolved"]);
        assert!(unit["unresolved"][0]["reason"].as_str().unwrap().contains("var"), "{unit}");
        let providers = unit["providers"].as_array().unwrap();
        let file = providers.last().unwrap()["origins"][0]["file"].as_str().unwrap();
        assert!(file.contains("acme/a/any"), "{file}");
    }
}
