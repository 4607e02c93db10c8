//! What `plan` and `apply` download.

use serde_json::json;

use crate::support::Lab;

fn chart(name: &str, arguments: &str) -> String {
    format!("resource \"helm_release\" \"{name}\" {{\n{arguments}\n}}\n")
}

/// Returns each download of the units as `KIND HOST`, with `?` for a host that is not known.
fn downloads(lab: &Lab) -> Vec<String> {
    let report = lab.tfbake("scan --json").ok().json();
    let mut found = Vec::new();
    for unit in report["units"].as_array().unwrap() {
        assert_eq!(unit["unresolved"], json!([]));
        for download in unit["downloads"].as_array().into_iter().flatten() {
            let host = download["host"].as_str().unwrap_or("?");
            found.push(format!("{} {host}", download["kind"].as_str().unwrap()));
        }
    }
    found.dedup();
    found
}

#[test]
fn each_block_names_its_host_unless_it_is_local_or_plainly_turned_off() {
    let far = |more: &str| {
        chart("r", &format!("repository = \"https://a.example\"\nchart = \"c\"\n{more}"))
    };
    let workload = "resource \"kubernetes_cron_job_v1\" \"j\" {\nspec {\njob_template {\nspec {\ntemplate {\nspec {\n\
        init_container {\nimage = \"busybox:${x.y.z}\"\n}\n\
        dynamic \"container\" {\nfor_each = [\"quay.example/a\"]\ncontent {\nimage = container.value\n}\n}\n}\n}\n}\n}\n}\n}\n";
    for (text, expected) in [
        (far(""), &["chart a.example"][..]),
        (far("count = 0"), &[]),
        (far("count = local.off ? 1 : 0"), &[]),
        (far("count = x.y.z ? 1 : 0"), &["chart a.example"]),
        (far("for_each = { for k in [\"a\"] : k => k if local.off }"), &[]),
        (far("for_each = x.y.z"), &["chart a.example"]),
        (far("lifecycle {\nenabled = false\n}"), &[]),
        (chart("r", "for_each = toset([\"a\", \"b\"])\nrepository = \"oci://${each.key}.example/x\"\nchart = \"c\""), &["chart a.example", "chart b.example"]),
        (chart("r", "repository = x.y.z ? \"https://a.example\" : \"https://b.example\"\nchart = \"c\""), &["chart a.example", "chart b.example"]),
        (chart("r", "chart = \"https://a.example/c-1.tgz\"\nrepository = null"), &["chart a.example"]),
        (chart("r", "chart = \"${path.module}/charts/c\""), &[]),
        (chart("r", "chart = \"charts/c\""), &[]),
        (chart("r", "repository = \"./charts\"\nchart = \"c\""), &[]),
        (chart("r", "chart = \"stable/c\""), &["chart ?"]),
        (chart("r", "repository = x.y.z\nchart = \"c\""), &["chart ?"]),
        ("check \"c\" {\ndata \"http\" \"h\" {\nurl = \"https://a.example/${x.y.z}\"\n}\n}".into(), &["file a.example"]),
        ("data \"http\" \"h\" {\nurl = \"http://127.0.0.1:8200\"\n}".into(), &[]),
        ("resource \"proxmox_virtual_environment_download_file\" \"f\" {\nurl = \"https://a.example/x.img\"\n}".into(), &["file a.example"]),
        ("data \"kustomization_overlay\" \"k\" {\nresources = [\"base\", \"../x\", \"github.com/o/r//x?ref=1\"]\n}".into(), &["kustomization github.com"]),
        ("data \"kustomization_build\" \"k\" {\npath = \"./k\"\n}".into(), &["kustomization base.example", "chart k.example"]),
        ("data \"kustomization_overlay\" \"k\" {\nhelm_charts {\nrepo = \"https://a.example\"\n}\n}".into(), &["chart a.example"]),
        (chart("r", "chart = \"${path.module}/charts/c\"\ndependency_update = true"), &["chart d.example"]),
        (chart("r", "chart = \"charts/c\"\ndependency_update = false"), &[]),
        (far("count = var.on ? 1 : 0\n}\nvariable \"on\" {\ndefault = false"), &["chart a.example"]),
        (far("count = var.off ? 1 : 0\n}\nvariable \"off\" {\ndefault = false"), &[]),
        (workload.into(), &["image docker.io", "image quay.example"]),
    ] {
        let lab = Lab::new();
        lab.write("unit/main.tf", format!("locals {{\noff = false\n}}\n{text}"));
        let dependencies = "- repository: oci://d.example/x\n- repository: file://../b\n- name: c";
        lab.write("unit/charts/c/Chart.yaml", format!("dependencies:\n{dependencies}"));
        lab.write("unit/k/kustomization.yaml", "resources: [a.yaml, ../l]\nhelmCharts: [{repo: 'https://k.example'}]");
        lab.write("unit/l/Kustomization", "\u{feff}bases:\r\n- ../k\r\n- base.example/o/r//x\r\n");
        lab.write("unit/envs/prod/terraform.tfvars", "on = true");
        assert_eq!(downloads(&lab), expected, "{text}");
    }
}

#[test]
fn inputs_and_defaults_are_followed_through_each_call() {
    let lab = Lab::new();
    let variables = "variable \"from\" {\ndefault = \"https://default.example\"\n}\nvariable \"on\" {\ndefault = true\n}\n";
    let release = chart("r", "count = var.on ? 1 : 0\nrepository = var.from\nchart = \"c\"");
    let local = chart("own", "chart = \"${path.module}/chart\"");
    lab.upstream.publish_module("acme/addon/any", "1.0.0", &format!("{variables}{release}{local}"));
    let call = |name: &str, source: &str, more: &str| {
        format!("module \"{name}\" {{\nsource = \"{source}\"\n{more}\n}}\n")
    };
    lab.write(
        "modules/wrapper/main.tf",
        variables.to_owned() + &call("inner", "acme/addon/any", "from = var.from\non = var.on"),
    );
    let wrapper = |name, more| call(name, "../modules/wrapper", more);
    lab.write(
        "unit/main.tf",
        [
            variables.to_owned(),
            wrapper("default", ""),
            wrapper("input", "from = var.from"),
            wrapper("off", "from = \"https://off.example\"\non = false"),
            wrapper("none", "from = \"https://none.example\"\ncount = 0"),
            wrapper("each", "for_each = { a = \"https://each.example\" }\nfrom = each.value"),
            wrapper("overridden", "from = \"https://old.example\""),
        ]
        .concat(),
    );
    lab.write("unit/a_override.tf", "module \"overridden\" {\nfrom = \"https://new.example\"\n}\n");
    lab.write("unit/terraform.tfvars", "from = \"https://tfvars.example\"");
    lab.write("wrapped/terragrunt.hcl", "terraform {\nsource = \"../modules//wrapper\"\n}\ninputs = { from = \"https://inputs.example\" }");
    let hosts = ["default", "each", "new", "tfvars", "inputs"];
    assert_eq!(downloads(&lab), hosts.map(|host| format!("chart {host}.example")));
}

#[test]
fn terragrunts_engine_and_the_plugins_of_its_tflint_hook_are_named() {
    let lab = Lab::new();
    let plugin = |name: &str, more: &str| {
        format!("plugin \"{name}\" {{\nsource = \"{name}.example/o/r\"\n{more}\n}}\n")
    };
    lab.write(".tflint.hcl", plugin("on", "enabled = true") + &plugin("off", "enabled = false"));
    lab.write("unit/main.tf", "");
    lab.write("unit/terragrunt.hcl", "");
    assert!(downloads(&lab).is_empty());
    let hook = "terraform {\nbefore_hook \"lint\" {\ncommands = [\"plan\"]\nexecute = concat([\"tflint\"], [\"--init\"])\n}\n}\n";
    lab.write(
        "unit/terragrunt.hcl",
        format!("{hook}engine {{\nsource = \"github.com/o/engine\"\n}}\n"),
    );
    assert_eq!(downloads(&lab), ["terragrunt-engine github.com", "tflint-plugin on.example"]);
}

#[test]
fn check_names_them_by_host_and_fails_only_under_strict() {
    let lab = Lab::new();
    lab.upstream.publish_stand_in("hashicorp/helm", "3.1.2");
    let known = chart(
        "a",
        "repository = \"https://Charts.example/stable\"\nchart = \"ingress\"\nversion = \"4.1.0\"",
    );
    lab.write("unit/main.tf", known + &chart("b", "chart = x.y.z"));
    lab.tfbake("scan")
        .ok()
        .prints("after terraform init, from charts.example: chart ingress 4.1.0 at unit/main.tf:2");
    lab.tfbake("build --base scratch --tag registry.example/a:v1").ok().says("charts.example");
    let said = lab.tfbake("check --json").ok().says("chart ingress 4.1.0 at unit/main.tf:2");
    let expected = json!({
        "host": "charts.example", "kind": "chart", "address": "https://Charts.example/stable",
        "chart": "ingress", "version": "4.1.0", "file": "unit/main.tf", "line": 2, "units": ["unit"],
    });
    assert_eq!(said.says("an address that cannot be known").json()["downloads"][1], expected);

    lab.write("tfbake.toml", "reachable_hosts = ['charts.example']\n");
    lab.tfbake("check --strict").exits(1).says("unit/main.tf:7").never_says("charts.example");
    lab.write(
        "tfbake.toml",
        "reachable_hosts = ['charts.example']\nallow_unknown_downloads = ['unit']",
    );
    lab.tfbake("check --strict").ok();
}

#[test]
fn no_secret_in_an_address_is_shown() {
    let lab = Lab::new();
    let http =
        |name: &str, url: &str| format!("data \"http\" \"{name}\" {{\nurl = \"{url}\"\n}}\n");
    lab.write(
        "unit/main.tf",
        [
            "variable \"token\" {}\nvariable \"hook\" {}\n".to_owned(),
            "variable \"part\" {\nsensitive = true\n}\nvariable \"api_token\" {}\n".to_owned(),
            chart("e", "repository = \"https://e.example/${var.part}\"\nchart = \"c\""),
            chart("f", "repository = \"https://f.example/${var.api_token}\"\nchart = \"c\""),
            http("a", "https://ci:login-secret@a.example/x?sig=query-secret"),
            http("b", "https://b.example/bot${var.hook}/send"),
            chart("c", "repository = \"https://c.example/${var.token}/charts\"\nchart = \"c\""),
            chart("d", "chart = \"https://ci:login-secret@d.example/c.tgz?sig=query-secret\""),
        ]
        .concat(),
    );
    lab.write(
        "unit/terraform.tfvars",
        "hook = \"file-secret\"\npart = \"marked-secret\"\napi_token = \"named-secret\"",
    );
    for command in ["scan", "scan --json"] {
        let said = lab.tfbake(command).env("TF_VAR_token", "variable-secret").ok();
        said.prints("a.example")
            .prints("b.example")
            .prints("c.example")
            .prints("d.example")
            .prints("e.example")
            .never_says("-secret");
    }
}

#[test]
fn calls_that_multiply_past_the_limit_are_said_to_be_unread() {
    let lab = Lab::new();
    let twice = |to: usize| {
        ["a", "b"].map(|name| format!("module \"{name}\" {{\nsource = \"../m{to}\"\n}}\n")).concat()
    };
    for level in 0..30 {
        lab.write(&format!("m{level}/main.tf"), twice(level + 1));
    }
    lab.write("m30/main.tf", chart("r", "repository = \"https://a.example\"\nchart = \"c\""));
    assert_eq!(downloads(&lab), ["unread ?", "chart a.example"]);
}

#[test]
fn the_tag_of_a_chart_is_its_version() {
    let lab = Lab::new();
    lab.write("unit/main.tf", chart("r", "chart = \"oci://a.example:5000/org/app:1.2.3\""));
    let download = &lab.tfbake("scan --json").ok().json()["units"][0]["downloads"][0];
    assert_eq!([&download["chart"], &download["version"]], ["app", "1.2.3"]);
}
