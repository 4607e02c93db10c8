//! `check` in a job of the runner, where it sees the job's own user, variables and tools.

use crate::support::{Lab, Run, TFBAKE};

/// The files of an image, at the paths on this machine that the image has them at.
fn in_runner() -> Lab {
    let lab = Lab::with_widget();
    let root = lab.path("runner").display().to_string();
    let paths = format!("--mirror-path {root}/mirror --cli-config-path {root}/home/terraformrc");
    lab.tfbake(&format!("build --base scratch --tag registry.example/runner:v1 {paths}")).ok();
    for (path, (_, content)) in lab.archive("runner.tar").files() {
        let path = format!("/{path}");
        if path.starts_with(&root) && !path.ends_with('/') && !path.contains(".wh.") {
            lab.write(&path, content);
        }
    }
    lab.write_script("runner/bin/terraform", "echo Terraform v1.9.8");
    lab
}

fn check(lab: &Lab, tfbake: &str) -> Run {
    lab.run(tfbake, "check unit --offline --against runner/mirror")
        .env("TF_CLI_CONFIG_FILE", lab.path("runner/home/terraformrc"))
        .env("PATH", lab.path("runner/bin"))
}

#[test]
fn the_cli_config_in_force_must_point_at_the_mirror() {
    let lab = in_runner();
    check(&lab, TFBAKE).ok();
    let ours = lab.read("runner/home/terraformrc");
    for (text, words) in [
        ("credentials \"a.example\" { token = \"t\" }".to_owned(), "has no filesystem_mirror at"),
        (ours.replace("runner/mirror", "provider-mirror"), "has no filesystem_mirror at"),
        (ours.replace("  filesystem", "  direct {}\n  filesystem"), "has a direct method"),
        (ours.replace('}', ""), "is not valid"),
    ] {
        lab.write("job.tfrc", text);
        let said = check(&lab, TFBAKE).env("TF_CLI_CONFIG_FILE", "job.tfrc").exits(1);
        said.prints(words).prints("job.tfrc").prints("1 problem").never_says("tfbake build");
    }
    check(&lab, TFBAKE)
        .env("TF_CLI_CONFIG_FILE", "absent")
        .exits(1)
        .prints("absent, which this job cannot read");
    check(&lab, TFBAKE).without("TF_CLI_CONFIG_FILE").exits(1).prints("in use (none)");
    check(&lab, TFBAKE)
        .env("TF_PLUGIN_CACHE_DIR", lab.path("runner/mirror"))
        .exits(1)
        .prints("plugin cache");

    lab.run("cp", "-r runner/mirror taken-out").ok();
    lab.tfbake("check unit --against taken-out").ok();
}

#[test]
fn a_user_who_cannot_read_it_needs_the_implied_plugin_folder() {
    let lab = in_runner();
    lab.run("cp", TFBAKE).arg("tfbake").ok();
    lab.sh("chmod -R a+rX ..; chmod 0 runner/home/terraformrc").ok();
    let is_root = lab.run("id", "-u").ok().stdout.trim() == "0";
    let job = || {
        let job = check(&lab, lab.path("tfbake").to_str().unwrap());
        if is_root { job.under_user(12345) } else { job }
    };
    job().exits(1).prints("Permission denied").prints("XDG_DATA_DIRS");

    lab.sh("mkdir -pm755 runner/terraform; ln -s ../mirror runner/terraform/plugins").ok();
    job().env("XDG_DATA_DIRS", lab.path("runner")).ok();
}

#[test]
fn the_tools_are_asked_and_the_cure_is_a_newer_runner() {
    let lab = in_runner();
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.write("unit/version.tf", "terraform {\n  required_version = \">= 1.10\"\n}\n");
    let said = check(&lab, TFBAKE).exits(1).prints("the runner has terraform 1.9.8");
    said.prints("released from this commit").never_says("tfbake build").never_says("run `tfbake");
}

#[test]
fn with_no_target_it_takes_the_runners_mirror_unless_it_is_the_gate() {
    let lab = in_runner();
    lab.require(&[("acme/widget", "2.0.0")]);
    lab.tfbake("mirror").ok();
    let in_job = |args| lab.tfbake(args).env("TF_CLI_CONFIG_FILE", "runner/home/terraformrc");
    in_job("check").exits(1).prints("runner/mirror").prints("released from this commit");
    in_job("check --locked").ok().prints("tfbake.lock has what");
    lab.tfbake("check").env("TF_CLI_CONFIG_FILE", ".terraformrc").ok().prints("tfbake.lock has");
}

#[test]
fn the_runners_mirror_does_not_hide_the_registry_from_a_run_of_tfbake() {
    let lab = in_runner();
    lab.sh("mkdir runner/terraform; ln -s ../mirror runner/terraform/plugins").ok();
    lab.upstream.publish_stand_in("acme/widget", "1.3.0");
    lab.tfbake("mirror --upgrade").env("XDG_DATA_DIRS", lab.path("runner")).ok().prints("1.3.0");
}
