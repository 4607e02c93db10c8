//! An archive has one reading, or is refused.

use crate::support::Lab;
use crate::support::altering::{Item, file, link, tar_of};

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
