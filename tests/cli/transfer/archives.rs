//! An archive has one reading, or is refused.

use crate::support::Lab;
use crate::support::altering::{Item, file, link, tar_of};
use crate::upstream::package::sha256;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1 --media-types oci";

#[test]
fn an_archive_that_other_programs_would_read_as_another_image_is_refused() {
    let lab = Lab::with_widget();
    let digest = lab.tfbake(BUILD).ok().digest();
    lab.alter(&[("added", file("x"))]);
    let own = lab.archive("runner.tar");
    let other = lab.archive("altered.tar");
    let index = file(&other.0["index.json"].1);
    let layer = &own.layer_names()[1];
    let verify = |archive: Vec<u8>| {
        lab.write("forged.tar", archive);
        lab.tfbake("verify forged.tar --digest").arg(&digest)
    };
    verify(tar_of(&own.items())).ok();
    for (more, words) in [
        (vec![("index.json", index.clone())], "two entries named index.json"),
        (vec![("./index.json", link("other")), ("other", index.clone())], "index.json"),
        (vec![(layer, Item::HardLink("oci-layout".into()))], layer),
        (vec![("index.json", Item::Marked("GNU.sparse.name", "note"))], "index.json"),
    ] {
        let mut items = own.items();
        items.extend(more.into_iter().map(|(name, item)| (name.to_owned(), item)));
        verify(tar_of(&items)).exits(1).prints(words);
        lab.tfbake("copy forged.tar site").exits(1).says(words);
    }
    verify([lab.bytes("runner.tar"), lab.bytes("altered.tar")].concat()).exits(1).prints("after");

    let text = |name: &str| String::from_utf8(own.0[name].1.clone()).unwrap();
    for (name, content) in [
        ("index.json", text("index.json").replacen('{', r#"{"Manifests": [],"#, 1).into()),
        ("manifest.json", text("manifest.json").replacen('{', r#"{"layers": [],"#, 1).into()),
        ("manifest.json", other.0["manifest.json"].1.clone()),
    ] {
        let mut forged = lab.archive("runner.tar");
        forged.0.insert(name.to_owned(), (0o644, content));
        verify(tar_of(&forged.items())).exits(1).prints(name);
    }
}

#[test]
fn an_archive_with_pax_names_is_the_image_that_skopeo_reads() {
    needs!("skopeo");
    let lab = Lab::with_widget();
    lab.tfbake(BUILD).ok();
    lab.alter(&[("added", file("x"))]);
    let theirs = lab.skopeo("inspect oci-archive:altered.tar").ok().json()["Digest"].clone();
    lab.tfbake("verify altered.tar --digest").arg(theirs.as_str().unwrap()).ok();
}

#[test]
fn a_lost_layer_is_noticed_in_an_archive_and_in_a_delta() {
    let lab = Lab::requiring(&[("hashicorp/tls", "4.1.0")]);
    lab.tfbake(BUILD).arg("--output=old.tar").ok();
    lab.require(&[("acme/widget", "1.2.0"), ("hashicorp/tls", "4.1.0")]);
    lab.tfbake(BUILD).ok();
    lab.tfbake("copy runner.tar delta.tar --since old.tar").ok();
    lab.tfbake("verify delta.tar")
        .ok()
        .prints("is a delta")
        .prints("1 package")
        .never_says("whole");
    let layer = &lab.archive("runner.tar").layer_names()[1];
    for (source, commands) in [
        ("delta.tar", &["verify", "diff old.tar"][..]),
        ("runner.tar", &["verify", "check --against", "sbom"]),
    ] {
        let mut archive = lab.archive(source);
        archive.0.remove(layer).unwrap();
        lab.save("cut.tar", &archive);
        for command in commands {
            lab.tfbake(command).arg("cut.tar").exits(1).tells(&layer[13..]);
        }
    }
}

#[test]
fn a_file_that_the_digest_does_not_cover_is_named() {
    let lab = Lab::with_widget();
    lab.tfbake(BUILD).ok();
    lab.tfbake("verify runner.tar").ok().never_says("Note");
    let mut items = lab.archive("runner.tar").items();
    items.push(("stowaway\nThe digest is signed".to_owned(), file("x")));
    lab.write("runner.tar", tar_of(&items));
    lab.tfbake("verify runner.tar").ok().prints("does not cover").prints(r"stowaway\nThe digest");
}

#[test]
fn an_approved_archive_holds_the_image_and_nothing_else() {
    let lab = Lab::with_widget();
    let digest = lab.tfbake(BUILD).ok().digest();
    let own = lab.archive("runner.tar");
    let text = |name: &str| String::from_utf8(own.0[name].1.clone()).unwrap();
    let with_key =
        |name: &str, key: &str| file(text(name).replacen("[{", &format!("[{{{key},"), 1));
    let spare = format!("blobs/sha256/{}", sha256("spare"));
    let verify = |changes: Vec<(&str, Item)>| {
        let mut items = own.items();
        items.retain(|(name, _)| !changes.iter().any(|(changed, _)| changed == name));
        items.extend(changes.into_iter().map(|(name, item)| (name.to_owned(), item)));
        lab.write("forged.tar", tar_of(&items));
        lab.tfbake("verify forged.tar --digest").arg(&digest)
    };
    verify(vec![(&spare, file("spare")), ("blobs/", Item::Folder)]).ok().prints("does not use");
    for (changes, words) in [
        (vec![("README", file(""))], "README"),
        (vec![("blobs/json", file("{}")), ("repositories", file("{}"))], "blobs/json, repos"),
        (vec![("empty", Item::Folder)], "empty"),
        (vec![("m", file(text("manifest.json"))), ("manifest.json", link("m"))], "link manifest"),
        (vec![("m", file(text("index.json"))), ("index.json", link("m"))], "no plain file index"),
        (vec![(&spare, Item::HardLink("oci-layout".into()))], "the link blobs/"),
        (vec![(&spare, file("other"))], "does not have that hash"),
        (vec![("oci-layout", file(r#"{"imageLayoutVersion": ""}"#))], "oci-layout"),
        (vec![("index.json", with_key("index.json", r#""data":"e30=""#))], "`data`"),
        (vec![("manifest.json", with_key("manifest.json", r#""LayerSources":{}"#))], "LayerSo"),
    ] {
        verify(changes).exits(1).prints(words).prints("is NOT the image");
    }

    lab.sh("mkdir layout; tar -xf runner.tar -C layout; ln -s index.json layout/link").ok();
    lab.tfbake("verify layout --digest").arg(&digest).exits(1).prints("more than the image: link");
}

/// Docker goes by the first bytes, and would find another archive inside this one.
#[test]
fn a_tar_that_starts_as_a_compressed_file_does_is_refused() {
    let lab = Lab::with_widget();
    let digest = lab.tfbake(BUILD).ok().digest();
    let mut tar = tar_of(&lab.archive("runner.tar").items());
    let mut header = tar::Header::from_byte_slice(&tar[..512]).clone();
    header.as_mut_bytes()[..4].copy_from_slice(b"\x50\x2a\x4d\x18");
    header.set_cksum();
    tar[..512].copy_from_slice(header.as_bytes());
    lab.write("forged.tar", tar);
    lab.tfbake("verify forged.tar --digest").arg(digest).exits(2).says("compressed with zstd");
}
