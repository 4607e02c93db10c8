//! Which paths of a repository a unit is taken to use.

use crate::support::Lab;
use crate::support::job::{calling, sourcing};
use crate::support::library::{NET, stack_unit};

/// Each case adds to these. No case uses `customers`.
const FILES: [&str; 9] = [
    "vpc/main.tf",
    "label/main.tf",
    "policies/read.json",
    "policies/write.json",
    "rules/a.yaml",
    "my files/a.txt",
    "scripts/lib.sh",
    "customers/bank/prod.tfvars",
    "README.md",
];

fn source(folder: &str) -> String {
    format!("git::https://{NET}//{folder}?ref=v1")
}

fn with_repository(files: &[(&str, &str)]) -> Lab {
    let lab = Lab::baking();
    lab.commit(NET, &[&FILES.map(|name| (name, ""))[..], files].concat(), "v1");
    lab.write("unit/main.tf", calling(&source("vpc")));
    lab
}

fn reading(expression: &str) -> String {
    format!("variable \"kind\" {{}}\noutput \"a\" {{\n  value = {expression}\n}}\n")
}

fn running(command: &str, more: &str) -> String {
    let provisioner = format!("provisioner \"local-exec\" {{\ncommand = \"{command}\"\n{more}\n}}");
    format!("resource \"terraform_data\" \"a\" {{\n{provisioner}\n}}\n")
}

fn passing(argument: &str) -> String {
    format!("module \"m\" {{\n  source = \"{}\"\n  {argument}\n}}\n", source("vpc"))
}

#[track_caller]
fn assert_carries(lab: &Lab, folders: &str, case: &str) {
    lab.tfbake("mirror").ok().never_says("warning");
    assert_eq!(lab.carried(), [folders], "{case}");
    lab.tfbake("check --locked --strict").ok();
}

#[test]
fn a_path_in_the_configuration_is_carried_however_it_is_made() {
    for (expression, folders) in [
        (r#"file("${path.module}/../policies/read.json")"#, "policies/read.json vpc"),
        (
            r#"try(file(format("%s/../policies/read.json", path.module)), "")"#,
            "policies/read.json vpc",
        ),
        (r#"file(join("/", [path.module, "..", "rules", "a.yaml"]))"#, "rules/a.yaml vpc"),
        (r#"file("${dirname(abspath(path.module))}/rules/a.yaml")"#, "rules/a.yaml vpc"),
        (r#"file("${local.top}/rules/a.yaml")"#, "rules/a.yaml vpc"),
        (r#"file("${path.module}/../my files/a.txt")"#, "my files/a.txt vpc"),
        (r#"fileset(path.module, "../rules/*.yaml")"#, "rules vpc"),
        (r#"fileset(local.top, "rules/**")"#, "rules vpc"),
        (
            r#"[for it in fileset("${local.top}/rules", "*") : file("${local.top}/rules/${it}")]"#,
            "rules vpc",
        ),
        (r#"[for it in ["../rules/a.yaml"] : file("${path.module}/${it}")]"#, "rules/a.yaml vpc"),
        (r#"false ? file("${path.module}/../rules/a.yaml") : """#, "rules/a.yaml vpc"),
        (r#"fileexists("${path.module}/../none.yaml")"#, "vpc"),
        (r#"file("${path.module}/${var.kind}.json")"#, "vpc"),
        (r#"[basename(path.module), "${path.root}/../customers", split("..", "a..b")]"#, "vpc"),
        ("1 # ../customers\n description = \"see ../customers\"", "vpc"),
    ] {
        let top = "locals {\n  top = \"${path.module}/..\"\n}\n";
        let lab = with_repository(&[("vpc/main.tf", &reading(expression)), ("vpc/top.tf", top)]);
        assert_carries(&lab, folders, expression);
    }
}

#[test]
fn scripts_templates_and_called_modules_are_followed_and_documents_are_not() {
    let run = running("sh ${path.module}/run.sh", "");
    let in_module = running("bin/run.sh", "working_dir = path.module");
    let in_bin = running("sh ../run.sh", "working_dir = \"${path.module}/bin\"");
    let outside = running("${path.module}/../scripts/run.sh now", "");
    let template = reading(r#"templatefile("${path.module}/t/a.tftpl", { dir = path.module })"#);
    let json = r#"{"output": {"a": {"value": "${file(\"${path.module}/../rules/a.yaml\")}"}}}"#;
    for (files, folders) in [
        (
            &[("vpc/main.tf", &*in_bin), ("vpc/run.sh", "cat ../../rules/a.yaml")][..],
            "rules/a.yaml vpc",
        ),
        (
            &[("vpc/main.tf", &*run), ("vpc/run.sh", ". \"$(dirname \"$0\")/../scripts/lib.sh\"")]
                [..],
            "scripts vpc",
        ),
        (
            &[
                ("vpc/main.tf", &run),
                ("vpc/run.sh", ". \"$D/b.sh\"\r\n"),
                ("vpc/b.sh", "cat ../rules/*\r\n"),
            ],
            "rules vpc",
        ),
        (
            &[("vpc/main.tf", &in_module), ("vpc/bin/run.sh", "cat ../rules/a.yaml")],
            "rules/a.yaml vpc",
        ),
        (
            &[("vpc/main.tf", &outside), ("scripts/run.sh", "cat $D/../rules/a.yaml")],
            "rules/a.yaml scripts vpc",
        ),
        (
            &[
                ("vpc/main.tf", &template),
                ("vpc/t/a.tftpl", r#"${file("${dir}/../rules/a.yaml")}"#),
            ],
            "rules/a.yaml vpc",
        ),
        (
            &[("vpc/main.tf", &calling("../label")), ("label/main.tf.json", json)],
            "label rules/a.yaml vpc",
        ),
        (
            &[
                ("vpc/main.tf", &run),
                ("vpc/run.sh", "# ../customers"),
                ("vpc/test/all.sh", "cd ../.."),
            ],
            "vpc",
        ),
        (
            &[
                ("vpc/main.tf", &in_module),
                ("vpc/README.md", "../customers"),
                ("vpc/examples/main.tf", &calling("../../label")),
            ],
            "vpc",
        ),
    ] {
        assert_carries(&with_repository(files), folders, &format!("{files:?}"));
    }
}

#[test]
fn what_the_caller_passes_in_is_followed() {
    let hook = "before_hook \"a\" {\n commands = [\"plan\"]\n execute = [\"../scripts/lib.sh\"]\n}";
    let inputs =
        "inputs = { kind = \"../rules/a.yaml\", own = \"${get_terragrunt_dir()}/../customers\" }";
    let twice =
        passing("kind = \"rules\"") + &passing("kind = \"policies\"").replace("\"m\"", "\"n\"");
    for (expression, (file, text), folders) in [
        (
            r#"fileset("${path.module}/../${var.kind}", "*")"#,
            ("main.tf", twice),
            "policies rules vpc",
        ),
        (
            r#"file("${path.module}/${var.kind}")"#,
            ("main.tf", passing("kind = \"../rules/a.yaml\"")),
            "rules/a.yaml vpc",
        ),
        (
            r#"[for it in var.kind : file("${path.module}/${it}")]"#,
            ("main.tf", passing("kind = [\"../rules/a.yaml\"]")),
            "rules/a.yaml vpc",
        ),
        ("file(var.kind)", ("main.tf", passing("kind = \"../customers/bank/prod.tfvars\"")), "vpc"),
        (
            "file(var.kind)",
            ("terragrunt.hcl", sourcing(&source("vpc"), "") + inputs),
            "rules/a.yaml vpc",
        ),
        (
            r#"file("../rules/a.yaml")"#,
            ("terragrunt.hcl", sourcing(&source("vpc"), hook)),
            "rules/a.yaml scripts vpc",
        ),
    ] {
        let lab = with_repository(&[("vpc/main.tf", &reading(expression))]);
        lab.remove("unit/main.tf");
        lab.write(&format!("unit/{file}"), &text);
        assert_carries(&lab, folders, &text);
    }
}

#[test]
fn a_path_that_cannot_be_known_stops_the_run_until_an_include_answers() {
    let run = running("sh ${path.module}/run.sh", "");
    for (files, place) in [
        (vec![("vpc/main.tf", reading(r#"file("${path.module}/../${var.kind}")"#))], "main.tf:3"),
        (
            vec![("vpc/main.tf", reading(r#"file("${path.module}/../rules/${var.kind}")"#))],
            "main.tf:3",
        ),
        (vec![("vpc/main.tf", reading(r#"fileset("${path.module}/..", "**")"#))], "main.tf:3"),
        (vec![("vpc/main.tf", calling("../")), ("top.tf", String::new())], "main.tf:2"),
        (
            vec![("vpc/main.tf", run), ("vpc/run.sh", "\ncd $(dirname $0)/..".to_owned())],
            "run.sh:2",
        ),
    ] {
        let lab =
            with_repository(&Vec::from_iter(files.iter().map(|(name, text)| (*name, &**text))));
        let asks =
            || lab.tfbake("mirror --allow-unresolved").exits(2).says(place).says("[[module]]");
        let include = |paths: &str| {
            lab.write("tfbake.toml", format!("[[module]]\nsource = '{NET}'\ninclude = {paths}"));
        };
        asks().says("source = \"git.example/org/net\"");
        include("['ruels']");
        asks();
        include("['./rules/*.yaml']");
        lab.tfbake("mirror").ok().prints("rules/*.yaml").never_says("customers");
        include("['rules', 'ruels']");
        lab.tfbake("mirror").ok().says("includes ruels, where");
        include("['**']");
        lab.tfbake("check --locked").exits(1).prints("is needed with the whole repository");
        lab.tfbake("mirror").ok().prints("the whole repository");
        include("['../a']");
        lab.tfbake("mirror").exits(2).says("not a path from the top of the repository");
    }
}

#[test]
fn a_stack_carries_its_units_and_what_terragrunt_rewrites_their_sources_to() {
    needs!("terraform", "terragrunt");
    let unit = sourcing("../..//vpc", "update_source_with_cas = true");
    let lab = with_repository(&[("units/a/terragrunt.hcl", &unit), ("units/b/a.tf", "")]);
    lab.remove("unit/main.tf");
    lab.write("unit/terragrunt.stack.hcl", stack_unit("a", &source("units/a")));
    assert_carries(&lab, "units/a vpc", "");
    lab.close();
    lab.in_runner("cd unit; terragrunt stack run init --experiment cas").ok().never_says("WARN");
}

#[test]
fn a_value_that_only_plan_and_apply_get_is_followed_or_asked_about() {
    let module = "variable \"kind\" {\n  default = \"rules\"\n}\noutput \"a\" {\n  value = fileset(\"${path.module}/../${var.kind}\", \"*\")\n}\n";
    for setting in [
        r#"arguments = ["-var", "kind=policies"]"#,
        r#"env_vars = { TF_VAR_kind = "policies" }"#,
        r#"required_var_files = ["${get_terragrunt_dir()}/prod.tfvars"]"#,
    ] {
        let lab = with_repository(&[("vpc/main.tf", module)]);
        lab.remove("unit/main.tf");
        lab.write("unit/prod.tfvars", "kind = \"policies\"");
        let more = format!("extra_arguments \"a\" {{\n commands = [\"apply\"]\n {setting}\n}}");
        lab.write("unit/terragrunt.hcl", sourcing(&source("vpc"), &more));
        assert_carries(&lab, "policies rules vpc", setting);
    }

    let lab = with_repository(&[("vpc/main.tf", module)]);
    assert_carries(&lab, "rules vpc", "a module's own default");
    let with_default = "variable \"kind\" {\n  default = \"rules\"\n}\n";
    lab.write("unit/main.tf", passing("kind = var.kind") + with_default);
    lab.tfbake("mirror").exits(2).says("main.tf:5").says("[[module]]");
    lab.write("unit/terraform.tfvars", "kind = \"policies\"");
    assert_carries(&lab, "policies vpc", "a value of the unit's");
}

#[test]
fn a_units_own_script_and_an_output_with_the_modules_folder_are_followed() {
    let lab = with_repository(&[("vpc/main.tf", &reading("path.module"))]);
    let climbing = "output \"b\" {\n  value = file(\"${module.m.a}/../rules/a.yaml\")\n}\n";
    lab.write("unit/main.tf", calling(&source("vpc")) + climbing);
    let hook = "before_hook \"a\" {\n commands = [\"plan\"]\n execute = [\"sh\", \"./own.sh\"]\n}";
    let generated = "generate \"a\" {\n path = \"a.sh\"\n if_exists = \"overwrite\"\n contents = \". ../scripts/lib.sh\"\n}";
    lab.write("wrapped/terragrunt.hcl", sourcing(&source("vpc"), hook) + generated);
    lab.write("wrapped/own.sh", "cat ../policies/read.json");
    assert_carries(&lab, "policies/read.json rules/a.yaml scripts vpc", "");
}

#[test]
fn what_the_job_never_reads_is_neither_carried_nor_asked_about() {
    let names_others = "terraform plan -var-file=../customers/bank/prod.tfvars\ncd ..";
    let validation = "variable \"b\" {\n validation {\n condition = !strcontains(var.b, \"../\")\n error_message = \"No ../\"\n}\n}";
    for (main, folders) in [
        (running("ls", "working_dir = path.module"), "vpc"),
        (reading(r#"fileset(path.module, "*.json")"#), "vpc"),
        (reading(r#"file("${path.module}/${timestamp()}.json")"#), "vpc"),
        (reading(r#"file("${path.module}/user-data.sh")"#), "vpc"),
        (running("sh ${path.module}/../scripts/lib.sh", ""), "scripts vpc"),
        (validation.to_owned(), "vpc"),
    ] {
        let lab = with_repository(&[
            ("vpc/main.tf", &main),
            ("vpc/Makefile", names_others),
            ("scripts/deploy.sh", names_others),
            ("vpc/firewall.json", r#"{"search_string": "../"}"#),
            ("vpc/user-data.sh", "cd app\n./install\ncd ..\necho \"see ../customers\""),
        ]);
        assert_carries(&lab, folders, &main);
    }
}
