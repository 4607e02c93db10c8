//! A real image registry, base images for it, and a look inside what was built.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::altering::blob_name;
use super::{Lab, Running, tools, wait_until};
use crate::upstream::package::sha256;

pub const REGISTRY: &str = "docker-registry";

pub struct Registry {
    pub host: String,
    _process: Running,
}

/// A layer's gzip, and the hash of the tar inside.
pub struct BaseLayer(Vec<u8>, String);

/// The entries of a tar, each with its mode and content.
pub type Entries = BTreeMap<String, (u32, Vec<u8>)>;

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn wait_for_port(port: u16) {
    wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
}

/// Tests that count or remove the engine's images take turns.
pub fn docker_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl BaseLayer {
    pub fn of(files: &[(&str, Vec<u8>)], links: &[(String, &str)]) -> Self {
        Self::with_folders(&[("tmp/", 0, 0o1777)], files, links)
    }

    /// Each folder comes with its owner and mode.
    pub fn with_folders(
        folders: &[(&str, u64, u32)],
        files: &[(&str, Vec<u8>)],
        links: &[(String, &str)],
    ) -> Self {
        let header = |kind, owner, mode, size| {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(size);
            header.set_uid(owner);
            header.set_gid(owner);
            header
        };
        let mut tar = tar::Builder::new(Vec::new());
        for (path, owner, mode) in folders {
            let mut header = header(tar::EntryType::Directory, *owner, *mode, 0);
            tar.append_data(&mut header, path, &[][..]).unwrap();
        }
        for (path, content) in files {
            let mut header = header(tar::EntryType::Regular, 0, 0o755, content.len() as u64);
            tar.append_data(&mut header, path, &content[..]).unwrap();
        }
        for (path, target) in links {
            let mut header = header(tar::EntryType::Symlink, 0, 0o777, 0);
            tar.append_link(&mut header, path, target).unwrap();
        }
        Self::of_tar(&tar.into_inner().unwrap())
    }

    pub fn of_tar(tar: &[u8]) -> Self {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
        gzip.write_all(tar).unwrap();
        Self(gzip.finish().unwrap(), sha256(tar))
    }

    /// That of the blob.
    pub fn hash(&self) -> String {
        sha256(&self.0)
    }

    pub fn marked(mark: &str) -> Self {
        Self::of(&[("etc/base", mark.into())], &[])
    }

    /// A shell, terraform and terragrunt. They need nothing of a libc but its loader.
    pub fn with_engines() -> &'static Self {
        static LAYER: LazyLock<BaseLayer> =
            LazyLock::new(|| BaseLayer::with_programs(&["bin/terraform", "bin/terragrunt"]));
        &LAYER
    }

    /// As `with_engines`, with tofu beside terraform.
    fn with_both_engines() -> Self {
        Self::with_programs(&["bin/terraform", "bin/tofu", "bin/terragrunt"])
    }

    fn with_programs(paths: &[&'static str]) -> Self {
        Self::with_shell(paths.iter().map(|path| (*path, tools::read(&path["bin/".len()..]))))
    }

    /// A shell, these files, and the loader that the engines need.
    pub fn with_shell<'a>(more: impl IntoIterator<Item = (&'a str, Vec<u8>)>) -> Self {
        const LOADER: &str = "lib64/ld-linux-x86-64.so.2";
        let mut files = vec![
            ("etc/passwd", b"root:x:0:0::/root:/bin/sh\n".to_vec()),
            (LOADER, std::fs::read(format!("/{LOADER}")).unwrap()),
            ("bin/busybox", tools::read("busybox")),
        ];
        files.extend(more);
        let applets = ["sh", "cat", "mkdir", "rm", "ls", "cp", "tar", "printf"];
        Self::of(&files, &applets.map(|name| (format!("bin/{name}"), "busybox")))
    }

    /// A shell, terraform, terragrunt, and this machine's git with its libraries.
    pub fn with_engines_and_git() -> Self {
        let libraries = tools::libraries_of(tools::find("git").unwrap());
        let mut files = Vec::new();
        for path in &libraries {
            files.push((path.trim_start_matches('/'), std::fs::read(path).unwrap()));
        }
        for program in ["bin/busybox", "bin/terraform", "bin/terragrunt", "bin/git"] {
            files.push((program, tools::read(&program["bin/".len()..])));
        }
        // `git submodule` is a script, and so stands for one that finds nothing to do.
        files.push(("bin/git-submodule", b"#!/bin/sh\n".to_vec()));
        Self::of(
            &files,
            &["sh", "cat", "mkdir", "rm", "cp", "ln", "tail"]
                .map(|name| (format!("bin/{name}"), "busybox")),
        )
    }
}

pub fn entries(tar: impl Read) -> Entries {
    let read = |entry: std::io::Result<tar::Entry<_>>| {
        let mut entry = entry.unwrap();
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        (entry.path().unwrap().display().to_string(), (entry.header().mode().unwrap(), content))
    };
    tar::Archive::new(tar).entries().unwrap().map(read).collect()
}

/// An image archive, read apart from tfbake's own code.
pub struct Archive(pub Entries);

impl Archive {
    fn blob(&self, descriptor: &Value) -> &[u8] {
        &self.0[&blob_name(descriptor)].1
    }

    fn document(&self, descriptor: &Value) -> Value {
        serde_json::from_slice(self.blob(descriptor)).unwrap()
    }

    pub fn index(&self) -> Value {
        serde_json::from_slice(&self.0["index.json"].1).unwrap()
    }

    pub fn manifest(&self) -> Value {
        self.document(&self.index()["manifests"][0])
    }

    pub fn config(&self) -> Value {
        self.document(&self.manifest()["config"])
    }

    pub fn layers(&self) -> Vec<&[u8]> {
        self.manifest()["layers"].as_array().unwrap().iter().map(|layer| self.blob(layer)).collect()
    }

    /// The owner and mode that the last layer with this folder gives it.
    pub fn access(&self, folder: &str) -> Option<(u64, u32)> {
        self.layers().into_iter().rev().find_map(|layer| {
            let mut tar = tar::Archive::new(MultiGzDecoder::new(layer));
            let mut entries = tar.entries().unwrap().map(Result::unwrap);
            let entry = entries.find(|entry| entry.path().unwrap() == Path::new(folder))?;
            Some((entry.header().uid().unwrap(), entry.header().mode().unwrap()))
        })
    }

    /// Of all layers, the later over the earlier.
    pub fn files(&self) -> Entries {
        self.layers().into_iter().flat_map(|layer| entries(MultiGzDecoder::new(layer))).collect()
    }
}

impl Lab {
    pub fn archive(&self, name: &str) -> Archive {
        Archive(entries(&self.bytes(name)[..]))
    }

    pub fn registry(&self) -> Registry {
        let tls = json!({"certificate": self.path("../tls.pem"), "key": self.path("../tls.key")});
        self.registry_with(json!({"tls": tls}))
    }

    pub fn registry_with(&self, mut http: Value) -> Registry {
        let port = free_port();
        http["addr"] = json!(format!("127.0.0.1:{port}"));
        let storage = self.path(&format!("../registry-{port}"));
        let config = json!({
            "version": "0.1", "http": http, "storage": {"filesystem": {"rootdirectory": storage}},
        });
        self.write(&format!("../registry-{port}.yml"), config.to_string());
        let process = self.run(REGISTRY, &format!("serve ../registry-{port}.yml")).start();
        wait_for_port(port);
        Registry { host: format!("localhost:{port}"), _process: process }
    }

    pub fn skopeo(&self, args: &str) -> super::Run {
        self.run("skopeo", &format!("--insecure-policy {args}"))
    }

    /// `None` where the registry has no such tag.
    pub fn digest_of(&self, reference: &str) -> Option<String> {
        let said = self.skopeo(&format!("inspect --raw docker://{reference}")).attempt();
        (said.status == Some(0)).then(|| format!("sha256:{}", sha256(&said.stdout)))
    }

    /// Pushes an OCI index with one entry for each architecture. `settings` is the config's `config`.
    pub fn push_base(&self, reference: &str, entries: &[(&str, &BaseLayer)], settings: &Value) {
        let store = |kind: &str, bytes: &[u8]| {
            let hash = sha256(bytes);
            self.write(&format!("../base/blobs/sha256/{hash}"), bytes);
            let kind = format!("application/vnd.oci.image.{kind}");
            json!({"mediaType": kind, "digest": format!("sha256:{hash}"), "size": bytes.len()})
        };
        let document = |kind: &str, mut value: Value| {
            value["schemaVersion"] = json!(2);
            value["mediaType"] = json!(format!("application/vnd.oci.image.{kind}"));
            store(kind, value.to_string().as_bytes())
        };
        let image = |(architecture, BaseLayer(gzip, diff_id)): &(&str, &BaseLayer)| {
            let config = json!({
                "os": "linux", "architecture": architecture, "config": settings,
                "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{diff_id}")]},
            });
            let config = store("config.v1+json", config.to_string().as_bytes());
            let layers = [store("layer.v1.tar+gzip", gzip)];
            let mut entry =
                document("manifest.v1+json", json!({"config": config, "layers": layers}));
            entry["platform"] = json!({"os": "linux", "architecture": architecture});
            entry
        };
        let manifests = Value::from_iter(entries.iter().map(image));
        let index = document("index.v1+json", json!({"manifests": manifests}));
        self.write(
            "../base/index.json",
            json!({"schemaVersion": 2, "manifests": [index]}).to_string(),
        );
        self.write("../base/oci-layout", r#"{"imageLayoutVersion": "1.0.0"}"#);
        self.skopeo(&format!("copy -q --all --preserve-digests --dest-tls-verify=false oci:../base docker://{reference}")).ok();
        self.remove("../base");
    }

    pub fn small_base(&self, registry: &Registry) -> String {
        let reference = format!("{}/tools/base:v1", registry.host);
        let arm = BaseLayer::marked("arm64");
        let amd = BaseLayer::marked("amd64");
        self.push_base(&reference, &[("arm64", &arm), ("amd64", &amd)], &json!({}));
        reference
    }

    pub fn base_with_both_engines(&self, registry: &Registry) -> String {
        let reference = format!("{}/both:v1", registry.host);
        let settings = json!({"Env": ["PATH=/bin"]});
        self.push_base(&reference, &[("amd64", &BaseLayer::with_both_engines())], &settings);
        reference
    }

    pub fn base_with_engines(&self, registry: &Registry) -> String {
        let reference = format!("{}/terraform/terragrunt:v9", registry.host);
        let settings = json!({"Env": ["PATH=/bin:/usr/local/bin"], "Cmd": ["/bin/sh"]});
        self.push_base(&reference, &[("amd64", BaseLayer::with_engines())], &settings);
        reference
    }
}

/// An image in the engine, which is removed when the test ends.
pub struct Loaded<'a>(pub &'a Lab, pub &'a str);

impl Drop for Loaded<'_> {
    fn drop(&mut self) {
        self.0.run("docker", "rmi --force").arg(self.1).attempt();
    }
}
