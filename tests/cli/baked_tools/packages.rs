//! Any other program, from a file or a URL.

use super::IMAGE;
use crate::support::Lab;
use crate::upstream::package::{sha256, zip};
use crate::upstream::releases::{LICENCE, tar_gz};

const PROGRAM: &[u8] = b"#!/bin/sh\necho helm here\n";

fn ask_for_package(lab: &Lab, package: &str, bytes: &[u8]) {
    let checksum = sha256(bytes);
    let tool = format!(
        "[[tool]]\nname = 'helm'\nversion = '3.16'\npackage = '{package}'\n\
         checksums = {{ linux_amd64 = 'sha256:{checksum}' }}\n"
    );
    lab.write("tfbake.toml", format!("{IMAGE}{tool}"));
}

/// Returns the header of an ELF file.
fn for_arm64() -> Vec<u8> {
    let mut header = [b"\x7fELF\x02\x01\x01", &[0; 57][..]].concat();
    header[18] = 183;
    header
}

#[test]
fn the_program_and_its_licence_are_taken_from_each_form_of_download() {
    let lab = Lab::with_widget();
    let in_folder = [
        ("linux/helm", PROGRAM),
        ("linux/LICENSE", LICENCE),
        ("bash/helm", b"complete"),
        ("other/LICENSE.md", b""),
    ];
    for (bytes, kept) in [
        (PROGRAM.to_vec(), &["helm"][..]),
        (tar_gz(&in_folder), &["LICENSE", "helm"]),
        (zip(&[("helm_linux_amd64", 0o644, PROGRAM), ("bash/helm", 0o644, b"")]), &["helm"]),
    ] {
        lab.write("../upstream/helm-v3.16.linux.amd64", &bytes);
        ask_for_package(&lab, &lab.url("files/helm-v{version}.{os}.{arch}"), &bytes);
        lab.tfbake("mirror").ok().prints("matched to a known hash");
        let names =
            lab.mirrored_tools().into_iter().map(|it| it.rsplit('/').next().unwrap().to_owned());
        assert_eq!(Vec::from_iter(names), kept);
        lab.tfbake("verify provider-mirror").ok().prints("tool helm");
    }
}

#[test]
fn a_file_of_the_repository_needs_no_network_and_must_have_its_checksum() {
    let lab = Lab::with_widget();
    lab.tfbake("mirror").ok();
    lab.write("vendor/helm", PROGRAM);
    ask_for_package(&lab, "vendor/helm", b"other");
    lab.tfbake("mirror --offline").exits(1).says("has the wrong checksum");
    ask_for_package(&lab, "vendor/helm", PROGRAM);
    lab.tfbake("mirror --offline").ok();
    let said = lab.tfbake("mirror --platform linux_arm64").exits(2);
    said.says("checksums = { \"3.16_linux_arm64\" = \"sha256:…\" }");

    for (bytes, words) in [
        (b"<html>".to_vec(), "neither a program, a zip nor a tar"),
        (tar_gz(&[("a", PROGRAM), ("b", PROGRAM)]), "cannot tell which of its files is helm"),
        (tar_gz(&[("completions/helm", b"complete")]), "cannot tell which of its files is helm"),
        (tar_gz(&[("bin/helm", PROGRAM), ("lib/x.sh", b"")]), "it has libraries: lib/x.sh"),
        (tar_gz(&[("helm", PROGRAM), ("libz.so.1", b"")]), "it has libraries: libz.so.1"),
        ([b"\xcf\xfa\xed\xfe", &[0; 60][..]].concat(), "is for darwin, and not for linux_amd64"),
        (for_arm64(), "is for linux_arm64, and not for linux_amd64"),
    ] {
        lab.write("vendor/helm", &bytes);
        ask_for_package(&lab, "vendor/helm", &bytes);
        lab.tfbake("mirror").exits(2).says(words);
    }
}

#[test]
fn a_setting_that_cannot_work_is_refused_with_its_line() {
    let lab = Lab::with_widget();
    let sums = format!("checksums.linux_amd64 = '{}'", sha256(""));
    for (entry, words) in [
        ("name = 'sops'".to_owned(), "give its file or URL as package"),
        ("name = '../x'".to_owned(), "only letters, digits"),
        ("name = 'terraform'\nversion = '1.9'".to_owned(), "\"~> 1.9.0\""),
        ("name = 'terraform'\nmirror = 'nexus'".to_owned(), "mirror is not valid"),
        ("name = 'tofu'\n[[tool]]\nname = 'OpenTofu'".to_owned(), "a [[tool]] for tofu already"),
        ("name = 'sops'\nversion = '3'\npackage = 'x'".to_owned(), "package needs checksums"),
        (format!("name = 'sops'\npackage = 'x'\n{sums}"), "package needs version"),
        (format!("name = 'sops'\nversion = '~> 3'\npackage = 'x'\n{sums}"), "is not one version"),
        (
            format!("name = 'sops'\nversion = ['3', '4']\npackage = 'x'\n{sums}"),
            "with several versions",
        ),
        (format!("name = 'sops'\nversion = '3'\npackage = '{{name}}'\n{sums}"), "may use only"),
    ] {
        lab.write("tfbake.toml", format!("[[tool]]\n{entry}"));
        lab.tfbake("mirror").exits(2).says("tfbake.toml:").says(words);
    }
}

#[test]
fn no_other_program_is_taken_for_terraform() {
    let lab = Lab::with_widget();
    let bytes = tar_gz(&[("terraform-docs", PROGRAM)]);
    lab.write("vendor/docs.tar.gz", &bytes);
    ask_for_package(&lab, "vendor/docs.tar.gz", &bytes);
    lab.replace("tfbake.toml", "'helm'\nversion = '3.16'", "'terraform'\nversion = '1.9.8'");
    lab.tfbake("mirror").exits(2).says("cannot tell which of its files is terraform");
}
