//! A scratch folder with its own home, cache and provider registry.

#[macro_use]
pub mod tools;
pub mod actions;
pub mod altering;
pub mod front;
pub mod gateway;
pub mod gitea;
pub mod images;
pub mod job;
pub mod library;
pub mod released;
mod run;
pub mod server;
pub mod site;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub use self::run::{Run, Running, unwrapped};
use crate::upstream::http::{self, Request, Response};
use crate::upstream::identity::{CERTIFICATES, PUBLISHER};
use crate::upstream::{Upstream, package};

pub const TFBAKE: &str = env!("CARGO_BIN_EXE_tfbake");
pub const WIDGET_ZIP: &str = "provider-mirror/registry.terraform.io/acme/widget/terraform-provider-widget_1.2.0_linux_amd64.zip";

/// Every program's proxy, so that one that turns to a public host gets no further.
static DEAD_END: LazyLock<String> = LazyLock::new(|| http::serve(None, |_| Response::new(403, "")));

pub struct Lab {
    pub upstream: Upstream,
    requests: Arc<Mutex<Vec<Request>>>,
    root: PathBuf,
    _scratch: TempDir,
}

pub fn requiring(providers: &[(&str, &str)]) -> String {
    let entry = |(source, version): &(&str, &str)| {
        let name = source.rsplit('/').next().unwrap();
        format!(
            "    {name} = {{\n      source  = \"{source}\"\n      version = \"{version}\"\n    }}\n"
        )
    };
    let entries: String = providers.iter().map(entry).collect();
    format!("terraform {{\n  required_providers {{\n{entries}  }}\n}}\n")
}

/// A `generate` block that writes this to `versions.tf`.
pub fn generating(contents: &str) -> String {
    format!(
        "generate \"versions\" {{\n  path = \"versions.tf\"\n  if_exists = \"overwrite\"\n  contents = <<EOF\n{contents}\nEOF\n}}\n"
    )
}

#[track_caller]
pub fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Bytes that do not compress.
pub fn noise(size: usize) -> Vec<u8> {
    use rand::{RngCore, SeedableRng};
    let mut bytes = vec![0; size];
    rand::rngs::StdRng::seed_from_u64(size as u64).fill_bytes(&mut bytes);
    bytes
}

impl Lab {
    /// Works in `work/`, beside which lie `home/`, `cache/` and the servers' files.
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let upstream = Upstream::start(&top.join("upstream"));
        for (address, versions) in [
            ("acme/widget", &["1.0.0", "1.2.0", "2.0.0"][..]),
            ("hashicorp/tls", &["4.0.6", "4.1.0"]),
            ("hashicorp/random", &["3.5.1", "3.7.2"]),
        ] {
            versions.iter().for_each(|version| upstream.publish_stand_in(address, version));
        }
        let lab =
            Self { upstream, requests: Arc::default(), root: top.join("work"), _scratch: scratch };
        lab.interfere(|_, reply| reply);
        fs::create_dir_all(&lab.root).unwrap();
        lab.write("../home/.gitconfig", "[user]\nname = Tests\nemail = tests@registry.example\n");
        lab.write("../ca.pem", &CERTIFICATES.ca_pem);
        lab.write("../tls.pem", &CERTIFICATES.server_pem);
        lab.write("../tls.key", &CERTIFICATES.server_key_pem);
        lab.cli_config("");
        lab
    }

    /// With one unit, in `unit/`.
    pub fn requiring(providers: &[(&str, &str)]) -> Self {
        let lab = Self::new();
        lab.require(providers);
        lab
    }

    pub fn with_widget() -> Self {
        Self::requiring(&[("acme/widget", "~> 1.0")])
    }

    pub fn require(&self, providers: &[(&str, &str)]) {
        self.write("unit/main.tf", requiring(providers));
    }

    /// Adds to the `host` blocks that lead to the upstream.
    pub fn cli_config(&self, more: &str) {
        self.write("../cli.tfrc", self.upstream.cli_config() + more);
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}/{path}", self.upstream.host)
    }

    pub fn publish_zip(&self, address: &str, version: &str, zip: Vec<u8>) {
        self.upstream.publish(address, version, &[("linux_amd64", zip)], &PUBLISHER);
    }

    pub fn publish_binary(&self, address: &str, version: &str, binary: &[u8]) {
        self.publish_zip(address, version, package::holding(address, version, binary));
    }

    /// Makes hashicorp/random 3.7.2 a provider that really runs.
    pub fn publish_real_random(&self) {
        static ZIP: LazyLock<Vec<u8>> = LazyLock::new(|| {
            package::holding("hashicorp/random", "3.7.2", &tools::read(tools::RANDOM_PROVIDER))
        });
        self.publish_zip("hashicorp/random", "3.7.2", ZIP.clone());
    }

    pub fn interfere(&self, how: impl Fn(&Request, Response) -> Response + Send + Sync + 'static) {
        let requests = self.requests.clone();
        self.upstream.interfere(move |request, reply| {
            requests.lock().unwrap().push(request.clone());
            how(request, reply)
        });
    }

    /// What the upstream was asked since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn take_paths(&self, ending: &str) -> Vec<String> {
        let paths = self.take_requests().into_iter().map(|request| request.path);
        paths.filter(|path| path.ends_with(ending)).collect()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Adds to the end of a file, which need not exist.
    pub fn append(&self, name: &str, text: &str) {
        let before = if self.exists(name) { self.read(name) } else { String::new() };
        self.write(name, before + text);
    }

    pub fn write_script(&self, name: &str, body: &str) {
        // Through a shell, as a file that this process has open for writing cannot be run.
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.sh("printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\"").arg(name).arg(body).ok();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    #[track_caller]
    pub fn replace(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{old:?} is not in {name}");
        self.write(name, text.replace(old, new));
    }

    pub fn remove(&self, names: &str) {
        self.run("rm", &format!("-rf {names}")).ok();
    }

    /// Copies a file or folder of the project.
    pub fn copy_in(&self, from: impl AsRef<Path>, to: &str) {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        self.run("cp", "-RP").arg(tools::project().join(from)).arg(to).ok();
        self.run("chmod", "-R u+w").arg(to).ok();
    }

    /// Every file below the folder, in order.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path(folder)).sort_by_file_name().into_iter();
        let files = entries.flatten().filter(|entry| entry.file_type().is_file());
        files
            .map(|file| file.path().strip_prefix(&self.root).unwrap().display().to_string())
            .collect()
    }

    /// Such as `widget_1.2.0_linux_amd64`, for each zip in the folder.
    pub fn zips(&self, folder: &str) -> Vec<String> {
        let short = |path: &String| {
            Some(path.rsplit_once("terraform-provider-")?.1.strip_suffix(".zip")?.to_owned())
        };
        self.files(folder).iter().filter_map(short).collect()
    }

    pub fn mirrored(&self) -> Vec<String> {
        self.zips("provider-mirror")
    }

    #[track_caller]
    pub fn assert_stored_nowhere(&self, secret: &str, folders: &[&str]) {
        for file in folders.iter().flat_map(|folder| self.files(folder)) {
            assert!(
                !String::from_utf8_lossy(&self.bytes(&file)).contains(secret),
                "it is in {file}"
            );
        }
    }

    /// Of the caller's environment, only PATH and DOCKER_HOST get through.
    pub fn run(&self, program: &str, args: &str) -> Run {
        let top = self.root.parent().unwrap();
        let mut command = Command::new(program);
        command
            .args(args.split_whitespace())
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .env_clear()
            .envs(std::env::var_os("DOCKER_HOST").map(|host| ("DOCKER_HOST", host)))
            .env(
                "PATH",
                format!(
                    "{0}/bin:{1}:{2}",
                    top.display(),
                    Path::new(TFBAKE).parent().unwrap().display(),
                    tools::search_path()
                ),
            )
            .env("HOME", top.join("home"))
            .env("TFBAKE_CACHE_DIR", top.join("cache"))
            .env("TF_CLI_CONFIG_FILE", top.join("cli.tfrc"))
            .env("SSL_CERT_FILE", top.join("ca.pem"))
            .env("CHECKPOINT_DISABLE", "1")
            .env("NO_PROXY", "localhost,127.0.0.1")
            .envs(
                ["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, format!("http://{}", *DEAD_END))),
            );
        Run { command, root: self.root.clone() }
    }

    pub fn tfbake(&self, args: &str) -> Run {
        self.run(TFBAKE, args)
    }

    /// From the report of a scan that finds just one.
    #[track_caller]
    pub fn only_unit(&self) -> serde_json::Value {
        self.tfbake("scan --json").ok().only_unit()
    }

    pub fn sh(&self, script: &str) -> Run {
        self.run("bash", "-euo pipefail -c").arg(script)
    }

    /// A real engine under the CLI config that tfbake wrote, which knows no registry.
    pub fn offline(&self, engine: &str, args: &str) -> Run {
        self.run(engine, args).arg("-no-color").env("TF_CLI_CONFIG_FILE", self.path(".terraformrc"))
    }
}
