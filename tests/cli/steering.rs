//! All that steers `init` besides the configuration, each held against the real programs.

use serde_json::json;

use crate::support::generating;
use crate::support::job::{Job, UNIT, calling, sourcing, tls, widget};

#[test]
fn json_beside_the_hcl_wins() {
    needs!("terragrunt", "terraform");
    let config =
        json!({"generate": {"g": {"path": "g.tf", "if_exists": "overwrite", "contents": tls()}}});
    Job::new()
        .file(UNIT, generating(&widget("1.0.0")))
        .file("live/u/terragrunt.hcl.json", config.to_string())
        .initialises_with(&["tls_4.1.0"]);
}

/// `modules/a` wants 1.0.0, and its override 2.0.0.
fn overridden() -> Job {
    Job::new()
        .file("modules/a/main.tf", widget("1.0.0"))
        .file("modules/a/override.tf", widget("2.0.0"))
}

#[test]
fn what_is_excluded_from_the_copy_is_not_read() {
    needs!("terragrunt", "terraform");
    overridden()
        .file(UNIT, sourcing("../../modules/a", "exclude_from_copy = [\"*override.tf\"]"))
        .file("live/u/z_override.tf.json", json!({"provider": {"tls": {}}}).to_string())
        .file("live/u/z_override.tf", widget("1.2.0"))
        .initialises_with(&["widget_1.0.0"]);
    // The pattern starts at the folder that is copied.
    overridden()
        .file(UNIT, sourcing("../../modules//a", "exclude_from_copy = [\"override.tf\"]"))
        .initialises_with(&["widget_2.0.0"]);
    overridden()
        .file(UNIT, sourcing("../../modules//a", "exclude_from_copy = [\"**/override.tf\"]"))
        .initialises_with(&["widget_1.0.0"]);
}

#[test]
fn only_a_deep_merge_joins_the_lists_for_the_copy() {
    needs!("terragrunt", "terraform");
    for (strategy, package) in [("shallow", "widget_2.0.0"), ("deep", "widget_1.0.0")] {
        let include =
            format!("include {{\n path = \"../root.hcl\"\n merge_strategy = \"{strategy}\"\n}}\n");
        overridden()
            .file("live/root.hcl", "terraform {\n  exclude_from_copy = [\"README.md\"]\n}\n")
            .file(
                UNIT,
                include + &sourcing("../../modules/a", "exclude_from_copy = [\"override.tf\"]"),
            )
            .initialises_with(&[package]);
    }
}

#[test]
fn a_hidden_folder_is_copied_only_when_it_is_included() {
    needs!("terragrunt", "terraform");
    let job = |more| {
        Job::new()
            .file(UNIT, sourcing("../../modules/a", more))
            .file("modules/a/main.tf", widget("1.0.0") + &calling("./.inner"))
            .file("modules/a/.inner/main.tf", tls())
    };
    job("include_in_copy = [\".inner\"]").initialises_with(&["widget_1.0.0", "tls_4.1.0"]);
    job("").fails_after_check(2).says("does not copy modules/a/.inner");
}

#[test]
fn a_module_beside_the_source_is_copied_only_after_a_double_slash() {
    needs!("terragrunt", "terraform");
    let job = |source| {
        Job::new()
            .file(UNIT, sourcing(source, ""))
            .file("modules/a/main.tf", widget("1.0.0") + &calling("../b"))
            .file("modules/b/main.tf", tls())
    };
    job("../../modules//a").initialises_with(&["widget_1.0.0", "tls_4.1.0"]);
    job("../../modules/a").fails_after_check(2).says("modules/a/main.tf:10").says("put //");
}

#[test]
fn a_call_out_of_a_unit_with_no_source_is_warned_of() {
    needs!("terragrunt", "terraform");
    let job = |source| {
        Job::new()
            .file(UNIT, "")
            .file("live/u/main.tf", calling(source))
            .file("modules/b/main.tf", tls())
    };
    job("../../modules/b").fails_after_check(0).says("outside live/u").says("Terragrunt 1.0");
    job("../../../../../modules/b").initialises_with(&["tls_4.1.0"]);
}

#[test]
fn remote_state_overwrites_a_file() {
    needs!("terragrunt", "terraform");
    let remote_state = "remote_state {\n backend = \"local\"\n config = {}\n generate = { path = \"override.tf\", if_exists = \"overwrite\" }\n}\n";
    overridden()
        .file(UNIT, sourcing("../../modules/a", "") + remote_state)
        .initialises_with(&["widget_1.0.0"]);
}

#[test]
fn a_signature_line_before_a_bom_is_refused() {
    needs!("terragrunt", "terraform");
    Job::new()
        .file(UNIT, "generate \"a\" {\n path = \"a.tf\"\n if_exists = \"skip\"\n contents = file(\"a.inc\")\n}\n")
        .file("live/u/a.inc", format!("\u{feff}{}", tls()))
        .file("live/u/main.tf", widget("1.0.0"))
        .fails_after_check(2)
        .says("disable_signature");
}

fn with_two_modules(source: &str) -> Job {
    Job::new()
        .file(UNIT, sourcing(source, ""))
        .file("modules/a/main.tf", widget("1.0.0"))
        .file("modules/other/a/main.tf", tls())
}

#[test]
fn tg_source_replaces_the_source() {
    needs!("terragrunt", "terraform");
    with_two_modules("../../modules/a")
        .variable("TG_SOURCE", "TOP/modules/other/a")
        .initialises_with(&["tls_4.1.0"]);
    with_two_modules("../../modules//a")
        .variable("TERRAGRUNT_SOURCE", "TOP/modules/other")
        .running("terragrunt run --all init")
        .initialises_with(&["tls_4.1.0"]);

    let job = with_two_modules("../../modules//a").variable("TG_SOURCE", "TOP/modules/other");
    job.file("modules/other/main.tf", widget("2.0.0")).tfbake("mirror").exits(2).says("run --all");
}

#[test]
fn tg_source_map_replaces_a_repository() {
    needs!("terragrunt", "terraform");
    let map = "git::file:///absent/b.git=/absent,git::file:///absent/a.git=TOP/modules/other";
    for source in ["git::file:///absent/a.git//a?ref=v1", "git::file:///absent/a.git?ref=v1"] {
        with_two_modules(source).variable("TG_SOURCE_MAP", map).initialises_with(&["tls_4.1.0"]);
    }
}
