//! Runs the tests' provider registry for `scripts/demo.sh` and `scripts/bench.sh`.

#[path = "mod.rs"]
mod upstream;

use std::collections::HashMap;
use std::io::Cursor;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use clap::Parser;
use upstream::http::Response;
use upstream::identity::{CERTIFICATES, PUBLISHER};
use upstream::{Upstream, package, releases};
use zip::{ZipArchive, ZipWriter};

/// Serves signed providers on loopback until it is ended
#[derive(Parser)]
struct Flags {
    /// Gets the packages, ca.pem, tls.pem, tls.key, publisher.asc, host and, once all is ready, cli.tfrc.
    /// While it holds a file named slow, each reply takes 60 ms and each connection 20 MB/s
    folder: PathBuf,
    /// Without a binary, the package is a stand-in. An address of three names is a small module,
    /// and one of one name a stand-in tool
    #[arg(value_name = "NAMESPACE/TYPE@VERSION[=BINARY]")]
    releases: Vec<String>,
}

fn main() -> Result<()> {
    let Flags { folder, releases } = Flags::parse();
    let upstream = Upstream::start(&folder.join("packages"));
    let mut compressed = HashMap::new();
    for release in &releases {
        let (name, binary) = release.split_once('=').unwrap_or((release, ""));
        let (address, version) = name.split_once('@').context("a release needs @VERSION")?;
        if address.split('/').count() == 3 {
            upstream.publish_module(address, version, &format!("# {name}\n"));
            continue;
        }
        if !address.contains('/') {
            upstream.publish_tool(
                address,
                version,
                &releases::stand_in(address, version),
                &PUBLISHER,
            );
            continue;
        }
        if binary.is_empty() {
            upstream.publish_stand_in(address, version);
            continue;
        }
        if !compressed.contains_key(binary) {
            compressed.insert(binary, package::holding(address, version, &fs::read(binary)?));
        }
        let zip = relabelled(&compressed[binary], address, version);
        upstream.publish(address, version, &[("linux_amd64", zip)], &PUBLISHER);
    }
    drop(compressed);

    let slow = folder.join("slow");
    upstream.interfere(move |_, reply| {
        if !slow.exists() {
            return reply;
        }
        thread::sleep(Duration::from_millis(60));
        Response { rate: Some(20e6), ..reply }
    });
    fs::write(folder.join("ca.pem"), &CERTIFICATES.ca_pem)?;
    fs::write(folder.join("tls.pem"), &CERTIFICATES.server_pem)?;
    fs::write(folder.join("tls.key"), &CERTIFICATES.server_key_pem)?;
    fs::write(folder.join("publisher.asc"), &PUBLISHER.keys[0])?;
    fs::write(folder.join("host"), &upstream.host)?;
    fs::write(folder.join("cli.tfrc.new"), upstream.cli_config())?;
    fs::rename(folder.join("cli.tfrc.new"), folder.join("cli.tfrc"))?;
    loop {
        thread::park();
    }
}

/// The same files as another provider's package, without compressing them again.
fn relabelled(package: &[u8], address: &str, version: &str) -> Vec<u8> {
    let mut from = ZipArchive::new(Cursor::new(package)).unwrap();
    let mut to = ZipWriter::new(Cursor::new(Vec::new()));
    to.raw_copy_file_rename(from.by_index_raw(0).unwrap(), package::binary_name(address, version))
        .unwrap();
    to.raw_copy_file(from.by_index_raw(1).unwrap()).unwrap();
    to.finish().unwrap().into_inner()
}
