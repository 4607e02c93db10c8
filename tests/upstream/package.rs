//! Provider packages, and their hashes as computed apart from tfbake's own code.

use std::io::{Cursor, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// Each file is a name, a mode and its content.
pub fn zip(files: &[(&str, u32, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, mode, content) in files {
        archive.start_file(name, SimpleFileOptions::default().unix_permissions(*mode)).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn binary_name(address: &str, version: &str) -> String {
    format!("terraform-provider-{}_v{version}", address.rsplit('/').next().unwrap())
}

pub fn holding(address: &str, version: &str, binary: &[u8]) -> Vec<u8> {
    zip(&[(&binary_name(address, version), 0o755, binary), ("LICENSE", 0o644, b"For tests.\n")])
}

/// `init` installs it, but it is no working provider.
pub fn stand_in(address: &str, version: &str, platform: &str) -> Vec<u8> {
    let script = format!("#!/bin/sh\necho 'A stand-in for {address} {version} on {platform}'\n");
    holding(address, version, script.as_bytes())
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn h1(package: &[u8]) -> String {
    let mut archive = ZipArchive::new(Cursor::new(package)).unwrap();
    let mut files: Vec<(String, String)> = (0..archive.len())
        .map(|index| {
            let mut file = archive.by_index(index).unwrap();
            let mut content = Vec::new();
            file.read_to_end(&mut content).unwrap();
            (file.name().unwrap().to_string(), sha256(content))
        })
        .collect();
    files.sort();
    let lines: String = files.iter().map(|(name, hash)| format!("{hash}  {name}\n")).collect();
    format!("h1:{}", BASE64_STANDARD.encode(Sha256::digest(lines)))
}
