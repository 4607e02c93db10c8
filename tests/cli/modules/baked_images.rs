//! The launcher's place in an image.

use serde_json::json;

use crate::support::Lab;
use crate::support::images::{BaseLayer, Loaded, REGISTRY, Registry, docker_turn};
use crate::support::job::{calling, sourcing};
use crate::support::library::{NET, saying};
use crate::support::tools::DOCKER;

pub const TAG: &str = "registry.example/baked:v1";

pub fn with_registry_module() -> (Lab, Registry) {
    let lab = Lab::baking();
    lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("net"));
    lab.write("live/plain/main.tf", calling("acme/net/any"));
    let registry = lab.registry();
    (lab, registry)
}

/// Its programs are empty files. `tf` is a link to terraform.
pub fn base_with(
    lab: &Lab,
    registry: &Registry,
    programs: &[&str],
    settings: &serde_json::Value,
) -> String {
    let files: Vec<_> = programs.iter().map(|path| (*path, Vec::new())).collect();
    let layer = BaseLayer::of(
        &files,
        &[("bin".to_owned(), "usr/bin"), ("usr/bin/tf".to_owned(), "terraform")],
    );
    let base = format!("{}/base:v1", registry.host);
    lab.push_base(&base, &[("amd64", &layer), ("arm64", &layer)], settings);
    base
}

#[test]
fn an_image_that_could_not_serve_its_modules_is_not_built() {
    needs!(REGISTRY, "skopeo", "busybox");
    let (lab, registry) = with_registry_module();
    let base = base_with(&lab, &registry, &["usr/bin/terraform"], &json!({}));
    let build = || lab.tfbake(&format!("build --base {base} --tag {TAG}"));
    let foreign = if cfg!(target_arch = "x86_64") {
        "--platform=linux_arm64"
    } else {
        "--platform=linux_amd64"
    };
    build().arg(foreign).exits(2).says("needs a launcher for").says("set launcher under [image]");
    build().arg("--mirror-path=/opt/tfbake/mirror").exits(2).says("cannot share");

    lab.write("tfbake.toml", "modules = 'bake'\n[image]\nlauncher = 'static'");
    lab.write("static", "#!/bin/sh");
    build().exits(2).says("not a 64-bit Linux program");
    let busybox = crate::support::tools::read("busybox");
    lab.write("static", &busybox);
    build().exits(2).says("is not a tfbake that can serve");
    lab.write(
        "static",
        [&busybox[..], b"tfbake for locks of format 7 and mirrors of format 6"].concat(),
    );
    build().ok();
    assert!(lab.archive("runner.tar").files()["opt/tfbake/tfbake"].1 == lab.bytes("static"));

    lab.commit(NET, &[("main.tf", "")], "v1");
    lab.write("live/git/main.tf", calling(&format!("git::https://{NET}?ref=v1")));
    build().exits(2).says("the base has no git").says("git.example/org/net v1");
}

#[test]
fn a_base_with_no_libc_serves_modules_and_check_sees_a_path_that_misses_the_launcher() {
    needs!(DOCKER, REGISTRY, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let (lab, registry) = with_registry_module();
    let base = lab.base_with_engines(&registry);
    lab.tfbake(&format!("build --base {base} --tag {TAG} --prove"))
        .ok()
        .says("every module installs");
    let _loaded = [Loaded(&lab, "registry.example/derived:v1"), Loaded(&lab, TAG)];
    lab.run("docker", "load --input runner.tar").ok();
    let mount =
        format!("--network none --read-only -v {}:/src -w /src", lab.path("live").display());
    let check = "/opt/tfbake/tfbake check --against /opt/terraform/provider-mirror";
    lab.run("docker", &format!("run --rm {mount} --tmpfs /tmp {TAG} {check}")).ok();

    lab.write("../derived/Dockerfile", format!("FROM {TAG}\nENV PATH=/bin\n"));
    lab.run("docker", "build --network none -t registry.example/derived:v1 ../derived").ok();
    lab.run("docker", "save --output derived.tar registry.example/derived:v1").ok();
    lab.tfbake("check --against derived.tar").exits(1).prints("PATH does not lead to the launcher");
}

#[test]
fn any_user_installs_modules_on_a_read_only_root_and_a_broken_launcher_fails_the_proof() {
    needs!(DOCKER, REGISTRY, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let (lab, registry) = with_registry_module();
    lab.commit(NET, &[("main.tf", &saying("git"))], "v1");
    lab.write("live/wrapped/terragrunt.hcl", sourcing(&format!("git::https://{NET}?ref=v1"), ""));
    let base = format!("{}/with-git:v1", registry.host);
    lab.push_base(
        &base,
        &[("amd64", &BaseLayer::with_engines_and_git())],
        &json!({"Env": ["PATH=/bin"]}),
    );
    let build = format!("build --base {base} --tag {TAG} --prove");
    lab.tfbake(&build).ok().says("and 2 modules");
    let _loaded = Loaded(&lab, TAG);
    lab.run("docker", "load --input runner.tar").ok();
    lab.run("chmod", "-R a+rX live").ok();
    let job = "cp -r /src /tmp/live; cd /tmp/live; terraform -chdir=plain init; cd wrapped; terragrunt init
        cat ../plain/.terraform/modules/m/main.tf .terragrunt-cache/*/*/main.tf";
    let flags =
        "--rm --network none --user 12345 --read-only --tmpfs /tmp -e HOME=/tmp --entrypoint sh";
    let run =
        lab.run("docker", &format!("run {flags} -v {}:/src {TAG} -ec", lab.path("live").display()));
    run.arg(job).ok().prints(&(saying("net") + &saying("git")));

    lab.write_script("../git-that-fails", "exit 1");
    let broken = lab.tfbake(&format!("{build} --add ../git-that-fails:/bin/git"));
    broken
        .exits(1)
        .says("fails for the module git.example/org/net v1")
        .never_says("fails for the module registry.");
}
