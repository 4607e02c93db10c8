//! Runs a recipe's jobs with `act`, the engine of Gitea's runner. A real Gitea is the git server, the
//! API and the registry.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::gitea::{Gitea, USER};
use super::{Lab, Run, TFBAKE, tools};

pub const REPOSITORY: &str = "live";

pub struct Actions<'a> {
    pub lab: &'a Lab,
    pub gitea: &'a Gitea,
    /// This is the recipe's text.
    pub workflow: String,
}

/// Returns the files of a small system with these programs of this machine, each with its path there.
fn system_with(programs: &[PathBuf]) -> Vec<(String, PathBuf)> {
    let mut files = Vec::new();
    for program in programs {
        files.push((format!("bin/{}", program.file_name().unwrap().display()), program.clone()));
        files.extend(tools::libraries_of(program).iter().map(|it| (it[1..].to_owned(), it.into())));
    }
    files
}

/// Gives the engine an image that has what `docker/Dockerfile` puts into tfbake's own, and that trusts
/// the lab's servers.
pub fn import_tfbake_image(lab: &Lab, name: &str) {
    let of_git = PathBuf::from(lab.run("git", "--exec-path").ok().stdout.trim());
    let mut programs = Vec::from_iter(
        ["bash", "busybox", "curl", "docker", "git"].map(|it| tools::find(it).unwrap()),
    );
    programs.extend([TFBAKE.into(), of_git.join("git-remote-https")]);
    for (path, from) in system_with(&programs) {
        lab.run("install", "-D").arg(from).arg(format!("../image/{path}")).ok();
    }
    let script = "mkdir etc root tmp; cp ../ca.pem ../cli.tfrc etc; echo root:x:0:0::/root:/bin/sh > etc/passwd
        for name in sh cat cut find grep tail tee; do ln -s busybox bin/$name; done
        trust='SSL_CERT_FILE=/etc/ca.pem GIT_SSL_CAINFO=/etc/ca.pem CURL_CA_BUNDLE=/etc/ca.pem'
        tar -c . | docker import --change \"ENV $trust TF_CLI_CONFIG_FILE=/etc/cli.tfrc PATH=/bin\" - $0";
    lab.sh(script).arg(name).within("../image").ok();
    lab.remove("../image");
}

impl Actions<'_> {
    /// Runs every job that the event starts, for the branch as the server has it.
    pub fn on(&self, event: &str, branch: &str) -> Run {
        self.on_commit(event, branch, &self.commit_of(&format!("refs/heads/{branch}")))
    }

    pub fn on_commit(&self, event: &str, branch: &str, commit: &str) -> Run {
        let Self { lab, gitea, workflow } = self;
        let mut payload = json!({"ref": format!("refs/heads/{branch}")});
        if event == "pull_request" {
            payload = json!({"number": 1, "pull_request": {"head": {"ref": branch}, "base": {"ref": "main"}}});
        }
        lab.write("../event.json", payload.to_string());
        lab.write("../workflow.yml", workflow);
        let server = format!("https://{}", gitea.host);
        let mut act = lab
            .run("act", &format!("{event} --workflows ../workflow.yml --eventpath ../event.json"))
            .env("ACT_DISABLE_VERSION_CHECK", "1");
        let flags = format!(
            "--pull=false --action-offline-mode --no-cache-server --rm --network host
            -P ubuntu-latest=unused -P self-hosted=unused
            --env GITHUB_SERVER_URL={server} --env GITHUB_API_URL={server}/api/v1
            --env GITHUB_REPOSITORY={USER}/{REPOSITORY} --env SHA_REF={commit}
            --var REGISTRY_USERNAME={USER} --var RUNNER_IMAGE={runner}
            --secret REGISTRY_PASSWORD --secret GIT_TOKEN",
            runner = self.runner("current"),
        );
        for flag in flags.split_whitespace() {
            act = act.arg(flag);
        }
        act.env("REGISTRY_PASSWORD", &gitea.token).env("GIT_TOKEN", &gitea.token)
    }

    pub fn runner(&self, tag: &str) -> String {
        format!("{}/{USER}/offline:{tag}", self.gitea.host)
    }

    /// Runs a script in the developer's clone.
    pub fn developer(&self, script: &str) -> String {
        super::gitea::trusting(self.lab, self.lab.sh(script)).ok().stdout.trim().to_owned()
    }

    pub fn commit_of(&self, name: &str) -> String {
        self.developer(&format!("git ls-remote origin {name} | cut -f 1"))
    }

    pub fn open_pull_requests(&self) -> Vec<Value> {
        let Gitea { host, token, .. } = self.gitea;
        let url = format!("https://{host}/api/v1/repos/{USER}/{REPOSITORY}/pulls?state=open");
        let flags = format!("-sf --cacert ../ca.pem --oauth2-bearer {token} {url}");
        self.lab.run("curl", &flags).ok().json().as_array().unwrap().clone()
    }
}
