//! Which images get a launcher, from which binary, and under which names.

use serde_json::json;

use super::baked_images::{TAG, base_with, with_registry_module};
use super::launcher::baked;
use crate::support::images::{BaseLayer, REGISTRY};
use crate::support::job::{calling, widget};
use crate::support::library::NET;
use crate::support::site::{MODULE, Site, cloud};
use crate::support::{Lab, tools};

fn has_launcher(lab: &Lab) -> bool {
    let archive = lab.archive("runner.tar");
    let has_files = archive.files().contains_key("opt/tfbake/");
    assert_eq!(archive.config()["config"]["Labels"]["tfbake.launcher"], has_files.to_string());
    has_files
}

#[test]
fn it_stands_for_every_name_of_a_tool_on_the_path_and_for_the_entrypoint() {
    needs!(REGISTRY, "skopeo");
    let (lab, registry) = with_registry_module();
    let settings = json!({"Env": ["PATH=/bin:/tools"], "Entrypoint": ["/bin/terraform1.9.8"]});
    let programs = [
        "usr/bin/terraform",
        "usr/bin/terraform1.9.8",
        "usr/bin/terraform-docs",
        "usr/bin/terraform2hcl",
        "tools/tofu_v1.8.0_linux_amd64",
        "elsewhere/tofu",
    ];
    let base = base_with(&lab, &registry, &programs, &settings);
    lab.write_script("../terragrunt", "");
    lab.tfbake(&format!("build --base {base} --tag {TAG} --add ../terragrunt:/tools/")).ok();
    let archive = lab.archive("runner.tar");
    let paths = archive.files().into_keys();
    let links = paths.filter_map(|path| Some(path.strip_prefix("opt/tfbake/bin/")?.to_owned()));
    assert_eq!(
        Vec::from_iter(links).join(" ").trim(),
        "terraform terraform1.9.8 terragrunt tf tfbake tofu_v1.8.0_linux_amd64"
    );
    let config = &archive.config()["config"];
    assert_eq!(config["Env"][0], "PATH=/opt/tfbake/bin:/bin:/tools");
    assert_eq!(config["Entrypoint"], json!(["/opt/tfbake/tfbake-launch", "/bin/terraform1.9.8"]));
    lab.tfbake("check --against runner.tar").ok();
    lab.tfbake("verify runner.tar").ok();
}

#[test]
fn under_exec_every_name_of_an_engine_gets_the_modules() {
    needs!("terraform");
    let lab = Lab::baking();
    lab.commit(NET, &[("main.tf", "")], "v1");
    lab.write("main.tf", calling(&format!("git::https://{}?ref=v1", NET)));
    lab.tfbake("mirror").ok();
    lab.close();
    lab.sh("ln -s $(command -v terraform) ../bin/tf; ln -s tf ../bin/terraform-1.9").ok();
    for name in ["tf", "terraform-1.9"] {
        lab.tfbake("exec -- sh -c").arg(format!("rm -rf .terraform; {name} get")).ok();
    }
}

#[test]
fn a_renamed_tfbake_is_still_tfbake() {
    let lab = baked();
    lab.sh("ln -s $(command -v tfbake) ../bin/bake; bake --version").ok().prints("tfbake ");
}

#[test]
fn an_image_has_it_where_a_unit_needs_it_or_the_settings_ask() {
    needs!(REGISTRY, "skopeo", "busybox");
    let (lab, site) = (Lab::new(), Site::start());
    lab.upstream.publish_module("acme/net/any", "1.0.0", "");
    let registry = lab.registry();
    let base = base_with(&lab, &registry, &["usr/bin/terraform", "usr/bin/terragrunt"], &json!({}));
    lab.write("static", tools::stand_in_launcher());
    lab.write("unit/terragrunt.hcl", "");
    let remote = "terraform {\n  backend \"remote\" {}\n}\n".to_owned();
    for (text, launcher, flags, expected) in [
        (String::new(), "'static'", "", false),
        (calling("acme/net/any"), "'static'", "", false),
        (calling(MODULE), "'static'", "", true),
        (cloud("state.example"), "'static'", "", true),
        (remote, "'static'", "", true),
        (String::new(), "'static'", "--env TG_PROVIDER_CACHE=1", true),
        (String::new(), "'static'", "--launcher", true),
        (String::new(), "true", "", true),
        (cloud("state.example"), "false", "", false),
    ] {
        lab.write("unit/main.tf", widget("1.2.0") + &text);
        lab.write("tfbake.toml", format!("modules = 'skip'\n[image]\nlauncher = {launcher}"));
        site.reached_by(lab.tfbake(&format!("build --base {base} --tag {TAG} {flags}"))).ok();
        assert_eq!(has_launcher(&lab), expected, "{text} {launcher} {flags}");
    }

    // This image has none.
    let check = || lab.tfbake("check --strict --against runner.tar");
    check().ok();
    check().env("TG_PROVIDER_CACHE", "1").exits(1).prints("launcher = true");
    lab.write("tfbake.toml", "");
    check().exits(1).says("the job's logins").says("launcher = true");

    lab.write("unit/main.tf", calling("acme/net/any"));
    for (launcher, words) in [("false", "launcher is false"), ("1", "launcher takes true, false")] {
        lab.write("tfbake.toml", format!("[image]\nlauncher = {launcher}"));
        lab.tfbake(&format!("build --base {base} --tag {TAG}")).exits(2).says(words);
    }
}

#[test]
fn check_does_not_count_on_a_launcher_that_is_outdated_or_off_the_path() {
    needs!(REGISTRY, "skopeo", "busybox");
    let (lab, site) = (Lab::new(), Site::start());
    let registry = lab.registry();
    let base = base_with(&lab, &registry, &["usr/bin/terraform", "usr/bin/terragrunt"], &json!({}));
    lab.write("static", tools::stand_in_launcher());
    lab.write("tfbake.toml", "[image]\nlauncher = 'static'");
    lab.write("a/main.tf", calling(MODULE) + &cloud("files.example"));
    lab.write("b/terragrunt.hcl", "");
    lab.write("b/main.tf", widget("1.2.0"));
    site.reached_by(lab.tfbake(&format!("build --base {base} --tag {TAG}"))).ok();
    let check_without = |variable: &str, unit: &str| {
        let edited = lab.archive("runner.tar").edit(|_, _, config| {
            let variables = config["config"]["Env"].as_array_mut().unwrap();
            variables.retain(|pair| !pair.as_str().unwrap().starts_with(variable));
        });
        lab.save("edited.tar", &edited);
        lab.tfbake(&format!("check {unit} --against edited.tar")).env("TG_PROVIDER_CACHE", "1")
    };
    check_without("NONE", ".").ok();
    let outdated = check_without("TFBAKE_LAUNCHER_CLI_CONFIG", ".").exits(1);
    outdated.prints("needed: the state backend").prints("needed: TG_PROVIDER_CACHE").says("logins");
    check_without("PATH", "b").exits(1).prints("first on PATH");
}

#[test]
fn its_binary_can_come_from_an_image_with_the_libraries_of_that_image() {
    needs!(REGISTRY, "skopeo", "busybox", "git");
    let (lab, registry) = with_registry_module();
    let base = base_with(&lab, &registry, &["usr/bin/terraform"], &json!({}));
    let tools = format!("{}/tools/tfbake:v1", registry.host);
    lab.write("tfbake.toml", format!("[image]\nlauncher = 'docker://{tools}'"));
    let build_with = |files: &[(&str, Vec<u8>)]| {
        let layer = BaseLayer::of(files, &[]);
        lab.push_base(&tools, &[("amd64", &layer), ("arm64", &layer)], &json!({}));
        lab.tfbake(&format!("build --base {base} --tag {TAG} --upgrade"))
    };
    build_with(&[("bin/other", tools::stand_in_launcher())])
        .exits(2)
        .says(&tools)
        .says("no program named tfbake");
    build_with(&[("usr/local/bin/tfbake", tools::stand_in_launcher())]).ok();
    assert!(lab.archive("runner.tar").files()["opt/tfbake/tfbake"].1 == tools::stand_in_launcher());

    // Each of this image's libraries differs from this machine's by a last word.
    let git = tools::find("git").unwrap();
    let libraries = tools::libraries_of(&git);
    let marked = |path: &str, mark: &[u8]| [&std::fs::read(path).unwrap(), mark].concat();
    let mut files = Vec::from_iter(libraries.iter().map(|it| (&it[1..], marked(it, b"image"))));
    files.push((
        "tfbake",
        marked(git.to_str().unwrap(), b"tfbake for locks of format 7 and mirrors of format 6"),
    ));
    build_with(&files).ok();
    let built = lab.archive("runner.tar").files();
    for name in ["ld.so", "libc.so.6"] {
        assert!(built[&format!("opt/tfbake/lib/{name}")].1.ends_with(b"image"), "{name}");
    }

    // A runner holds a Linux tfbake too.
    let settings = lab.read("tfbake.toml");
    lab.write("tfbake.toml", "");
    let digest = lab.tfbake(&format!("build --base {base} --tag {tools} --push")).ok().digest();
    lab.write("tfbake.toml", settings);
    assert_eq!(lab.tfbake(&format!("build --base {base} --tag {TAG}")).ok().digest(), digest);
}

#[test]
fn the_bases_own_cli_config_stays_and_is_joined() {
    needs!(REGISTRY, "skopeo", "busybox");
    let (lab, registry) = with_registry_module();
    lab.write("static", tools::stand_in_launcher());
    lab.write("tfbake.toml", "[image]\nlauncher = 'static'");
    let variables_on = |files: &[&str], settings| {
        let base = base_with(&lab, &registry, files, &settings);
        lab.tfbake(&format!("build --base {base} --tag {TAG} --upgrade-base")).ok();
        lab.archive("runner.tar").config()["config"]["Env"].to_string()
    };
    let moved = variables_on(&["usr/bin/terraform", "root/.terraformrc"], json!({}));
    assert!(moved.contains("TF_CLI_CONFIG_FILE=/opt/terraform/terraformrc"), "{moved}");
    let named =
        variables_on(&["usr/bin/terraform"], json!({"Env": ["TF_CLI_CONFIG_FILE=/etc/rc"]}));
    assert!(named.contains("TERRAFORM_CONFIG=/etc/rc"), "{named}");

    lab.write("base.tfrc", "disable_checkpoint = true");
    lab.write_script("../bin/terraform", "cat $TF_CLI_CONFIG_FILE");
    let job = lab.in_runner("terraform plan").env("TERRAFORM_CONFIG", "base.tfrc");
    job.ok().prints("disable_checkpoint").prints("provider-mirror");
}
