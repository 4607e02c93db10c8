//! The CLI config and the variables of a runner, held against what the real `init` makes of them.

use serde_json::json;

use crate::support::altering::file;
use crate::support::images::{BaseLayer, REGISTRY, free_port};
use crate::support::job::widget;
use crate::support::{Lab, WIDGET_ZIP};

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";

#[test]
fn every_installation_method_is_judged_as_init_takes_it() {
    needs!("terraform");
    let lab = Lab::with_widget();
    // The image has these folders where this machine has them, so that one config serves both.
    let [mirror, other, absent] =
        ["provider-mirror", "other", "absent"].map(|name| lab.path(name).display().to_string());
    lab.write("other/README", "");
    lab.tfbake(BUILD).arg("--mirror-path").arg(&mirror).ok();
    let folder =
        |path: &str, more: &str| format!("filesystem_mirror {{\n path = {path:?}\n {more}\n}}\n");
    let ours = folder(&mirror, "");
    let host = format!("localhost:{}", free_port());
    let network =
        |more: &str| format!("network_mirror {{\n url = \"https://{host}/\"\n {more}\n}}\n");
    let not_widget = "exclude = [\"acme/widget\"]";
    let oci = "oci_mirror {\n repository_template = \"localhost:1/${hostname}/${namespace}/${type}\"\n}\n";
    let alter = |methods: &str| {
        let config = format!("provider_installation {{\n{methods}}}\n");
        lab.write(".terraformrc", &config);
        let readme = format!("{}/README", &other[1..]);
        lab.alter(&[("root/.terraformrc", file(config)), (&readme, file(""))]);
    };
    for (methods, gap) in [
        (network("") + &ours, Some("a network_mirror for it")),
        (network(not_widget) + &ours, None),
        (folder(&other, "") + &ours, None),
        (folder(&absent, "") + &ours, Some("absent, which does not exist")),
        (folder(&absent, not_widget) + &ours, None),
        (folder(&other, "") + &folder(&mirror, not_widget), Some("excludes it")),
        (ours.clone() + oci, None),
    ] {
        alter(&methods);
        let status = i32::from(gap.is_some());
        lab.tfbake("check --against altered.tar").exits(status).prints(gap.unwrap_or("has what"));
        lab.offline("terraform", "init").within("unit").exits(status);
        lab.remove("unit/.terraform unit/.terraform.lock.hcl");
    }
    lab.require(&[("registry.terraform.io/acme/widget", "1.2.0")]);
    lab.tfbake("check --against altered.tar --engine tofu").exits(1).prints("an oci_mirror");
    alter(&(network("") + &ours));
    lab.write("tfbake.toml", "reachable_hosts = ['localhost']");
    lab.tfbake("check --against altered.tar").ok();
}

#[test]
fn a_plugin_cache_that_is_the_mirror_is_a_gap_in_either_layout() {
    needs!("terraform");
    for layout in ["packed", "unpacked"] {
        let lab = Lab::with_widget();
        lab.write("second/main.tf", widget("1.2.0"));
        let settings = format!("layout = '{layout}'\n");
        lab.write(
            "tfbake.toml",
            settings.clone() + "image.env.TF_PLUGIN_CACHE_DIR = '/opt/terraform/provider-mirror/'",
        );
        lab.tfbake(BUILD).exits(1).prints("plugin cache is the mirror");
        lab.tfbake("mirror").ok().says("plugin cache is the mirror");
        lab.tfbake(BUILD).arg("--no-check").ok();
        for target in ["runner.tar", "tfbake.lock"] {
            lab.tfbake("check --against").arg(target).exits(1).prints("TF_PLUGIN_CACHE_DIR");
        }
        let init = |unit| {
            let init = lab.offline("terraform", "init").within(unit);
            init.env("TF_PLUGIN_CACHE_DIR", lab.path("provider-mirror"))
        };
        init("unit").attempt();
        init("second").exits(1).says("to itself");

        lab.write("tfbake.toml", settings);
        lab.remove("provider-mirror unit/.terraform.lock.hcl");
        lab.tfbake(BUILD).arg("--env=PLACE=opt/terraform").ok();
        let mut config = lab.archive("runner.tar").files()["root/.terraformrc"].1.clone();
        config.extend(b"plugin_cache_dir = \"$HOME/../${PLACE}/provider-mirror\"\n");
        lab.alter(&[("root/.terraformrc", file(config))]);
        lab.tfbake("check --against altered.tar").exits(1).prints("plugin_cache_dir");
    }
}

#[test]
fn terragrunts_cache_server_needs_the_packed_layout() {
    needs!("terraform", "terragrunt");
    for (layout, status) in [("packed", 0), ("unpacked", 1)] {
        let lab = Lab::with_widget();
        lab.write("unit/terragrunt.hcl", "");
        let build = format!("{BUILD} --layout {layout}");
        lab.tfbake(&build).env("TG_PROVIDER_CACHE", "1").exits(status);
        let build = build + " --no-check";
        let built = lab.tfbake(&build).env("TG_PROVIDER_CACHE", "1").ok();
        assert_eq!(built.stderr.contains("TG_PROVIDER_CACHE"), status == 1, "{built}");
        lab.tfbake("check --against runner.tar").ok();
        lab.tfbake("check --against provider-mirror")
            .env("TG_PROVIDER_CACHE", "true")
            .exits(status);
        lab.tfbake(&build).arg("--env=TERRAGRUNT_PROVIDER_CACHE=true").ok();
        lab.tfbake("check --against runner.tar").exits(status);
        let real = lab.offline("terragrunt", "init").within("unit").env("TG_TF_PATH", "terraform");
        real.env("TG_PROVIDER_CACHE", "true").exits(status);
        lab.tfbake(&build).env("TG_PROVIDER_CACHE", "false").ok().never_says("TG_PROVIDER_CACHE");
    }
}

#[test]
fn a_cli_config_that_the_images_user_cannot_reach_is_a_gap_only_without_the_plugin_link() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let base = format!("{}/tools/base:v1", registry.host);
    lab.push_base(&base, &[("amd64", &BaseLayer::marked("amd64"))], &json!({"User": "ci"}));
    let build = format!("build --base {base} --tag registry.example/runner:v1");
    lab.tfbake(&build).ok();
    lab.tfbake("check --against runner.tar").ok();
    lab.tfbake(&build).arg("--cli-config-path=/root/.terraformrc").ok().never_says("warning");
    lab.tfbake("check --against runner.tar").ok();
    lab.alter(&[("opt/terraform/.wh.plugins", file(""))]);
    lab.tfbake("check --against altered.tar").exits(1).prints("ci, cannot read its CLI config");
}

#[test]
fn flags_in_the_images_own_variables_are_judged_as_init_takes_them() {
    needs!("terraform");
    let lab = Lab::with_widget();
    lab.write("empty/README", "");
    let [mirror, empty] =
        ["provider-mirror", "empty"].map(|name| lab.path(name).display().to_string());
    for (flags, gap) in [
        (format!("-input=false -plugin-dir={empty}"), Some("-plugin-dir")),
        (format!("--plugin-dir {empty} -plugin-dir={mirror}"), None),
        ("-lockfile=readonly".to_owned(), Some("-lockfile=readonly")),
        ("-upgrade".to_owned(), None),
    ] {
        lab.write(
            "tfbake.toml",
            format!("[image]\nmirror_path = '{mirror}'\nenv.TF_CLI_ARGS_init = '{flags}'"),
        );
        let status = i32::from(gap.is_some());
        lab.tfbake(BUILD).exits(status);
        lab.tfbake(BUILD).arg("--no-check").ok();
        for target in ["runner.tar", "tfbake.lock"] {
            lab.tfbake("check --against")
                .arg(target)
                .exits(status)
                .prints(gap.unwrap_or("has what"));
        }
        lab.offline("terraform", "init")
            .within("unit")
            .env("TF_CLI_ARGS_init", &flags)
            .exits(status);
        lab.remove("unit/.terraform unit/.terraform.lock.hcl");
    }
}

#[test]
fn a_hand_made_images_cli_config_must_be_one_that_its_engine_and_its_user_read() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::requiring(&[("registry.terraform.io/acme/widget", "1.2.0")]);
    lab.tfbake("mirror").ok();
    let registry = lab.registry();
    let image = format!("{}/by-hand:v1", registry.host);
    let config = lab.read(".terraformrc").replace(lab.path("").to_str().unwrap(), "/opt/");
    let zip = format!("opt/{WIDGET_ZIP}");
    for (name, mode, engine, gap) in [
        (".terraformrc", "644", "terraform", None),
        (".terraformrc", "600", "terraform", Some("ci, cannot read")),
        (".tofurc", "644", "tofu", None),
        (".tofurc", "644", "terraform", Some("terraform does not read")),
    ] {
        lab.remove("../files");
        lab.write(&format!("../files/home/ci/{name}"), &config);
        lab.write(&format!("../files/{zip}"), lab.bytes(WIDGET_ZIP));
        lab.sh(&format!(
            "cd ../files; chmod {mode} home/ci/{name}; tar --owner 0 -cf ../layer.tar ."
        ))
        .ok();
        let layer = BaseLayer::of_tar(&lab.bytes("../layer.tar"));
        lab.push_base(&image, &[("amd64", &layer)], &json!({"User": "ci"}));
        let check = lab.tfbake(&format!("check --against docker://{image} --engine {engine}"));
        check.exits(i32::from(gap.is_some())).prints(gap.unwrap_or("has what"));
    }
}
