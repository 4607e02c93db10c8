//! Images in a real Docker engine, and the files in `docker/`.

use crate::support::images::{Loaded, REGISTRY, docker_turn};
use crate::support::tools::{DOCKER, RANDOM_PROVIDER};
use crate::support::{Lab, TFBAKE};

const APPLY: &str = "printf 'resource \"random_id\" \"a\" { byte_length = 4 }' > main.tf
    terraform init && terraform apply -auto-approve -no-color";

fn assert_applies_offline(lab: &Lab, image: &str) {
    lab.run("docker", &format!("run --rm --network none -w /tmp {image} sh -ec"))
        .arg(APPLY)
        .ok()
        .prints("1 added");
}

pub fn with_random() -> Lab {
    let lab = Lab::requiring(&[("hashicorp/random", "~> 3.6")]);
    lab.publish_real_random();
    lab
}

#[test]
fn a_pushed_or_loaded_image_applies_with_no_network_in_either_layout() {
    needs!(DOCKER, REGISTRY, RANDOM_PROVIDER, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = with_random();
    let registry = lab.registry();
    let base = lab.base_with_engines(&registry);
    let tag = format!("{}/team/runner:v1", registry.host);
    for layout in ["packed", "unpacked"] {
        let build = format!("build --base {base} --tag {tag} --layout {layout} --mirror {layout}");
        lab.tfbake(&build).arg("--push").ok();
        lab.tfbake(&format!("copy docker://{tag} runner.tar")).ok();
        let _loaded = Loaded(&lab, &tag);
        lab.run("docker", "load --input runner.tar").ok();
        assert_applies_offline(&lab, &tag);
    }
}

#[test]
fn prove_passes_a_good_image_and_stops_one_whose_provider_cannot_start() {
    needs!(DOCKER, REGISTRY, RANDOM_PROVIDER, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = with_random();
    let registry = lab.registry();
    let tag = format!("{}/team/runner:v1", registry.host);
    let build =
        format!("build --base {} --tag {tag} --push --prove", lab.base_with_engines(&registry));
    // Other tests' runs have images there too, so this one notes the names that it uses.
    lab.write_script("engine", "printf '%s\\n' \"$@\" | grep tfbake- >> names; exec docker \"$@\"");
    let build = build + " --container-engine ./engine";
    let good = lab.tfbake(&build).ok().says("Proved").never_says("terragrunt init").digest();

    lab.write("broken/main.tf", crate::support::requiring(&[("acme/widget", "1.2.0")]));
    lab.tfbake(&build)
        .exits(1)
        .says("terraform fails for broken:")
        .says("acme/widget")
        .never_says("fails for unit");
    assert_eq!(lab.digest_of(&tag), Some(good));
    assert!(lab.read("names").contains("localhost/tfbake-"));
    lab.sh("{ docker images; docker ps --all; } > all; grep -Ff <(cut -d: -f1 names) all").exits(1);
}

#[test]
fn an_interrupted_proof_removes_its_image_only_once_it_is_loaded() {
    needs!(REGISTRY, "skopeo");
    let lab = Lab::with_widget();
    let registry = lab.registry();
    let load = "cat >/dev/null; kill -TERM $PPID; sleep 1; touch loaded";
    lab.write_script(
        "engine",
        &format!("case $1 in load) {load} ;; image) mv loaded removed ;; esac"),
    );
    let build =
        format!("build --base {} --tag registry.example/runner:v1", lab.small_base(&registry));
    lab.tfbake(&format!("{build} --prove --container-engine ./engine")).exits(143);
    assert!(lab.exists("removed"));
}

#[test]
fn prove_without_an_engine_fails_at_once() {
    let lab = Lab::with_widget();
    let build = "build --base registry.example/base:v1 --tag registry.example/runner:v1 --prove";
    lab.tfbake(build).env("PATH", "").exits(2).says("needs a container engine");
    assert!(lab.take_requests().is_empty());
}

#[test]
fn the_dockerfile_bakes_a_mirror_that_check_reads() {
    needs!(DOCKER, REGISTRY, RANDOM_PROVIDER, "skopeo", "terraform", "terragrunt", "busybox");
    let _turn = docker_turn();
    let lab = with_random();
    let registry = lab.registry();
    let base = lab.base_with_engines(&registry);
    let tag = format!("{}/team/by-docker:v1", registry.host);
    lab.tfbake(&format!("copy docker://{base} base.tar")).ok();
    let _loaded = [Loaded(&lab, &tag), Loaded(&lab, &base)];
    lab.run("docker", "load --input base.tar").ok();
    lab.copy_in("docker/offline-runner/Dockerfile", "Dockerfile");
    lab.tfbake("mirror").ok();
    lab.run(
        "docker",
        &format!(
            "build --network none --build-arg BASE={base} -f Dockerfile -t {tag} provider-mirror"
        ),
    )
    .ok();
    assert_applies_offline(&lab, &tag);

    lab.run("docker", &format!("save --output saved.tar {tag}")).ok();
    lab.tfbake("check --against saved.tar").ok();
    lab.require(&[("hashicorp/random", "3.5.1")]);
    lab.tfbake("check --against saved.tar").exits(1).prints("has 3.7.2");
}

#[test]
fn build_sh_takes_variables_or_settings_and_never_its_own_folder() {
    let lab = Lab::with_widget();
    lab.run("git", "init -q").ok();
    lab.copy_in("docker/offline-runner", "docker/offline-runner");
    lab.write(
        "docker/offline-runner/versions.tf",
        crate::support::requiring(&[("acme/widget", "1.0.0")]),
    );
    let script = || {
        let script = lab.sh("./build.sh").within("docker/offline-runner").env("TFBAKE", TFBAKE);
        script.env("TFBAKE_BASE", "scratch").env("TFBAKE_TAG", "registry.example/runner:v1")
    };
    script().exits(2).says("TFBAKE_PATH");
    script().env("TFBAKE", "absent").exits(2).says("install tfbake");
    let digest = script().env("TFBAKE_PATH", "../../unit").ok().prints("1.2.0").digest();
    lab.write(
        "tfbake.toml",
        "paths = ['unit']\n[image]\nbase = 'scratch'\ntag = 'registry.example/a:v1'",
    );
    assert_eq!(lab.sh("./build.sh").within("docker/offline-runner").ok().digest(), digest);
}
