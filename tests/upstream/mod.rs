//! A signed provider registry on loopback, for the tests, the demo and the benchmark. It is also
//! a module registry and a mirror of the tools, speaks the network mirror protocol under `/mirror/`, and serves its folder
//! under `/files/`.

pub mod http;
pub mod identity;
pub mod package;
pub mod releases;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::{Value, json};

use self::http::{Request, Response};
use self::identity::{CERTIFICATES, Publisher};

pub const PLATFORMS: [&str; 3] = ["darwin_arm64", "linux_amd64", "linux_arm64"];

/// Gets each request with its proper reply, and returns the reply to send.
type Interference = dyn Fn(&Request, Response) -> Response + Send + Sync;

pub struct Upstream {
    pub host: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    folder: PathBuf,
    url: OnceLock<String>,
    /// By `NAMESPACE/TYPE`, then by version. Every registry host has the same ones.
    releases: Mutex<BTreeMap<String, BTreeMap<String, Release>>>,
    /// Where each module is, by `NAMESPACE/NAME/SYSTEM` and then by version.
    modules: Mutex<BTreeMap<String, BTreeMap<String, String>>>,
    interference: Mutex<Option<Arc<Interference>>>,
}

#[derive(Clone)]
struct Release {
    keys: Vec<String>,
    /// File name and SHA-256, by platform.
    zips: BTreeMap<String, (String, String)>,
}

impl Upstream {
    pub fn start(folder: &Path) -> Self {
        let shared = Arc::new(Shared { folder: folder.to_owned(), ..Shared::default() });
        let server = shared.clone();
        let host = http::serve(Some(CERTIFICATES.server.clone()), move |request| {
            let reply = server.answer(request).unwrap_or_else(|| Response::new(404, ""));
            let interference = server.interference.lock().unwrap().clone();
            match interference {
                Some(interfere) => interfere(request, reply),
                None => reply,
            }
        });
        shared.url.get_or_init(|| format!("https://{host}"));
        Self { host, shared }
    }

    pub fn interfere(&self, how: impl Fn(&Request, Response) -> Response + Send + Sync + 'static) {
        *self.shared.interference.lock().unwrap() = Some(Arc::new(how));
    }

    /// `zips` has a package for each platform.
    pub fn publish(&self, address: &str, version: &str, zips: &[(&str, Vec<u8>)], by: &Publisher) {
        let folder = self.shared.folder.join(address).join(version);
        fs::create_dir_all(&folder).unwrap();
        let mut release = Release { keys: by.keys.clone(), zips: BTreeMap::new() };
        let mut list = String::new();
        for (platform, zip) in zips {
            let name = address.rsplit('/').next().unwrap();
            let file = format!("terraform-provider-{name}_{version}_{platform}.zip");
            let hash = package::sha256(zip);
            fs::write(folder.join(&file), zip).unwrap();
            list += &format!("{hash}  {file}\n");
            release.zips.insert((*platform).to_owned(), (file, hash));
        }
        fs::write(folder.join("SHA256SUMS.sig"), (by.sign)(list.as_bytes())).unwrap();
        fs::write(folder.join("SHA256SUMS"), list).unwrap();
        let mut releases = self.shared.releases.lock().unwrap();
        releases.entry(address.to_owned()).or_default().insert(version.to_owned(), release);
    }

    pub fn publish_stand_in(&self, address: &str, version: &str) {
        let zips =
            PLATFORMS.map(|platform| (platform, package::stand_in(address, version, platform)));
        self.publish(address, version, &zips, &identity::PUBLISHER);
    }

    /// The registry points at `source`, which may be of any kind.
    pub fn publish_module_at(&self, address: &str, version: &str, source: &str) {
        let mut modules = self.shared.modules.lock().unwrap();
        modules
            .entry(address.to_owned())
            .or_default()
            .insert(version.to_owned(), source.to_owned());
    }

    /// As a zip with one file.
    pub fn publish_module(&self, address: &str, version: &str, main_tf: &str) {
        let name = format!("{}-{version}.zip", address.replace('/', "-"));
        fs::create_dir_all(&self.shared.folder).unwrap();
        let zip = package::zip(&[("main.tf", 0o644, main_tf.as_bytes())]);
        fs::write(self.shared.folder.join(&name), zip).unwrap();
        self.publish_module_at(address, version, &format!("/files/{name}"));
    }

    /// A CLI config that leads both public registries here.
    pub fn cli_config(&self) -> String {
        let block = |host| {
            format!(
                "host \"{host}\" {{\n  services = {{\n    \"providers.v1\" = \"https://{0}/v1/providers/\"\n    \
                 \"modules.v1\" = \"https://{0}/v1/modules/\"\n  }}\n}}\n",
                self.host
            )
        };
        ["registry.terraform.io", "registry.opentofu.org"].map(block).concat()
    }
}

impl Shared {
    fn answer(&self, request: &Request) -> Option<Response> {
        let path = request.path.split('?').next()?;
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let versions = |namespace, name| {
            self.releases.lock().unwrap().get(&format!("{namespace}/{name}")).cloned()
        };
        let document = match segments[..] {
            ["files", ..] if !segments.contains(&"..") => {
                return Response::file(&self.folder.join(segments[1..].join("/")), request).ok();
            }
            [".well-known", "terraform.json"] => json!({"providers.v1": "/v1/providers/"}),
            ["v1", "providers", namespace, name, "versions"] => {
                listing(&versions(namespace, name)?)
            }
            ["v1", "providers", namespace, name, version, "download", os, arch] => {
                let release = versions(namespace, name)?.remove(version)?;
                let (file, hash) = release.zips.get(&format!("{os}_{arch}"))?;
                let files = format!("{}/files/{namespace}/{name}/{version}", self.url.get()?);
                let keys =
                    Vec::from_iter(release.keys.iter().map(|key| json!({"ascii_armor": key})));
                json!({
                    "protocols": ["5.0"], "os": os, "arch": arch, "filename": file, "shasum": hash,
                    "download_url": format!("{files}/{file}"),
                    "shasums_url": format!("{files}/SHA256SUMS"),
                    "shasums_signature_url": format!("{files}/SHA256SUMS.sig"),
                    "signing_keys": {"gpg_public_keys": (!keys.is_empty()).then_some(keys)},
                })
            }
            ["v1", "modules", namespace, name, system, ref wanted @ ..] => {
                let modules = self.modules.lock().unwrap();
                let versions =
                    modules.get(&format!("{namespace}/{name}/{system}").to_lowercase())?;
                if let [version, "download"] = wanted {
                    return Some(
                        Response::new(204, "").with("X-Terraform-Get", versions.get(*version)?),
                    );
                }
                let versions = versions.keys().map(|version| json!({"version": version}));
                json!({"modules": [{"versions": Value::from_iter(versions)}]})
            }
            ["mirror", _, namespace, name, "index.json"] => {
                let versions = versions(namespace, name)?.into_keys();
                json!({"versions": Value::from_iter(versions.map(|version| (version, json!({}))))})
            }
            ["mirror", _, namespace, name, document] => {
                let version = document.strip_suffix(".json")?;
                let archive = |(platform, (file, _))| {
                    let path = format!("{namespace}/{name}/{version}/{file}");
                    let h1 = package::h1(&fs::read(self.folder.join(&path)).unwrap());
                    (platform, json!({"url": format!("/files/{path}"), "hashes": [h1]}))
                };
                let zips = versions(namespace, name)?.remove(version)?.zips;
                json!({"archives": Value::from_iter(zips.into_iter().map(archive))})
            }
            _ => return None,
        };
        Some(Response::json(&document))
    }
}

fn listing(releases: &BTreeMap<String, Release>) -> Value {
    let entry = |(version, release): (&String, &Release)| {
        let platforms = release.zips.keys().filter_map(|platform| platform.split_once('_'));
        let platforms =
            Value::from_iter(platforms.map(|(os, arch)| json!({"os": os, "arch": arch})));
        json!({"version": version, "protocols": ["5.0"], "platforms": platforms})
    };
    json!({"versions": Value::from_iter(releases.iter().map(entry))})
}
