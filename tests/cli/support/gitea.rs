//! A real Gitea on loopback, with one user, at which everything needs a login.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tempfile::TempDir;

use super::images::{free_port, wait_for_port};
use super::server::encoded;
use super::{Lab, Run, Running, tools};
use crate::upstream::identity::CERTIFICATES;

pub const USER: &str = "team";
pub const PASSWORD: &str = "s3cret 'pa:ss@word'/?";
/// Gitea does not run as root.
const NOBODY: u32 = 65534;

pub struct Gitea {
    pub host: String,
    pub token: String,
    _process: Running,
    _folder: TempDir,
}

fn settings(port: u16) -> String {
    format!(
        "[server]
        PROTOCOL = https
        CERT_FILE = tls.pem
        KEY_FILE = tls.key
        HTTP_ADDR = 127.0.0.1
        HTTP_PORT = {port}
        ROOT_URL = https://localhost:{port}/
        DISABLE_SSH = true
        OFFLINE_MODE = true
        [database]
        DB_TYPE = sqlite3
        [security]
        INSTALL_LOCK = true
        [service]
        REQUIRE_SIGNIN_VIEW = true
        [repository]
        ENABLE_PUSH_CREATE_USER = true
        ; So that a push is done when git says that it is.
        [queue.push_update]
        TYPE = immediate
        [cron.update_checker]
        ENABLED = false"
    )
}

impl Gitea {
    /// A repository's URL, with this password or token in it.
    pub fn repository_url(&self, secret: &str, name: &str) -> String {
        let secret = utf8_percent_encode(secret, NON_ALPHANUMERIC);
        format!("https://{USER}:{secret}@{}/{USER}/{name}.git", self.host)
    }

    pub fn log_in_to_registry(&self, lab: &Lab, secret: &str) {
        let login = encoded(&format!("{USER}:{secret}"));
        let stored = json!({"auths": {&self.host: {"auth": login}}});
        lab.write("../home/.docker/config.json", stored.to_string());
    }

    pub fn start(lab: &Lab) -> Self {
        let folder = TempDir::new().unwrap();
        let top = folder.path();
        let port = free_port();
        // A copy, as the tools may lie where its user cannot look.
        let program = top.join("gitea");
        lab.run("cp", "").arg(tools::find("gitea").unwrap()).arg(&program).ok();
        let is_root = top.metadata().unwrap().uid() == 0;
        let custom = top.join("custom");
        fs::create_dir_all(custom.join("conf")).unwrap();
        fs::write(custom.join("conf/app.ini"), settings(port)).unwrap();
        fs::write(custom.join("tls.pem"), &CERTIFICATES.server_pem).unwrap();
        fs::write(custom.join("tls.key"), &CERTIFICATES.server_key_pem).unwrap();
        if is_root {
            for entry in walkdir::WalkDir::new(top) {
                chown(entry.unwrap().path(), Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        let gitea = |args: &str| -> Run {
            let run = lab.run(program.to_str().unwrap(), args).within(top.to_str().unwrap());
            let run = run.env("HOME", top).env("GITEA_WORK_DIR", top).env("USER", "gitea");
            if is_root { run.under_user(NOBODY) } else { run }
        };

        gitea("migrate").ok();
        let user = format!("--username {USER} --email {USER}@registry.example");
        gitea(&format!("admin user create {user} --must-change-password=false --password"))
            .arg(PASSWORD)
            .ok();
        let scopes = "--scopes write:package,write:repository";
        let made =
            gitea(&format!("admin user generate-access-token --raw --username {USER} {scopes}"));
        let token = made.ok().stdout.lines().last().unwrap().to_owned();
        let process = gitea("web").start();
        wait_for_port(port);
        Self { host: format!("localhost:{port}"), token, _process: process, _folder: folder }
    }
}

/// Lets the run's git trust the server.
pub fn trusting(lab: &Lab, run: Run) -> Run {
    run.env("GIT_SSL_CAINFO", lab.path("../ca.pem")).env("GIT_TERMINAL_PROMPT", "0")
}

/// Commits the folder, and pushes it to a private repository, which that creates.
pub fn publish(lab: &Lab, folder: &str, url: &str) {
    let script = "git init -qb main; git add .; git commit -qm one; git tag v1
        git remote add origin \"$0\"; git push -q origin main v1";
    trusting(lab, lab.sh(script)).arg(url).within(folder).ok();
}
