//! A host that has the same package at every address, by every protocol.

use std::io::Write;

use serde_json::json;

use crate::support::requiring;
use crate::upstream::http::{Request, Response};
use crate::upstream::package;

/// A folder is known by its number, which is in its provider's constraint.
const FOLDERS: [&str; 5] = ["", "modules/a/", "modules/b c/", "modules/d%20e/", "net-1/x/"];
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

pub fn files() -> Vec<(String, String)> {
    let mut files = Vec::new();
    for (number, folder) in FOLDERS.iter().enumerate() {
        let text = requiring(&[("acme/widget", &format!(">= 0.0.{number}"))]);
        files.push((format!("{folder}main.tf"), text));
        files.push((format!("{folder}terragrunt.hcl"), String::new()));
    }
    files
}

/// Returns the folder whose `main.tf` or constraint is in the text.
pub fn folder_in(text: &str) -> Option<&'static str> {
    let (_, rest) = text.split_once(">= 0.0.")?;
    Some(FOLDERS[rest[..1].parse::<usize>().unwrap()])
}

pub fn manifest() -> String {
    let layer = |kind: &str, bytes: &[u8]| json!({"mediaType": kind, "digest": digest_of(bytes), "size": bytes.len()});
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "artifactType": "application/vnd.opentofu.modulepkg",
        "config": layer("application/vnd.oci.empty.v1+json", b"{}"),
        "layers": [layer("archive/zip", &zip())],
    });
    format!("{manifest:#}")
}

pub fn digest_of(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", package::sha256(bytes))
}

pub fn answer(request: &Request) -> Response {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let pointing = |source| Response::new(204, "").with("X-Terraform-Get", source);
    match Vec::from_iter(path.split('/').skip(1))[..] {
        [".well-known", _] => {
            Response::json(&json!({"modules.v1": "/m/"})).with("Content-Type", "application/json")
        }
        ["m", _, _, _, "versions"] => {
            let versions = ["1.0.0", "v1.1.0", "2.0.0-rc1"].map(|it| json!({"version": it}));
            Response::json(&json!({"modules": [{"versions": versions}]}))
        }
        ["m", _, _, _, version, "download"] if version.matches('.').count() == 2 => {
            pointing("/net.zip")
        }
        ["m", ..] => Response::new(404, ""),
        ["v2", ""] => Response::new(200, "{}"),
        ["v2", .., "tags", "list"] => Response::json(&json!({"tags": ["1.0", "1.10", "1.9"]})),
        ["v2", .., "blobs", _] => Response::new(200, zip()),
        ["v2", .., "manifests", _] => Response::new(200, manifest())
            .with("Content-Type", MANIFEST_TYPE)
            .with("Docker-Content-Digest", &digest_of(manifest())),
        _ if query.contains("terraform-get=1") && path.contains("page") => {
            pointing("https://files.example/net.zip")
        }
        _ => Response::new(200, file_named(path)),
    }
}

/// The format goes by a word in the path, since `?archive=` never reaches the server.
fn file_named(path: &str) -> Vec<u8> {
    let has = |word| path.contains(word);
    if has("zip") {
        zip()
    } else if has("gz") {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(&tar()).and_then(|()| gzip.finish()).unwrap()
    } else if has("bz2") {
        let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
        bzip2.write_all(&tar()).and_then(|()| bzip2.finish()).unwrap()
    } else if has("xz") {
        let options = lzma_rust2::XzOptions::with_preset(0);
        let mut xz = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
        xz.write_all(&tar()).and_then(|()| xz.finish()).unwrap()
    } else if has("zst") {
        ruzstd::encoding::compress_to_vec(&tar()[..], ruzstd::encoding::CompressionLevel::Fastest)
    } else if has("tar") {
        tar()
    } else {
        files().remove(0).1.into_bytes()
    }
}

fn zip() -> Vec<u8> {
    let files = files();
    package::zip(&Vec::from_iter(files.iter().map(|(name, it)| (&**name, 0o644, it.as_bytes()))))
}

fn tar() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, text) in files() {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}
