//! `check` must say what `init` would say, beforehand.

use crate::support::images::REGISTRY;
use crate::support::{Lab, requiring};

#[test]
fn a_gap_names_the_unit_the_line_what_is_there_and_the_cure() {
    needs!(REGISTRY);
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let tag = format!("{}/team/runner:v1", registry.host);
    lab.tfbake(&format!("build --base scratch --tag {tag} --push --output runner.tar")).ok();
    lab.take_requests();
    for target in ["provider-mirror", "runner.tar", "tfbake.lock", &format!("docker://{tag}")] {
        lab.require(&[("acme/widget", "~> 1.1")]);
        lab.tfbake("check --against").arg(target).ok();
        lab.require(&[("acme/widget", "~> 2.0"), ("bpg/proxmox", "~> 0.66")]);
        let said = lab.tfbake("check --against").arg(target).exits(1);
        let said = said.prints("provider not in mirror: bpg/proxmox ~> 0.66 for linux_amd64");
        said.prints("unit/main.tf:7").prints("has 1.2.0").prints("fix: run `tfbake");
        let report = lab.tfbake("check --json --against").arg(target).exits(1).json();
        assert_eq!(report["gaps"][0]["units"][0], "unit");
    }
    assert!(lab.take_requests().is_empty());
}

#[test]
fn it_agrees_with_init_on_a_mirror_that_terraform_made() {
    needs!("terraform", "tofu");
    let lab = Lab::new();
    for (version, platform) in [("1.0.0", "linux_amd64"), ("1.2.0", "darwin_arm64")] {
        lab.require(&[("acme/widget", version)]);
        lab.run("terraform", &format!("providers mirror -platform={platform} ../theirs"))
            .within("unit")
            .ok();
    }
    let path = lab.path("theirs");
    lab.write(
        ".terraformrc",
        format!("provider_installation {{\n filesystem_mirror {{ path = {path:?} }}\n}}"),
    );
    let lock = |version, hashes| {
        format!(
            "provider \"registry.terraform.io/acme/widget\" {{\n version = \"{version}\"\n {hashes}\n}}\n"
        )
    };
    let wrong_hash = "hashes = [\"h1:0mqb9bZK7wzcimpA54Jz3owPKDRQgIV999cEeys2uQk=\"]";
    for (engine, constraint, lock, gap) in [
        ("terraform", "< 1.1", None, None),
        ("terraform", "~> 1.0", None, Some("only for darwin_arm64")),
        ("terraform", "~> 1.0", Some(lock("1.0.0", "")), None),
        ("terraform", "< 1.1", Some(lock("0.9.0", "")), Some("locks version 0.9.0")),
        ("terraform", "> 1.0", Some(lock("1.0.0", "")), Some("no version fits")),
        ("terraform", "< 1.1", Some(lock("1.0.0", wrong_hash)), Some("locked hashes do not match")),
        ("tofu", "< 1.1", None, Some("--engine opentofu")),
    ] {
        lab.remove("unit");
        lab.require(&[("acme/widget", constraint)]);
        lock.iter().for_each(|text| lab.write("unit/.terraform.lock.hcl", text));
        let status = i32::from(gap.is_some());
        let check =
            lab.tfbake("check --against theirs --engine").arg(engine.replace("tofu", "opentofu"));
        check.exits(status).prints(gap.unwrap_or("has what"));
        lab.offline(engine, "init").within("unit").exits(status);
    }
}

#[test]
fn of_its_own_image_it_reads_only_the_small_layer() {
    let lab = Lab::with_widget();
    lab.tfbake("build --base scratch --tag registry.example/runner:v1").ok();
    let layer = lab.archive("runner.tar").layers()[1].to_vec();
    let mut archive = lab.bytes("runner.tar");
    let start = archive.windows(layer.len()).position(|window| window == layer).unwrap();
    archive[start..start + layer.len()].fill(0);
    lab.write("runner.tar", archive);
    lab.tfbake("check --against runner.tar").ok();
    lab.tfbake("verify runner.tar").exits(1);
}

#[test]
fn an_unresolved_unit_stops_it_unless_it_is_waived() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.write("odd/terragrunt.hcl", "terraform {\n  source = run_cmd(\"where\")\n}\n");
    for command in ["check --against tfbake.lock", "mirror"] {
        lab.remove("tfbake.toml");
        lab.tfbake(command).exits(2).says("odd/terragrunt.hcl:2").says("--allow-unresolved");
        lab.tfbake(command).arg("--allow-unresolved").ok().says("warning");
        lab.write("tfbake.toml", "allow_unresolved = ['odd']");
        lab.tfbake(command).ok();
    }
}

#[test]
fn a_path_without_units_never_passes() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.write("docs/notes.txt", requiring(&[]));
    for path in ["docs", "absent"] {
        lab.tfbake("check --against tfbake.lock").arg(path).exits(2).says(path);
    }
}

#[test]
fn a_gap_in_the_own_files_of_many_units_is_told_once() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    let locking = |version: &str| {
        let hashes = "hashes = [\"h1:0mqb9bZK7wzcimpA54Jz3owPKDRQgIV999cEeys2uQk=\"]";
        format!(
            "provider \"registry.terraform.io/acme/widget\" {{\n version = \"{version}\"\n {hashes}\n}}\n"
        )
    };
    let in_each_unit = |name: &str, text: &str| {
        (0..12).for_each(|number| lab.write(&format!("live/u{number}/{name}"), text));
    };
    in_each_unit("main.tf", &lab.read("unit/main.tf"));
    for (version, words) in
        [("2.0.0", "pins version"), ("1.0.0", "locks version"), ("1.2.0", "none of the hashes")]
    {
        in_each_unit(".terraform.lock.hcl", &locking(version));
        let check = || lab.tfbake("check live --against tfbake.lock");
        let said = check()
            .exits(1)
            .prints("each unit's .terraform.lock.hcl")
            .prints("and 6 more")
            .prints("1 problem");
        assert_eq!(said.stdout.matches(words).count(), 1, "{said}");
        assert_eq!(check().arg("--json").exits(1).json()["gaps"].as_array().unwrap().len(), 12);
    }
    assert_eq!(lab.tfbake("mirror").exits(1).stderr.matches("error:").count(), 1);

    in_each_unit("terragrunt.hcl", "terraform {\n  source = run_cmd(\"where\")\n}\n");
    let said = lab.tfbake("mirror").exits(2).says("live/u9/terragrunt.hcl:2");
    assert_eq!(said.stderr.matches("error:").count(), 1, "{said}");
}
