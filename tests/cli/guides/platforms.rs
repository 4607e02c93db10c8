//! `docs/guides/platforms.md`. None of these platforms can be run here, so each test starts the engine in a
//! built image as the platform's source does: with its user, its HOME, its variables and its flags.

use std::sync::MutexGuard;

use serde_json::json;

use crate::support::images::{BaseLayer, Loaded, REGISTRY, docker_turn};
use crate::support::job::{calling, widget};
use crate::support::site::{MODULE, Site, TOKEN, cloud, credentials};
use crate::support::tools::{self, DOCKER};
use crate::support::{Lab, Run};

const TAG: &str = "registry.example/platform:v1";
const STATE_HOST: &str = "state.example";

/// A runner whose unit has a provider, a baked module and this backend. The image has an empty file
/// for the engine, and the real one is mounted on that.
struct Runner {
    lab: Lab,
    site: Site,
    engine_mount: String,
    _turn: MutexGuard<'static, ()>,
}

impl Runner {
    /// `program` is the engine's path in the base, and `user` the base's.
    fn new(engine: &str, program: &str, user: &str, backend: &str) -> Self {
        let _turn = docker_turn();
        let (lab, site) = (Lab::new(), Site::start());
        lab.write("unit/main.tf", widget("1.2.0") + &calling(MODULE) + backend);
        lab.write("unit/login", credentials(STATE_HOST));
        let registry = lab.registry();
        let base = format!("{}/platform:v1", registry.host);
        let layer = BaseLayer::with_shell([(&program[1..], Vec::new())]);
        let settings = json!({"Env": ["PATH=/usr/local/bin:/bin"], "User": user});
        lab.push_base(&base, &[("amd64", &layer)], &settings);
        let build = format!("build --base {base} --tag {TAG} --engine {engine} --launcher");
        site.reached_by(lab.tfbake(&build)).ok();
        lab.run("docker", "load --input runner.tar").ok();
        lab.run("chmod", "-R a+rX unit ../ca.pem").ok();
        lab.close();
        site.server.take_requests();
        let engine_mount = format!("{}:{program}:ro", tools::find(engine).unwrap().display());
        Self { lab, site, engine_mount, _turn }
    }

    /// The container has the unit at /src, and its proxy leads to the site alone.
    fn docker_run(&self, flags: &str) -> Run {
        let [unit, ca] =
            ["unit", "../ca.pem"].map(|name| self.lab.path(name).display().to_string());
        let site = format!("-e HTTPS_PROXY={} -e SSL_CERT_FILE=/ca.pem", self.site.gateway.host);
        let mounts = format!("-v {unit}:/src:ro -v {ca}:/ca.pem:ro -v {}", self.engine_mount);
        self.lab.run(
            "docker",
            &format!("run --rm --pull never --network host {site} {mounts} {flags} {TAG}"),
        )
    }

    #[track_caller]
    fn starts(&self, flags: &str, script: &str) {
        let said = self.docker_run(flags).arg("sh").arg("-ec").arg(script).ok();
        said.prints("successfully initialized").prints("Installed acme/widget");
        let lines = self.site.take_lines();
        assert!(lines.iter().all(|line| !line.contains("modules")), "{lines:?}");
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        drop(Loaded(&self.lab, TAG));
    }
}

#[test]
fn atlantis_runs_a_versioned_engine_with_its_token_and_its_plugin_cache() {
    needs!(DOCKER, REGISTRY, "skopeo", "busybox", "terraform");
    let program = "/usr/local/bin/terraform1.9.8";
    Runner::new("terraform", program, "100:1000", &cloud(STATE_HOST)).starts(
        "--tmpfs /home/atlantis:exec,mode=777 -e HOME=/home/atlantis -e TF_IN_AUTOMATION=true \
         -e TF_PLUGIN_CACHE_DIR=/home/atlantis/plugin-cache",
        "cp /src/login ~/.terraformrc; mkdir $TF_PLUGIN_CACHE_DIR; cp -R /src ~/repo; cd ~/repo
        engine=$(command -v terraform1.9.8)
        sh -c \"$engine init -input=false -upgrade\"; sh -c \"$engine workspace list\"",
    );
}

#[test]
fn tofu_controller_runs_on_a_read_only_root_with_the_cli_config_of_a_secret() {
    needs!(DOCKER, REGISTRY, "skopeo", "busybox", "tofu");
    Runner::new("tofu", "/usr/local/bin/tofu", "65532:65532", &cloud(STATE_HOST)).starts(
        "--read-only --cap-drop ALL --security-opt no-new-privileges --tmpfs /tmp \
         --tmpfs /home/runner:mode=777 -e HOME=/home/runner -e TF_IN_AUTOMATION=1",
        "cp -R /src /tmp/flux; cd /tmp/flux; cp login generated.tfrc
        export TF_CLI_CONFIG_FILE=$PWD/generated.tfrc
        tofu version -json; tofu init -no-color -input=false -backend=true -get=true -upgrade=true",
    );
}

#[test]
fn crossplane_names_a_cli_config_that_may_not_exist() {
    needs!(DOCKER, REGISTRY, "skopeo", "busybox", "terraform");
    let runner = Runner::new("terraform", "/usr/local/bin/terraform", "65532", "");
    for write_config in ["", "cp login .terraformrc"] {
        runner.starts(
            "--user 2000 --tmpfs /tf:mode=777 -e TF_PLUGIN_CACHE_DIR=/tf/plugin-cache",
            &format!(
                "mkdir /tf/plugin-cache; cp -R /src /tf/workspace; cd /tf/workspace; {write_config}
                TF_CLI_CONFIG_FILE=./.terraformrc terraform init -input=false -no-color"
            ),
        );
    }
}

#[test]
fn gitlab_is_both_the_module_registry_and_the_state_backend() {
    needs!(DOCKER, REGISTRY, "skopeo", "busybox", "tofu");
    let backend = "terraform {\n  backend \"http\" {}\n}\n";
    let runner = Runner::new("tofu", "/usr/local/bin/tofu", "", backend);
    let script = format!(
        "export TF_TOKEN_files_example={TOKEN} TF_HTTP_ADDRESS=https://files.example/state
        export TF_HTTP_USERNAME=gitlab-ci-token TF_HTTP_PASSWORD={TOKEN} TF_IN_AUTOMATION=true
        cp -R /src /builds; tofu -chdir=/builds init -input=false -reconfigure"
    );
    runner.docker_run("").arg("sh").arg("-ec").arg(script).ok().prints("Installed acme/widget");
    let requests = runner.site.server.take_requests();
    assert!(!requests.is_empty());
    assert!(requests.iter().all(|it| it.path == "/state" && it.header("authorization").is_some()));
}

#[test]
fn jenkins_runs_each_step_under_its_agents_uid_beside_a_cat_that_reaps_nothing() {
    needs!(DOCKER, REGISTRY, "skopeo", "busybox", "terraform");
    let runner = Runner::new("terraform", "/bin/terraform", "", "");
    let started = runner.docker_run("-t -d -u 1000:1000 --stop-timeout 0").arg("cat").ok();
    let container = started.stdout.trim();
    let step = |script: &str| {
        runner.lab.run("docker", "exec").arg(container).arg("sh").arg("-ec").arg(script).attempt()
    };
    let init = step("cp -R /src /tmp/workspace; cd /tmp/workspace; terraform init -input=false");
    let processes = step("cat /proc/[0-9]*/stat");
    runner.lab.run("docker", "rm --force").arg(container).ok();
    init.prints("successfully initialized").never_says("CLI config");
    processes.prints("(cat)").never_says(") Z ");
}

#[test]
fn spacelift_writes_its_tokens_and_runs_a_custom_workflow() {
    needs!(DOCKER, REGISTRY, "skopeo", "busybox", "terraform");
    Runner::new("terraform", "/bin/terraform", "1983", &cloud(STATE_HOST)).starts(
        "--tmpfs /home/spacelift:mode=777 --tmpfs /mnt/workspace:mode=777 -e HOME=/home/spacelift",
        "cp /src/login ~/.terraformrc; cp -R /src /mnt/workspace/source; cd /mnt/workspace/source
        terraform init -input=false; terraform workspace list",
    );
}
