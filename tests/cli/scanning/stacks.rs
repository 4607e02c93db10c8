//! Stacks and autoincludes. Where the installed Terragrunt has a feature, its own run is the judge.

use crate::support::job::{Job, UNIT, sourcing, tls, widget};
use crate::support::{Lab, generating};

const STACK: &str = "live/u/terragrunt.stack.hcl";

fn component(kind: &str, label: &str, source: &str, more: &str) -> String {
    format!("{kind} \"{label}\" {{\n  source = \"{source}\"\n  path = \"{label}\"\n{more}\n}}\n")
}

fn app(more: &str) -> String {
    component("unit", "a", "../../catalog/app", more)
}

fn stack(text: &str) -> Job {
    Job::new()
        .running("terragrunt stack run init")
        .file("catalog/app/terragrunt.hcl", "")
        .file("catalog/app/main.tf", widget("~> 1.0"))
        .file(STACK, text)
}

const ADDS_TLS: &str = "generate \"key\" {\n path = \"key.tf\"\n if_exists = \"overwrite\"\n \
    contents = \"provider \\\"${local.name}\\\" {}\"\n}\n";
const NAMES_TLS: &str = "locals {\n  name = \"tls\"\n}\n";

/// Each unit with its providers and their constraints.
fn scanned(lab: &Lab) -> Vec<String> {
    let report = lab.tfbake("scan --json").ok().json();
    let line = |unit: &serde_json::Value| {
        assert_eq!(unit["unresolved"], serde_json::json!([]), "{}", unit["path"]);
        let providers = unit["providers"].as_array().unwrap().iter().map(|provider| {
            let name = provider["address"].as_str().unwrap().rsplit('/').next().unwrap();
            format!(" {name}({})", provider["constraint"].as_str().unwrap())
        });
        unit["path"].as_str().unwrap().to_owned() + &String::from_iter(providers)
    };
    report["units"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn an_autoinclude_block_sees_the_stacks_locals() {
    needs!("terragrunt", "terraform");
    stack(&(NAMES_TLS.to_owned() + &app(&format!("autoinclude {{\n{ADDS_TLS}}}"))))
        .with_stack_dependencies()
        .initialises_with(&["widget_1.2.0", "tls_4.1.0"]);
}

#[test]
fn an_autoinclude_file_wins_over_its_unit() {
    needs!("terragrunt", "terraform");
    Job::new()
        .file(UNIT, sourcing("../../modules/a", ""))
        .file("live/u/terragrunt.autoinclude.hcl", sourcing("../../modules/b", ""))
        .file("modules/a/main.tf", widget("1.0.0"))
        .file("modules/b/main.tf", tls())
        .with_stack_dependencies()
        .initialises_with(&["tls_4.1.0"]);
}

#[test]
fn an_autoinclude_has_its_own_locals_and_includes() {
    let lab = Lab::new();
    lab.write(UNIT, "locals {\n  name = \"null\"\n}\n");
    let include = "include \"x\" {\n  path = \"../x.hcl\"\n}\n";
    lab.write("live/u/terragrunt.autoinclude.hcl", [NAMES_TLS, include, ADDS_TLS].concat());
    lab.write("live/x.hcl", generating(&widget("1.0.0")));
    assert_eq!(scanned(&lab), ["live/u widget(1.0.0) tls()"]);
}

#[test]
fn an_autoinclude_may_not_repeat_a_generate_label() {
    let lab = Lab::new();
    lab.write(UNIT, "include {\n  path = \"../root.hcl\"\n  merge_strategy = \"deep\"\n}\n");
    lab.write("live/root.hcl", generating(&tls()));
    lab.write("live/u/terragrunt.autoinclude.hcl", generating(&widget("1.0.0")));
    lab.tfbake("mirror").exits(2).says("is also defined at live/root.hcl:1");
}

#[test]
fn a_stacks_autoinclude_replaces_components_by_name_and_adds_others() {
    let lab = Lab::new();
    let from_top =
        |label, name| component("unit", label, &format!("${{local.top}}/catalog/{name}"), "");
    let top = format!("locals {{\n  top = {:?}\n}}\n", lab.path("."));
    lab.write("catalog/old/terragrunt.hcl", generating(&widget("1.0.0")));
    lab.write("catalog/new/terragrunt.hcl", generating(&tls()));
    let inner = top.clone() + &from_top("a", "old") + &from_top("b", "old");
    let changes = from_top("a", "new") + &from_top("c", "new");
    let wanted = |folder: &str| {
        ["a tls(4.1.0)", "b widget(1.0.0)", "c tls(4.1.0)"]
            .map(|unit| format!("{folder}/.terragrunt-stack/{unit}"))
    };

    lab.write(STACK, &inner);
    lab.write("live/u/terragrunt.autoinclude.stack.hcl", &changes);
    assert_eq!(scanned(&lab), wanted("live/u"));

    lab.remove("live");
    lab.write("catalog/inner/terragrunt.stack.hcl", &inner);
    let block = format!("autoinclude {{\n{changes}}}");
    lab.write(STACK, top + &component("stack", "s", "../../catalog/inner", &block));
    assert_eq!(scanned(&lab), wanted("live/u/.terragrunt-stack/s"));
}

#[test]
fn an_included_stack_file_adds_its_components() {
    needs!("terragrunt", "terraform");
    let include = "include \"shared\" {\n  path = \"../shared.hcl\"\n}\n";
    stack(include)
        .with_stack_dependencies()
        .file("live/shared.hcl", app(""))
        .initialises_with(&["widget_1.2.0"]);
    stack(&(app("") + include))
        .with_stack_dependencies()
        .file("live/shared.hcl", app(""))
        .fails_after_check(2)
        .says("another unit \"a\"");
}

#[test]
fn a_block_may_copy_mere_files_if_it_says_so() {
    needs!("terragrunt", "terraform");
    let job = |more| {
        let pinned = widget("${file(\"../settings/pin\")}");
        stack(&(app("") + &component("unit", "settings", "../../catalog/settings", more)))
            .file("catalog/app/main.tf", "")
            .file("catalog/app/terragrunt.hcl", generating(&pinned))
            .file("catalog/settings/pin", "1.0.0")
    };
    job("no_validation = true").initialises_with(&["widget_1.0.0"]);
    job("").fails_after_check(2).says("source has no terragrunt.hcl");
}

#[test]
fn a_unit_inside_a_copied_folder_runs_too() {
    needs!("terragrunt", "terraform");
    stack(&app(""))
        .file("catalog/app/keys/terragrunt.hcl", generating(&tls()))
        .initialises_with(&["widget_1.2.0", "tls_4.1.0"]);
}

#[test]
fn a_lock_file_kept_in_the_generated_folder_holds_unless_the_template_has_one() {
    needs!("terragrunt", "terraform");
    let lock = |version| {
        format!(
            "provider \"registry.terraform.io/acme/widget\" {{\n  version = \"{version}\"\n}}\n"
        )
    };
    let job =
        || stack(&app("")).file("live/u/.terragrunt-stack/a/.terraform.lock.hcl", lock("1.0.0"));
    job().initialises_with(&["widget_1.0.0"]);
    job()
        .file("catalog/app/.terraform.lock.hcl", lock("1.2.0"))
        .initialises_with(&["widget_1.2.0"]);
}

#[test]
fn what_an_earlier_run_copied_is_gone_once_the_template_drops_it() {
    needs!("terragrunt", "terraform");
    let job = stack(&app("")).file("catalog/app/old.tf", "provider \"tls\" {}\n");
    job.lab.sh("terragrunt stack generate").within("live/u").ok();
    job.lab.remove("catalog/app/old.tf");
    job.initialises_with(&["widget_1.2.0"]);
}

#[test]
fn a_nested_stacks_relative_source_starts_at_its_copy() {
    needs!("terragrunt", "terraform");
    let job = |source, more| {
        stack(&component("stack", "s", "../../catalog/inner", ""))
            .file("catalog/inner/terragrunt.stack.hcl", component("unit", "a", source, more))
    };
    job("../../../../catalog/app", "").initialises_with(&["widget_1.2.0"]);
    job("../app", "").fails_after_check(2).says("does not exist");
    let rewritten = job("../app", "update_source_with_cas = true");
    assert_eq!(
        scanned(&rewritten.lab),
        ["live/u/.terragrunt-stack/s/.terragrunt-stack/a widget(~> 1.0)"]
    );
}

#[test]
fn a_stack_past_the_limit_is_refused_whole() {
    let lab = Lab::new();
    let many = |kind, name: &str| {
        let source = lab.path(name).display().to_string();
        String::from_iter((0..250).map(|n| component(kind, &format!("n{n}"), &source, "")))
    };
    lab.write("catalog/app/terragrunt.hcl", "");
    lab.write("catalog/inner/terragrunt.stack.hcl", many("unit", "catalog/app"));
    lab.write(STACK, many("stack", "catalog/inner"));
    let unit = lab.only_unit();
    assert!(unit["unresolved"][0]["reason"].as_str().unwrap().contains("the limit of 50000"));
}
