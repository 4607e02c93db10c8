//! Packages and replies that are properly signed, and still must not be taken.

use std::io::{self, Cursor, Read};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::Lab;
use crate::upstream::http::Response;
use crate::upstream::package;

const BINARY: (&str, u32, &[u8]) = ("terraform-provider-widget_v1.2.0", 0o755, b"#!/bin/sh\n");

#[track_caller]
fn assert_refused(zip: Vec<u8>, words: &str) {
    let lab = Lab::with_widget();
    lab.publish_zip("acme/widget", "1.2.0", zip);
    for layout in ["packed", "unpacked"] {
        lab.tfbake("mirror --layout").arg(layout).exits(2).says("acme/widget").says(words);
        assert!(!lab.exists("provider-mirror/registry.terraform.io"));
    }
}

fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    while let Some(at) = bytes.windows(old.len()).position(|window| window == old) {
        bytes[at..at + old.len()].copy_from_slice(new);
    }
    bytes
}

#[test]
fn a_path_that_leaves_its_folder_is_refused() {
    for name in ["../outside", "/etc/outside", "a/../../outside", "..\\outside"] {
        assert_refused(package::zip(&[BINARY, (name, 0o644, b"x")]), "points outside its folder");
    }
}

#[test]
fn a_link_is_refused() {
    let mut zip = ZipWriter::new_append(Cursor::new(package::zip(&[BINARY]))).unwrap();
    zip.add_symlink("link", "../outside", SimpleFileOptions::default()).unwrap();
    assert_refused(zip.finish().unwrap().into_inner(), "is a link");
}

#[test]
fn a_repeated_name_is_refused() {
    let zip = package::zip(&[BINARY, ("first", 0o644, b"1"), ("other", 0o644, b"2")]);
    assert_refused(replaced(&zip, b"other", b"first"), "repeats");
}

#[test]
fn a_zip_that_inflates_too_far_is_refused() {
    let size = 0x0012_3456_u32;
    let zeros = vec![0; 0x0012_3456];
    let zip = package::zip(&[BINARY, ("a", 0o644, &zeros), ("b", 0o644, &zeros)]);
    assert_refused(replaced(&zip, &size.to_le_bytes(), &0xf000_0000_u32.to_le_bytes()), "limit");
    assert_refused(replaced(&zip, &size.to_le_bytes(), &10_u32.to_le_bytes()), "cannot unpack");
}

#[test]
fn a_file_with_the_wrong_crc_is_refused() {
    let mut crc = flate2::Crc::new();
    crc.update(BINARY.2);
    assert_refused(replaced(&package::zip(&[BINARY]), &crc.sum().to_le_bytes(), b"four"), "CRC");
}

#[test]
fn what_holds_no_provider_is_refused() {
    assert_refused(
        package::zip(&[("README", 0o644, b"x"), ("LICENSE", 0o644, b"y")]),
        "which file of the zip",
    );
    assert_refused(b"<html>Please log in</html>".to_vec(), "zip");
}

#[test]
fn endless_metadata_is_refused() {
    let lab = Lab::with_widget();
    lab.interfere(|_, reply| Response {
        length: 1 << 40,
        body: Box::new(io::repeat(b' ')),
        ..reply
    });
    lab.tfbake("mirror").exits(2).says("limit");
}

#[test]
fn a_servers_names_cannot_lead_out_of_the_mirror() {
    for (old, new, status) in
        [("\"filename\":\"", "\"filename\":\"../../", 2), ("\"1.2.0\"", "\"1.2.0-/../../x\"", 0)]
    {
        let lab = Lab::with_widget();
        lab.interfere(move |request, mut reply| {
            if !request.path.starts_with("/v1/") {
                return reply;
            }
            let mut text = String::new();
            reply.body.read_to_string(&mut text).unwrap();
            Response::new(200, text.replace(old, new))
        });
        lab.tfbake("mirror").exits(status);
        assert!(lab.zips(".").iter().all(|zip| zip == "widget_1.0.0_linux_amd64"));
    }
}
