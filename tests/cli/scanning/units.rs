//! Which folders are units, and what is said of those that are not.

use crate::support::job::{UNIT, calling, sourcing, tls, widget};
use crate::support::{Lab, generating};

const BACKEND: &str = "terraform {\n  backend \"local\" {}\n}\n";
const LOCK: &str = "provider \"registry.terraform.io/hashicorp/tls\" {\n  version = \"4.1.0\"\n}\n";
const INCLUDES_ROOT: &str = "include {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
const WARNING: &str = "do not count as units";

fn lab_with(files: &[(&str, &str)]) -> Lab {
    let lab = Lab::new();
    for (name, text) in files {
        lab.write(name, text);
    }
    lab
}

fn units(lab: &Lab, paths: &str) -> Vec<String> {
    let report = lab.tfbake(&format!("scan --json {paths}")).ok().json();
    let units = report["units"].as_array().unwrap().iter();
    units.map(|unit| unit["path"].as_str().unwrap().to_owned()).collect()
}

fn reading(path: &str) -> String {
    format!(
        "generate \"p\" {{\n path = \"p.tf\"\n if_exists = \"overwrite\"\n contents = file(\"{path}\")\n}}\n"
    )
}

#[test]
fn a_librarys_name_hides_no_working_terragrunt_unit() {
    let secrets =
        "inputs = read_terragrunt_config(find_in_parent_folders(\"secrets.hcl\")).inputs\n";
    let stack = "unit \"a\" {\n  source = \"../../../catalog/app\"\n  path = \"a\"\n}\n";
    let lab = lab_with(&[
        ("live/catalog/terragrunt.hcl", &(generating(&tls()) + secrets)),
        ("live/templates/mail/terragrunt.hcl", &generating(&tls())),
        ("live/modules/s/terragrunt.stack.hcl", stack),
        ("catalog/app/terragrunt.hcl", &generating(&tls())),
        ("catalog/needs-values/terragrunt.hcl", "inputs = { name = values.name }\n"),
        ("catalog/needs-parent/terragrunt.hcl", INCLUDES_ROOT),
        (
            "catalog/stack/terragrunt.stack.hcl",
            &stack.replace('}', "values = values\n}").replace("../../../", "../../"),
        ),
        ("modules/plain/main.tf", &tls()),
    ]);
    assert_eq!(
        units(&lab, ""),
        ["live/catalog", "live/modules/s/.terragrunt-stack/a", "live/templates/mail"]
    );
    lab.tfbake("mirror").ok().never_says(WARNING);
}

#[test]
fn a_called_folder_is_a_unit_if_it_keeps_a_state_or_lock_and_resolves() {
    for folder in ["net", "modules/net"] {
        let main = format!("{folder}/main.tf");
        let lab = lab_with(&[("main.tf", &calling(&format!("./{folder}"))), (&main, &tls())]);
        assert_eq!(units(&lab, ""), ["."]);
        lab.write(&format!("{folder}/.terraform.lock.hcl"), LOCK);
        assert_eq!(units(&lab, ""), [".", folder]);
        lab.remove(&format!("{folder}/.terraform.lock.hcl"));
        lab.write(&main, tls() + BACKEND);
        assert_eq!(units(&lab, ""), [".", folder]);
        lab.write(&main, calling("./${var.given}") + BACKEND);
        assert_eq!(units(&lab, ""), ["."]);
    }
}

#[test]
fn a_source_is_no_unit_unless_it_is_the_units_own() {
    let lab = lab_with(&[
        (UNIT, &sourcing("../../app", "")),
        ("app/main.tf", &(tls() + BACKEND)),
        ("app/terragrunt.hcl", ""),
        ("own/terragrunt.hcl", &sourcing("..//own", "")),
        ("own/main.tf", &tls()),
    ]);
    assert_eq!(units(&lab, ""), ["live/u", "own"]);
    assert_eq!(units(&lab, "live app"), ["app", "live/u"]);
}

#[test]
fn fragments_are_no_unit_and_a_root_that_lends_a_file_is_named() {
    let lab = lab_with(&[
        (UNIT, &reading("../../snippets/provider.tf")),
        ("live/u/main.tf", &widget("1.0.0")),
        ("snippets/provider.tf", "provider \"widget\" {}\n"),
    ]);
    assert_eq!(units(&lab, ""), ["live/u"]);
    lab.tfbake("mirror").ok().never_says(WARNING);
    lab.write("snippets/main.tf", tls());
    lab.tfbake("mirror").ok().says("snippets: needs hashicorp/tls 4.1.0");
}

#[test]
fn what_is_left_out_and_would_fail_is_named_by_mirror_build_and_check() {
    let lab = lab_with(&[
        (
            UNIT,
            &("include {\n  path = \"../base/terragrunt.hcl\"\n}\n".to_owned()
                + &sourcing("../../modules/a", "")),
        ),
        ("live/base/terragrunt.hcl", &sourcing("../../src/modules/b", "")),
        ("live/catalog/terragrunt.hcl", &generating(&widget("${run_cmd(\"pin\")}"))),
        ("modules/a/main.tf", &widget("1.0.0")),
        ("modules/served/main.tf", &widget("~> 1.0")),
        ("modules/newer/main.tf", &widget("2.0.0")),
        ("src/modules/b/main.tf", &tls()),
    ]);
    let build = "build --base scratch --tag registry.example/runner:v1";
    for command in
        ["mirror", build, "check --against provider-mirror", "check --against tfbake.lock"]
    {
        lab.tfbake(command)
            .ok()
            .says("live/base, src/modules/b: needs hashicorp/tls 4.1.0")
            .says("modules/newer: needs acme/widget 2.0.0")
            .says("live/catalog: does not resolve")
            .never_says("modules/served");
    }
    lab.write("tfbake.toml", "exclude = [\"modules\", \"src\", \"live/catalog\"]\n");
    lab.tfbake("mirror live live/base").ok().never_says(WARNING);
    assert_eq!(lab.mirrored(), ["widget_1.0.0_linux_amd64", "tls_4.1.0_linux_amd64"]);
}

#[test]
fn a_repository_with_its_roots_in_a_library_is_told_to_name_it() {
    let lab = lab_with(&[("infra/modules/net/main.tf", &tls())]);
    lab.tfbake("mirror").exits(2).says("`tfbake mirror infra/modules`");
    lab.tfbake("mirror infra/modules").ok();
}

#[test]
fn templates_that_cannot_stand_alone_get_an_exclude_line() {
    let files = [
        (UNIT, generating(&tls())),
        ("units/a/terragrunt.hcl", generating(&widget("${values.pin}"))),
        ("units/b/terragrunt.hcl", INCLUDES_ROOT.to_owned()),
        ("live/[new]/terragrunt.hcl", "include {\n  path = \"../../root.hcl\"\n}\n".to_owned()),
    ];
    let lab = lab_with(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    lab.write("tfbake.toml", "exclude = [\"docs\"]\n");
    let line = r#"exclude = ["docs", "live/[[]new[]]", "units"]"#;
    lab.tfbake("mirror").exits(2).says(line);
    lab.write("tfbake.toml", line);
    lab.tfbake("mirror").ok();

    lab.remove("tfbake.toml");
    lab.write("modules/lone/main.tf", widget("1.0.0"));
    lab.tfbake("init")
        .ok()
        .prints("look like templates")
        .prints("units")
        .prints("root.hcl does not exist");
    assert!(lab.read("tfbake.toml").contains(&line.replace("\"docs\", ", "")));
    lab.tfbake("mirror").ok().says("modules/lone");
}

#[test]
fn a_path_with_no_unit_is_refused_whatever_else_is_listed() {
    let extra = "[[provider]]\nsource = \"hashicorp/tls\"\nversion = \"4.1.0\"\n";
    let lab = lab_with(&[("docs/README", ""), ("tfbake.toml", extra)]);
    lab.tfbake("mirror").ok();
    lab.write("live/main.tf", widget("1.0.0"));
    lab.tfbake("mirror").ok();
    lab.tfbake("mirror docs --prune").exits(2).says("found in docs");
    lab.write("tfbake.toml", format!("paths = [\"docs\"]\n{extra}"));
    lab.tfbake("mirror --prune").exits(2).says("found in docs");
    assert!(lab.read("tfbake.lock").contains("acme/widget"));
}

#[test]
fn terragrunts_copies_under_a_download_dir_are_no_units() {
    needs!("terragrunt", "terraform");
    let config = sourcing("../../modules/a", "")
        + "download_dir = \"${get_terragrunt_dir()}/../../copies\"\n";
    let lab = lab_with(&[(UNIT, &config), ("modules/a/main.tf", "")]);
    lab.sh("TG_TF_PATH=terraform terragrunt init").within("live/u").ok();
    assert!(lab.files("copies").iter().any(|file| file.ends_with("terragrunt.hcl")));
    assert_eq!(units(&lab, ""), ["live/u"]);
}

#[test]
fn a_parent_file_names_the_children_that_lie_elsewhere() {
    let lab = lab_with(&[
        (".git/HEAD", ""),
        ("common/root.hcl", &generating(&tls())),
        (UNIT, "include {\n  path = \"${get_repo_root()}/common/root.hcl\"\n}\n"),
        ("live/u/main.tf", &widget("1.0.0")),
        ("live/other/terragrunt.hcl", ""),
    ]);
    let warning = "live/u is skipped: it includes the given file";
    lab.tfbake("scan common/root.hcl").ok().says(warning).never_says("live/other");
    lab.tfbake("scan common/root.hcl live").ok().never_says(warning);
}

#[test]
fn a_file_that_stands_for_nothing_is_no_unit() {
    for (name, text) in [("README.md", "# Read me"), ("a.tfvars", ""), ("env.hcl", "locals {}")] {
        let lab = lab_with(&[(name, text), ("live/main.tf", &tls())]);
        lab.tfbake(&format!("mirror {name} --prune")).exits(2).says(&format!("found in {name}"));
    }
}

#[test]
fn a_stacks_template_and_what_it_no_longer_declares_are_named() {
    let stack =
        "unit \"a\" {\n source = \"../app\"\n path = \"a\"\n values = { pin = \"1.0.0\" }\n}\n";
    let lab = lab_with(&[
        ("live/terragrunt.stack.hcl", stack),
        ("app/terragrunt.hcl", &generating(&widget("${values.pin}"))),
    ]);
    lab.tfbake("mirror").ok().never_says(WARNING);
    lab.write("app/terragrunt.hcl", generating(&widget("${try(values.pin, \"2.0.0\")}")));
    lab.write("live/.terragrunt-stack/old/terragrunt.hcl", generating(&tls()));
    lab.tfbake("mirror")
        .ok()
        .says("app: needs acme/widget 2.0.0")
        .says("live/.terragrunt-stack/old: needs hashicorp/tls");
}

#[test]
fn a_module_is_named_where_its_own_init_would_fail() {
    let lab = lab_with(&[
        ("main.tf", &calling("./modules/net")),
        ("modules/net/main.tf", &widget("1.0.0")),
        ("modules/unused/main.tf", &calling("./gone")),
    ]);
    lab.tfbake("mirror").ok().never_says(WARNING);
    lab.write(
        "modules/net/tests/a.tftest.hcl",
        "run \"a\" {\n module {\n source = \"./helper\"\n }\n}\n",
    );
    lab.write("modules/net/helper/main.tf", tls());
    lab.write("modules/unused/backend.tf", BACKEND);
    lab.tfbake("mirror")
        .ok()
        .says("modules/net")
        .says("needs hashicorp/tls")
        .says("modules/unused: does not resolve");
}
