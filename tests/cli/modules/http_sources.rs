//! Module archives and pointer pages are read as the real terraform reads them.

use sha2::{Digest, Sha512};

use crate::support::Lab;
use crate::support::job::{calling, widget};
use crate::support::server::basic;
use crate::upstream::http::Response;
use crate::upstream::package;

/// With a module at `files/net/m.zip`.
fn with_archive() -> Lab {
    let lab = Lab::new();
    let zip = package::zip(&[("main.tf", 0o644, widget("1.0.0").as_bytes())]);
    lab.write("../upstream/net/m.zip", zip);
    lab
}

#[track_caller]
fn assert_both_take(lab: &Lab, source: &str, is_taken: bool) {
    lab.write("main.tf", calling(source));
    lab.remove(".terraform");
    let theirs = lab.run("terraform", "get").attempt();
    let ours = lab.tfbake("mirror").attempt();
    let taken = [&theirs, &ours].map(|said| said.status == Some(0));
    assert_eq!(taken, [is_taken; 2], "{source}\n{theirs}{ours}");
}

#[test]
fn a_checksum_is_checked_in_each_of_its_forms() {
    needs!("terraform", "md5sum", "sha1sum");
    let lab = with_archive();
    let sum = |program| {
        let line = lab.run(program, "../upstream/net/m.zip").ok().stdout;
        line.split_whitespace().next().unwrap().to_owned()
    };
    let zip = lab.bytes("../upstream/net/m.zip");
    let right = package::sha256(&zip);
    let wrong = package::sha256("other");
    for (name, list) in [
        ("plain", format!("{wrong}  other.zip\n{right} *m.zip\r\n")),
        ("relative", format!("{right}  ./net/m.zip\n")),
        ("tagged", format!("SHA256 (m.zip) = {right}\n")),
        ("bare", format!("{right}\n")),
        ("wrong", format!("{wrong}  m.zip\n")),
        ("lacking", format!("{right}  other.zip\n")),
    ] {
        lab.write(&format!("../upstream/{name}"), list);
    }
    let listed = |name: &str| format!("file:{}", lab.url(&format!("files/{name}")));
    for (checksum, is_taken) in [
        (format!("sha256:{right}"), true),
        (format!("SHA256:{}", right.to_uppercase()), true),
        (right.clone(), true),
        (format!("md5:{}", sum("md5sum")), true),
        (sum("sha1sum"), true),
        (format!("sha512:{}", hex::encode(Sha512::digest(&zip))), true),
        (format!("sha256:{wrong}"), false),
        (format!("sha1:{right}"), false),
        ("crc32:00".to_owned(), false),
        (listed("plain"), true),
        (listed("relative"), true),
        (listed("tagged"), true),
        (listed("bare"), true),
        (format!("file:file://{}", lab.path("../upstream/plain").display()), true),
        (format!("file:file://{}", lab.path("../upstream/wrong").display()), false),
        (listed("wrong"), false),
        (listed("lacking"), false),
        (listed("absent"), false),
    ] {
        assert_both_take(&lab, &lab.url(&format!("files/net/m.zip?checksum={checksum}")), is_taken);
    }
}

#[test]
fn a_cached_archive_does_not_pass_under_another_checksum() {
    let lab = with_archive();
    lab.write("main.tf", calling(&lab.url("files/net/m.zip")));
    lab.tfbake("mirror").ok();
    let wrong = package::sha256("other");
    lab.write("main.tf", calling(&lab.url(&format!("files/net/m.zip?checksum={wrong}"))));
    lab.tfbake("mirror").exits(2).says("wrong checksum").says(&wrong);
    lab.tfbake("mirror --offline").exits(2).says("not in the cache");
    lab.write("main.tf", calling(&format!("git::https://git.example/a.git?checksum={wrong}")));
    lab.tfbake("mirror").exits(2).says("only for an archive");
}

#[test]
fn a_pointer_page_gets_the_login_from_netrc_and_is_read_as_html() {
    needs!("terraform");
    let lab = with_archive();
    lab.interfere(|request, reply| {
        let is_known = request.header("authorization") == Some(&basic("ci:s3cret"));
        if is_known || request.path.starts_with("/v1/") || request.path.starts_with("/files/acme/")
        {
            reply
        } else {
            Response::new(401, "")
        }
    });
    lab.write("../home/.netrc", format!("machine {} login ci password s3cret", lab.upstream.host));
    for (page, is_taken) in [
        (r#"<head><meta name="terraform-get" content="URL"></head>"#, true),
        ("<META CONTENT='URL' NAME='terraform-get' />", true),
        ("<meta\n  name = terraform-get\n  content = \"URL?a=1&amp;archive=zip\">", true),
        (
            r#"<!-- <meta name="terraform-get" content="x"> --><meta name="terraform-get" content="URL">"#,
            true,
        ),
        (r#"<meta name="other" about="terraform-get" content="URL">"#, false),
        (r#"<body><meta name="terraform-get" content="URL">"#, false),
    ] {
        lab.write("../upstream/page", page.replace("URL", &lab.url("files/net/m.zip")));
        assert_both_take(&lab, &lab.url("files/page"), is_taken);
    }
}
