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
    let hidden_source = job("").file(UNIT, sourcing("../../modules/a//.inner", ""));
    hidden_source.fails_after_check(2).says("does not copy modules/a/.inner");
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
fn a_backend_of_unknown_name_matters_only_if_it_could_overwrite_a_file() {
    let remote_state = "remote_state {\n backend = \"s3\"\n config = {}\n \
        generate = { path = \"backend-${get_aws_account_id()}.tf\", if_exists = \"overwrite\" }\n}\n";
    let job = Job::new().file(UNIT, remote_state).file("live/u/main.tf", tls());
    job.tfbake("mirror").ok();
    job.file("live/u/backend-1.tf", "").tfbake("mirror").exits(2).says("get_aws_account_id");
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

/// A root whose variable picks a module: `basic` needs the widget, and `secure` needs tls.
fn choosing(variable: &str, choice: &str) -> Job {
    let source = format!("./modules/${{{choice}}}");
    Job::new()
        .with_tofu()
        .file(
            "live/u/main.tf",
            format!("variable \"flavour\" {{\n{variable}\n}}\n{}", calling(&source)),
        )
        .file("live/u/modules/basic/main.tf", widget("1.0.0"))
        .file("live/u/modules/secure/main.tf", tls())
        .file("live/u/secure.tfvars", "flavour = \"secure\"\n")
}

fn flavoured() -> Job {
    choosing("default = \"basic\"", "var.flavour")
}

fn extra_arguments(commands: &str, setting: &str) -> String {
    format!("terraform {{\n extra_arguments \"a\" {{\n commands = {commands}\n {setting}\n}}\n}}\n")
}

#[test]
fn extra_arguments_for_init_set_variables() {
    needs!("terragrunt", "tofu");
    for setting in [
        "optional_var_files = [\"absent.tfvars\", \"${get_terragrunt_dir()}/secure.tfvars\"]",
        "required_var_files = [\"secure.tfvars\"]\n arguments = [\"-var=flavour=basic\"]",
        "arguments = [\"-var\", \"flavour=secure\", \"-lock=${run_cmd(\"echo\", \"true\")}\"]",
        "env_vars = { TF_VAR_flavour = \"secure\" }",
        "env_vars = { TF_CLI_ARGS_init = \"-var-file=secure.tfvars\" }",
    ] {
        let config = extra_arguments("get_terraform_commands_that_need_input()", setting);
        flavoured()
            .file(UNIT, config + "inputs = { flavour = \"basic\" }\n")
            .initialises_with(&["tls_4.1.0"]);
    }
    let for_plan = extra_arguments(
        "get_terraform_commands_that_need_vars()",
        "arguments = [\"-var=flavour=secure\"]",
    );
    flavoured().file(UNIT, for_plan).initialises_with(&["widget_1.0.0"]);
}

#[test]
fn unknown_arguments_matter_only_where_a_variable_does() {
    let config = extra_arguments("[\"init\"]", "arguments = split(\" \", run_cmd(\"flags\"))");
    flavoured()
        .file(UNIT, &config)
        .tfbake("mirror")
        .exits(2)
        .says("the arguments of `terraform init`");
    Job::new().file(UNIT, &config).file("live/u/main.tf", tls()).tfbake("mirror").ok();
}

#[test]
fn tf_cli_args_beat_the_files_and_each_other_in_the_engines_order() {
    needs!("tofu");
    let job =
        || flavoured().running("tofu init").file("live/u/a.auto.tfvars", "flavour = \"basic\"\n");
    job()
        .variable("TF_CLI_ARGS_init", "-var-file 'secure.tfvars'")
        .initialises_with(&["tls_4.1.0"]);
    job()
        .variable("TF_CLI_ARGS_init", "-var flavour=basic")
        .variable("TF_CLI_ARGS", "--var=\"flavour=secure\"")
        .initialises_with(&["tls_4.1.0"]);
    job()
        .variable("TF_CLI_ARGS", "-var flavour=s3cr3t-text")
        .tfbake("mirror")
        .exits(2)
        .never_says("s3cr3t");
}

#[test]
fn a_value_from_the_environment_or_from_inputs_is_parsed_by_its_type() {
    needs!("terragrunt", "tofu");
    choosing("type = object({ name = string })", "var.flavour.name")
        .running("tofu init")
        .variable("TF_VAR_flavour", "{ name = \"secure\" }")
        .initialises_with(&["tls_4.1.0"]);
    // With no type, the JSON that Terragrunt writes stays a string.
    choosing("", "var.flavour == \"true\" ? \"secure\" : \"basic\"")
        .file(UNIT, "inputs = { flavour = true }\n")
        .initialises_with(&["tls_4.1.0"]);
    choosing("default = \"basic\"", "coalesce(var.flavour, \"secure\")")
        .file(UNIT, "inputs = { flavour = null }\n")
        .initialises_with(&["tls_4.1.0"]);
}

#[test]
fn flags_choose_the_tests_and_can_bypass_the_mirror() {
    needs!("terraform");
    let job = |flags| {
        Job::new()
            .running("terraform init")
            .variable("TF_CLI_ARGS_init", flags)
            .file("live/u/main.tf", widget("1.0.0"))
            .file(
                "live/u/trials/a.tftest.hcl",
                "run \"a\" {\n module {\n source = \"./modules/keys\"\n}\n}\n",
            )
            .file("live/u/modules/keys/main.tf", tls())
    };
    job("-test-directory=trials").initialises_with(&["widget_1.0.0", "tls_4.1.0"]);
    job("-plugin-dir=trials").fails_after_check(2).says("-plugin-dir");
}

fn state() -> String {
    let provider = "module.a.provider[\"registry.terraform.io/hashicorp/tls\"].east";
    let instance = json!({"schema_version": 0, "attributes": {"key": "s3cr3t"}});
    let resource = json!({"module": "module.a", "mode": "managed", "type": "tls_private_key", "name": "old", "provider": provider, "instances": [instance]});
    json!({"version": 4, "serial": 1, "lineage": "a", "resources": [resource]}).to_string()
}

#[test]
fn providers_in_local_state_are_needed() {
    needs!("terragrunt", "terraform", "tofu");
    let both = ["widget_1.0.0", "tls_4.1.0"];
    let job = |command, path| {
        Job::new().running(command).file("live/u/main.tf", widget("1.0.0")).file(path, state())
    };
    job("terraform init", "live/u/terraform.tfstate").initialises_with(&both);
    job("tofu init", "live/u/terraform.tfstate").with_tofu().initialises_with(&both);
    job("TF_WORKSPACE=east terraform init", "live/u/terraform.tfstate.d/east/terraform.tfstate")
        .initialises_with(&both);
    job("terraform init", "state/u.json")
        .file(
            "live/u/backend.tf",
            "terraform {\n backend \"local\" {\n path = \"../../state/u.json\"\n}\n}\n",
        )
        .initialises_with(&both);
    let remote_state = "remote_state {\n backend = \"local\"\n config = { path = \"${get_terragrunt_dir()}/../u.json\" }\n \
        generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n}\n";
    job("terragrunt init", "live/u.json").file(UNIT, remote_state).initialises_with(&both);
}

#[test]
fn state_is_found_by_a_backend_file_a_partly_known_name_and_in_the_cache() {
    needs!("terragrunt", "terraform");
    let both = ["widget_1.0.0", "tls_4.1.0"];
    let job = || Job::new().file("live/u/main.tf", widget("1.0.0"));
    job()
        .running("terraform init")
        .file("live/u/backend.tf", "terraform {\n backend \"local\" {}\n}\n")
        .file("live/u/prod.hcl", "path = \"prod.tfstate\"\n")
        .file("live/u/prod.tfstate", state())
        .variable("TF_CLI_ARGS_init", "-backend-config=prod.hcl")
        .initialises_with(&both);
    let remote_state = "remote_state {\n backend = \"local\"\n \
        config = { path = \"${get_terragrunt_dir()}/${run_cmd(\"echo\", \"prod\")}.tfstate\" }\n \
        generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n}\n";
    job().file(UNIT, remote_state).file("live/u/prod.tfstate", state()).initialises_with(&both);
    let cached =
        job().file(UNIT, "").file("live/u/.terragrunt-cache/a/b/terraform.tfstate", state());
    cached.initialises_with(&both);
}

#[test]
fn state_that_cannot_be_read_is_named_and_not_quoted() {
    for (text, reason) in [
        (state().replace("\"version\":4", "\"version\":\"s3cr3t\""), "not valid on line 1"),
        (state().replace("\"version\":4", "\"version\":3"), "only version 4"),
        (json!({"encrypted_data": "s3cr3t"}).to_string(), "encrypted"),
    ] {
        let job = Job::new().file("live/u/main.tf", tls()).file("live/u/terraform.tfstate", text);
        job.tfbake("mirror")
            .exits(2)
            .says("live/u/terraform.tfstate")
            .says(reason)
            .never_says("s3cr3t");
    }
    Job::new()
        .file("live/u/main.tf", tls())
        .file("live/u/terraform.tfstate", "")
        .tfbake("mirror")
        .ok();
}

#[test]
fn tg_config_names_the_units_file() {
    needs!("terragrunt", "terraform");
    let job = |name| {
        Job::new()
            .file(UNIT, generating(&widget("1.0.0")))
            .file("live/u/site.hcl", generating(&tls()))
            .variable("TG_CONFIG", name)
    };
    job("site.hcl").initialises_with(&["tls_4.1.0"]);
    job("../site.hcl").tfbake("mirror").exits(2).says("TG_CONFIG has a folder in it");
}
