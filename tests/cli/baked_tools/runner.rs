//! The job finds the baked tools: in the image, and under `exec`.

use serde_json::json;

use super::requiring_version;
use crate::support::Lab;
use crate::support::images::{BaseLayer, Loaded, REGISTRY, docker_turn};
use crate::support::library::{calling_version, saying};
use crate::support::tools::{self, DOCKER, RANDOM_PROVIDER};
use crate::upstream::identity::PUBLISHER;
use crate::upstream::package::sha256;
use crate::upstream::releases::stand_in;

/// The stand-ins are scripts, and so run on any machine whose platform they are published for.
fn this_platform() -> String {
    let os = std::env::consts::OS.replace("macos", "darwin");
    format!(
        "{os}_{}",
        std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64")
    )
}

#[test]
fn exec_runs_the_pinned_programs_or_none() {
    let lab = Lab::with_terraforms(&["1.9.8", "1.5.7"]);
    lab.write_script("../bin/terraform", "echo of this machine");
    lab.ask_for("terraform", "['1.9.8', '1.5.7']");
    lab.tfbake("mirror --platform").arg(this_platform()).ok();
    let versions = || lab.tfbake("exec -- sh -c").arg("terraform; terraform1.5.7; terraform1.9.8");
    let printed = "Terraform v1.9.8\nTerraform v1.5.7\nTerraform v1.9.8\n";
    versions().ok().prints(printed);
    lab.tfbake("exec -- terraform").ok().prints("v1.9.8");
    lab.ask_for("terraform", "['1.5.7', '1.9.8']");
    versions().exits(126).says("asks for terraform 1.5.7, which is not pinned");
    lab.ask_for("terraform", "['1.9.8', '1.5.7']");
    // A site may have the directory, and no project.
    lab.tfbake("copy provider-mirror ../site/provider-mirror").ok();
    versions().within("../site").ok().prints(printed);

    lab.write(&lab.mirrored_tools().pop().unwrap(), "#!/bin/sh\necho other");
    versions().exits(126).says("or it is damaged");
    let other = if this_platform() == "linux_arm64" { "linux_amd64" } else { "linux_arm64" };
    lab.tfbake("mirror --prune --platform").arg(other).ok();
    versions().exits(126).says(&format!("add {} to platforms", this_platform()));
}

#[test]
fn a_base_with_only_a_shell_runs_the_real_job() {
    needs!(DOCKER, REGISTRY, RANDOM_PROVIDER, "skopeo", "terraform", "busybox");
    let _turn = docker_turn();
    let lab = Lab::with_terraforms(&["1.5.7"]);
    lab.publish_real_random();
    lab.require(&[("hashicorp/random", "3.7.2")]);
    lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("baked"));
    let real = lab.run("terraform", "version -json").ok().json()["terraform_version"].clone();
    let real = real.as_str().unwrap();
    lab.write("unit/more.tf", requiring_version(real) + &calling_version("acme/net/any", "1.0.0"));
    lab.upstream.publish_tool_for(
        &["linux_amd64"],
        "terraform",
        real,
        &tools::read("terraform"),
        &PUBLISHER,
    );

    let registry = lab.registry();
    let base = format!("{}/shell:v1", registry.host);
    let hidden = [("bin/terraform", stand_in("terraform", "0.11.0"))];
    let profile =
        [("etc/profile", b"PATH=/bin; for f in /etc/profile.d/*.sh; do . $f; done".to_vec())];
    let layer = BaseLayer::with_shell(hidden.into_iter().chain(profile));
    lab.push_base(&base, &[("amd64", &layer)], &json!({"Env": ["PATH=/bin"]}));
    let tag = "localhost/tfbake-test-tools:v1";
    let tool = lab.tool("terraform", &format!("['{real}', '1.5.7']"));
    lab.write("tfbake.toml", format!("[image]\nbase = '{base}'\ntag = '{tag}'\n{tool}"));
    lab.tfbake("build --prove").ok().says("every module installs; every baked tool starts");

    lab.run("docker", "load -i runner.tar").ok();
    let _loaded = Loaded(&lab, tag);
    let job = format!(
        "mkdir /tmp/unit; cd /tmp/unit; cat > main.tf <<'END'\n{}END\n\
         terraform init && terraform1.5.7 && tfbake check --strict && echo $PATH",
        lab.read("unit/more.tf")
    );
    let run =
        lab.run("docker", &format!("run --rm --pull never --network none {tag} sh -lec")).arg(job);
    let path = "/opt/tfbake/bin:/opt/terraform/provider-mirror/.tfbake/bin:/bin\n";
    run.ok().prints("Terraform v1.5.7").prints(path);
}

#[test]
fn the_proof_finds_another_release_and_a_program_that_cannot_start() {
    needs!(DOCKER, REGISTRY, "skopeo", "busybox");
    let _turn = docker_turn();
    let lab = Lab::with_terraforms(&["1.9.8"]);
    lab.upstream.publish_tool("terragrunt", "1.0.6", &stand_in("terragrunt", "0.99.0"), &PUBLISHER);
    lab.write("sops", "#!/lib/no-such-loader\n");
    let registry = lab.registry();
    let base = format!("{}/shell:v1", registry.host);
    lab.push_base(&base, &[("amd64", &BaseLayer::with_shell([]))], &json!({"Env": ["PATH=/bin"]}));
    let sops = format!(
        "[[tool]]\nname = 'sops'\nversion = '3.9.0'\npackage = 'sops'\nchecksums.linux_amd64 = '{}'\n",
        sha256(lab.bytes("sops"))
    );
    let tools = lab.tool("terraform", "") + &lab.tool("terragrunt", "'1.0.6'") + &sops;
    lab.write(
        "tfbake.toml",
        format!("[image]\nbase = '{base}'\ntag = 'registry.example/a:v1'\n{tools}"),
    );
    let said = lab
        .tfbake("build --prove")
        .exits(1)
        .says("terragrunt 1.0.6 linux_amd64 says that it is 0.99.0");
    said.says("the tool sops 3.9.0 linux_amd64 does not start");
    assert!(!lab.exists("runner.tar"));
}

#[test]
fn a_runner_as_a_base_does_not_lose_its_tools_in_silence() {
    needs!(REGISTRY);
    let lab = Lab::with_terraforms(&["1.9.8", "1.10.5"]);
    let registry = lab.registry();
    let first = format!("{}/runner:v1", registry.host);
    lab.ask_for("terraform", "'1.9.8'");
    lab.tfbake("build --push --tag").arg(&first).ok();
    lab.ask_for("terraform", "'1.10.5'");
    lab.tfbake("build --base").arg(&first).ok();
    lab.tfbake("verify runner.tar").ok().prints("1 tool");
    lab.write("tfbake.toml", super::IMAGE);
    lab.tfbake("build --base")
        .arg(&first)
        .exits(2)
        .says("the base has terraform baked into its mirror");
}
