//! What the lock records of the base's files, so that a release does not download the base.

use serde_json::{Value, json};

use crate::support::front::Front;
use crate::support::images::{BaseLayer, REGISTRY};
use crate::support::job::{calling, widget};
use crate::support::library::saying;
use crate::support::{Lab, Run, tools};
use crate::upstream::package::sha256;

/// A project whose image has a launcher, a module and an added file. Its base is in the registry of
/// its tag, behind a front that counts the downloads.
pub struct Team {
    pub lab: Lab,
    pub front: Front,
    base_layer: String,
}

impl Team {
    pub fn new() -> Self {
        let lab = Lab::new();
        let front = Front::new(&lab, |_| None);
        let mut team = Self { lab, front, base_layer: String::new() };
        team.publish_base(&["usr/bin/terraform", "usr/bin/terragrunt"]);
        team.lab.upstream.publish_module("acme/net/any", "1.0.0", &saying("net"));
        team.lab.write("live/main.tf", widget("1.2.0") + &calling("acme/net/any"));
        team.lab.write("live/terragrunt.hcl", "");
        team.lab.write("site.pem", "");
        team.lab.write("static", tools::stand_in_launcher());
        team.configure("launcher = 'static'\nadd = ['site.pem:/data/']");
        team
    }

    pub fn configure(&self, image: &str) {
        let host = &self.front.host;
        let names = format!("base = '{host}/base:v1'\ntag = '{host}/runner:v1'");
        self.lab.write("tfbake.toml", format!("[image]\n{names}\n{image}\n"));
    }

    fn publish_base(&mut self, programs: &[&str]) {
        let files = Vec::from_iter(programs.iter().map(|path| (*path, Vec::new())));
        let links = [("bin", "usr/bin"), ("usr/bin/tf", "terraform"), ("data", "/mnt/data")];
        let layer = BaseLayer::with_folders(
            &[("etc/", 0, 0o751), ("mnt/data/", 7, 0o2775), ("root/", 0, 0o750)],
            &files,
            &links.map(|(path, target)| (path.to_owned(), target)),
        );
        self.base_layer = layer.hash();
        let base = format!("{}/base:v1", self.front.behind.host);
        self.lab.push_base(&base, &[("amd64", &layer)], &json!({"Env": ["PATH=/bin:/tools"]}));
    }

    pub fn on_an_empty_runner(&self, command: &str) -> Run {
        self.lab.remove("../cache provider-mirror");
        self.front.take_requests();
        self.lab.tfbake(command).env("TFBAKE_CONTAINER_ENGINE", "false")
    }

    pub fn release(&self, flags: &str) -> Run {
        self.on_an_empty_runner(&format!("build --push --locked --no-mirror {flags}"))
    }

    pub fn has_downloaded(&self, hash: &str) -> bool {
        let requests = self.front.take_requests();
        requests.iter().any(|line| line.starts_with("GET") && line.ends_with(hash))
    }

    fn has_downloaded_base(&self) -> bool {
        self.has_downloaded(&self.base_layer)
    }

    /// The release gives the digest of one that has read the base, and reads none itself.
    #[track_caller]
    fn assert_needs_no_base(&self, flags: &str) {
        let said =
            self.release(flags).ok().never_says("does not record").never_says("the base has");
        assert!(!self.has_downloaded_base(), "{flags}");

        let lock = self.lab.read("tfbake.lock");
        self.edit_lock(|lock| drop(lock["base"].as_object_mut().unwrap().remove("files")));
        assert_eq!(self.release(flags).ok().says("does not record").digest(), said.digest());
        assert!(self.has_downloaded_base());
        self.lab.write("tfbake.lock", lock);
    }

    pub fn edit_lock(&self, edit: impl FnOnce(&mut Value)) {
        let mut lock = toml::from_str(&self.lab.read("tfbake.lock")).unwrap();
        edit(&mut lock);
        self.lab.write("tfbake.lock", toml::to_string(&lock).unwrap());
    }
}

#[test]
fn a_release_downloads_no_base_whatever_it_writes() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    team.lab.write_script("more/tofu", "");
    team.lab.write("more/deep/er/file", "");
    for settings in [
        "",
        "add = ['site.pem:/data/', 'more:/tools', 'more:/bin']",
        "mirror_path = '/data/mirror'\ncli_config_path = '/etc/terraformrc'",
        "env = { PATH = '/usr/bin', TG_TF_PATH = 'tf' }",
    ] {
        team.configure(&format!("launcher = 'static'\n{settings}"));
        team.lab.remove("tfbake.lock");
        team.on_an_empty_runner("lock").ok().never_says("warning");
        team.assert_needs_no_base("");

        team.on_an_empty_runner("lock").ok().prints("is unchanged");
        assert!(!team.has_downloaded_base(), "{settings}");
    }
}

#[test]
fn build_and_mirror_record_the_same() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    team.lab.tfbake("build").ok();
    assert!(team.lab.read("tfbake.lock").contains(r#""/mnt/data" = "folder 7:7 2775""#));
    team.lab.tfbake("mirror").ok().prints("is unchanged");
    team.lab.tfbake("build").ok().prints("is unchanged");
}

#[test]
fn what_a_flag_adds_stays_recorded_also_for_a_new_base() {
    needs!(REGISTRY, "skopeo", "busybox");
    let mut team = Team::new();
    team.lab.write("live/main.tf", widget("1.2.0"));
    team.configure("launcher = 'static'");
    team.on_an_empty_runner("mirror").ok();
    assert!(!team.has_downloaded_base(), "this image needs nothing of it");
    team.on_an_empty_runner("lock --upgrade-base").ok();
    team.assert_needs_no_base("--launcher");

    let add = "--add site.pem:/data/";
    team.release(add).ok().says("does not record");
    team.lab.tfbake(&format!("build {add}")).ok();
    team.lab.tfbake("mirror").ok().prints("is unchanged");
    team.publish_base(&["usr/bin/terraform", "usr/bin/terragrunt", "usr/bin/tofu"]);
    team.on_an_empty_runner("lock --upgrade-base").ok();
    team.assert_needs_no_base(add);
}

#[test]
fn a_runner_as_the_base_and_a_file_that_the_job_makes_need_no_download() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    team.lab.tfbake(&format!("build --push --tag {}/base:v1", team.front.host)).ok();
    team.lab.remove("site.pem");
    team.on_an_empty_runner("lock --upgrade-base").ok();
    team.lab.write("site.pem", "");
    team.assert_needs_no_base("");
}

#[test]
fn the_check_of_a_release_still_knows_which_programs_the_base_lacks() {
    needs!(REGISTRY, "skopeo", "busybox");
    let mut team = Team::new();
    team.publish_base(&["usr/bin/terraform"]);
    team.on_an_empty_runner("lock").ok();
    team.release("").exits(1).prints("terragrunt");
    assert!(!team.has_downloaded_base());
}

#[test]
fn an_edited_record_is_void_and_a_forged_one_shows() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    team.on_an_empty_runner("lock").ok();
    let honest = team.lab.read("tfbake.lock");
    team.lab.write("honest.lock", &honest);
    let digest = team.release("").ok().digest();

    team.lab.replace("tfbake.lock", "folder 0:0 751", "folder 0:0 777");
    assert_eq!(team.release("").ok().says("does not record").digest(), digest);

    team.edit_lock(|lock| {
        let digest = lock["base"]["digest"].clone();
        let files = lock["base"]["files"]["linux_amd64"].as_object_mut().unwrap();
        files.remove("seal");
        let seal = sha256(json!([digest, "linux_amd64", files]).to_string());
        files.insert("seal".to_owned(), seal.into());
    });
    team.lab.tfbake("diff honest.lock tfbake.lock").exits(1).prints("OTHER FILES").prints("/etc");
    team.release("--add site.pem:/srv/").exits(1).says("records the base's /etc");
    team.on_an_empty_runner("lock --upgrade-base").ok();
    assert_eq!(team.lab.read("tfbake.lock"), honest);
}

#[test]
fn a_bot_that_cannot_read_the_base_keeps_the_record() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    team.on_an_empty_runner("lock").ok();
    team.lab.sh("rm -r ../registry-*/").ok();
    team.on_an_empty_runner("lock").ok().prints("is unchanged").never_says("warning");
}

#[test]
fn a_record_that_only_a_flag_needs_is_kept_up_to_date() {
    needs!(REGISTRY, "skopeo", "busybox");
    let mut team = Team::new();
    team.lab.write("live/main.tf", widget("1.2.0"));
    team.configure("launcher = 'static'");
    team.on_an_empty_runner("lock --upgrade-base").ok();
    team.publish_base(&["usr/bin/terraform", "usr/bin/terragrunt", "usr/bin/tofu"]);
    team.on_an_empty_runner("build --push").ok().says("has moved");
    assert!(!team.has_downloaded_base(), "a plain build downloads no base");
    team.on_an_empty_runner("lock").ok();
    team.assert_needs_no_base("--launcher");

    team.configure("launcher = 'static'\nenv = { PATH = '/bin:/srv' }");
    team.on_an_empty_runner("lock").ok();
    team.assert_needs_no_base("--launcher");
}

#[test]
fn the_record_has_no_path_of_the_machine_that_made_it() {
    needs!(REGISTRY, "skopeo", "busybox");
    let team = Team::new();
    team.on_an_empty_runner("lock").ok();
    team.lab.write_script("live/terraform", "");
    team.lab
        .write("live/terragrunt.hcl", "terraform_binary = \"${get_terragrunt_dir()}/terraform\"");
    team.lab.tfbake("lock").env("TG_TF_PATH", "/home/me/terraform").ok().prints("is unchanged");
}
