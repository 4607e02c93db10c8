//! The releases of terraform, tofu and terragrunt, under their publishers' own file names.

use std::fs;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::identity::Publisher;
use super::{PLATFORMS, Upstream, package};

pub const LICENCE: &[u8] = b"The terms of use.\n";

/// It says its version as the real program does, and does nothing else.
pub fn stand_in(name: &str, version: &str) -> Vec<u8> {
    let words = match name {
        "terraform" => "Terraform",
        "tofu" => "OpenTofu",
        _ => "terragrunt version",
    };
    format!("#!/bin/sh\necho '{words} v{version}'\n").into_bytes()
}

pub fn tar_gz(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// Returns the file's name and its bytes.
fn download(name: &str, version: &str, platform: &str, program: &[u8]) -> (String, Vec<u8>) {
    match name {
        "terraform" => (
            format!("terraform_{version}_{platform}.zip"),
            package::zip(&[("LICENSE.txt", 0o644, LICENCE), (name, 0o755, program)]),
        ),
        "tofu" => (
            format!("tofu_{version}_{platform}.tar.gz"),
            tar_gz(&[("LICENSE", LICENCE), ("README.md", b"Not kept.\n"), (name, program)]),
        ),
        _ => (format!("terragrunt_{platform}"), program.to_vec()),
    }
}

impl Upstream {
    /// It is served below `/files/NAME/`, for every platform. Only terraform's versions are listed.
    pub fn publish_tool(&self, name: &str, version: &str, program: &[u8], by: &Publisher) {
        self.publish_tool_for(&PLATFORMS, name, version, program, by);
    }

    pub fn publish_tool_for(
        &self,
        platforms: &[&str],
        name: &str,
        version: &str,
        program: &[u8],
        by: &Publisher,
    ) {
        let top = self.shared.folder.join(name);
        let (folder, sums, ending) = match name {
            "terraform" => (version.to_owned(), format!("{name}_{version}_SHA256SUMS"), "sig"),
            "tofu" => (format!("v{version}"), format!("{name}_{version}_SHA256SUMS"), "gpgsig"),
            _ => (format!("v{version}"), "SHA256SUMS".to_owned(), "gpgsig"),
        };
        let folder = top.join(folder);
        fs::create_dir_all(&folder).unwrap();
        let mut list = String::new();
        for platform in platforms {
            let (file, bytes) = download(name, version, platform, program);
            list += &format!("{}  {file}\n", package::sha256(&bytes));
            fs::write(folder.join(file), bytes).unwrap();
        }
        fs::write(folder.join(format!("{sums}.{ending}")), (by.sign)(list.as_bytes())).unwrap();
        fs::write(folder.join(sums), list).unwrap();
        if name == "terraform" {
            let index = top.join("index.json");
            let mut listed: Value =
                fs::read(&index).map_or(json!({}), |bytes| serde_json::from_slice(&bytes).unwrap());
            listed["versions"][version] = json!({"version": version});
            fs::write(index, listed.to_string()).unwrap();
        }
    }
}
