//! `--signature`, with the real gpg, cosign and openssl, and `--require-signature`.

use crate::support::Lab;
use crate::support::altering::file;
use crate::support::front::Front;
use crate::support::images::REGISTRY;

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";

/// With the files `digest` and `other`, which is that of another image.
fn built() -> Lab {
    let lab = Lab::with_widget();
    lab.write("digest", lab.tfbake(BUILD).ok().digest() + "\n");
    lab.write("other", format!("sha256:{}\n", "0".repeat(64)));
    lab
}

/// `sign` is a command that signs `$FILE` to `sig`.
fn only_the_digest_passes(lab: &Lab, sign: &str, key: &str, other_key: &str) {
    let verify = |key: &str| lab.tfbake(&format!("verify runner.tar --signature sig --key {key}"));
    let sign = |file: &str| {
        lab.remove("sig");
        lab.sh(sign).env("FILE", file).env("COSIGN_PASSWORD", "").ok();
    };
    sign("other");
    verify(key)
        .exits(1)
        .prints("FAILED the signature")
        .prints("do not import")
        .never_says("is signed by");
    sign("digest");
    verify(key).ok().prints("The digest is signed by key").prints("and is the image");
    verify(other_key).exits(1).prints("FAILED the signature");
    for file in ["sig", key] {
        if let Ok(text) = String::from_utf8(lab.bytes(file)) {
            lab.write("saved", format!("\u{feff}{}", text.replace('\n', "\r\n")));
            let args = format!("verify runner.tar --signature sig --key {key}");
            lab.tfbake(
                &args
                    .replace(&format!(" {file} "), " saved ")
                    .replace(&format!("--key {file}"), "--key saved"),
            )
            .ok();
        }
    }
}

#[test]
fn an_openssl_signature_is_checked_on_every_curve() {
    needs!("openssl");
    let lab = built();
    for (curve, hash, encode) in [
        ("prime256v1", "sha256", "cat"),
        ("secp384r1", "sha384", "base64"),
        ("secp521r1", "sha256", "cat"),
    ] {
        lab.sh(&format!(
            "for name in ours theirs; do
               openssl ecparam -name {curve} -genkey -out $name.key
               openssl ec -in $name.key -pubout -out $name.pub
             done"
        ))
        .ok();
        let sign = format!("openssl dgst -{hash} -sign ours.key $FILE | {encode} > sig");
        only_the_digest_passes(&lab, &sign, "ours.pub", "theirs.pub");
    }
    lab.write("digest", lab.read("digest").replace('\n', "\r\n"));
    lab.sh("openssl dgst -sha512 -sign ours.key digest > sig").ok();
    let verify = |args: &str| lab.tfbake(&format!("verify {args}"));
    lab.write("both.pub", lab.read("theirs.pub") + &lab.read("ours.pub"));
    verify("runner.tar --signature sig --key both.pub --json").ok().prints("approved_by");
    verify("runner.tar --signature digest --key ours.pub")
        .exits(1)
        .prints("not an ECDSA signature");
    let secret = lab.read("ours.key").lines().nth(4).unwrap().to_owned();
    verify("runner.tar --signature sig --key ours.key")
        .exits(2)
        .says("private key")
        .never_says(&secret);
    verify("runner.tar --signature sig --key digest").exits(2).says("neither");
    verify("runner.tar --signature sig").exits(2).says("--key");
    verify("provider-mirror --signature sig --key ours.pub").exits(2).says("no digest");
}

#[test]
fn a_cosign_signature_is_checked_plain_and_in_either_bundle() {
    needs!("cosign");
    let lab = built();
    for name in ["ours", "theirs"] {
        let generate = format!("generate-key-pair --output-key-prefix {name}");
        lab.run("cosign", &generate).env("COSIGN_PASSWORD", "").ok();
    }
    for form in [
        "--bundle",
        "--new-bundle-format=false --bundle",
        "--new-bundle-format=false --output-signature",
    ] {
        let offline = "--use-signing-config=false --tlog-upload=false";
        let sign = format!("cosign sign-blob --yes --key ours.key {offline} {form} sig $FILE");
        only_the_digest_passes(&lab, &sign, "ours.pub", "theirs.pub");
    }
}

#[test]
fn a_gpg_signature_is_checked_and_a_key_that_is_over_approves_nothing() {
    needs!("gpg", "openssl");
    let lab = built();
    let with_gpg = |script: &str| {
        format!(
            "trap 'gpgconf --kill all' EXIT
             gpg() {{ command gpg --batch --yes --pinentry-mode loopback --passphrase '' \"$@\"; }}
             {script}"
        )
    };
    lab.sh(&with_gpg(
        "gpg --quick-generate-key 'Officer <ours@site.example>' ed25519 cert
         gpg --quick-add-key $(gpg -k --with-colons | awk -F: '/^fpr/ { print $10; exit }') rsa2048 sign
         gpg --quick-generate-key theirs@site.example ed25519 sign
         gpg --faked-system-time 20200101T000000 --quick-generate-key old@site.example ed25519 sign 1d
         gpg --faked-system-time 20200101T120000 -u old@ -o old.sig --detach-sign digest
         gpg --export ours@ > ours.gpg; gpg --export theirs@ > theirs.gpg
         for name in old theirs ours; do gpg --armor --export $name@; done > all.asc",
    ))
    .ok();
    for (flags, key) in [("", "ours.gpg"), ("--armor --textmode", "all.asc")] {
        let sign = with_gpg(&format!("gpg -u ours@ {flags} -o sig --detach-sign $FILE"));
        only_the_digest_passes(&lab, &sign, key, "theirs.gpg");
    }
    let verify = |args: &str| lab.tfbake(&format!("verify runner.tar --signature {args}"));
    verify("sig --key ours.gpg").ok().prints("Officer <ours@site.example>");
    lab.sh("cp sig by-gpg").ok();
    approve(&lab);
    lab.write("mixed", lab.read("all.asc") + &lab.read("ours.pub"));
    for signature in ["sig", "by-gpg"] {
        verify(&format!("{signature} --key mixed")).ok();
    }
    lab.sh("mv by-gpg sig").ok();
    verify("old.sig --key all.asc").exits(1).prints("has expired");
    lab.sh(&with_gpg(
        "for file in ~/.gnupg/openpgp-revocs.d/*; do sed 's/^:-/-/' $file | gpg --import; done
         gpg --armor --export ours@ >> all.asc",
    ))
    .ok();
    verify("sig --key all.asc").exits(1).prints("has been revoked");
}

#[test]
fn a_package_that_its_publisher_did_not_sign_fails_where_a_signature_is_required() {
    let lab = built();
    lab.tfbake("verify runner.tar --require-signature").ok();
    lab.tfbake("copy runner.tar signed --require-signature").ok();
    let source = format!("[[source]]\nnetwork_mirror = '{}'", lab.url("mirror"));
    lab.write("tfbake.toml", source);
    // The lock still says that it is signed, and then nothing does.
    for (forgotten, words) in [("", "is not stored"), ("tfbake.lock", "a signature is required")] {
        lab.remove(&format!("../cache provider-mirror {forgotten}"));
        lab.tfbake(BUILD).ok();
        lab.tfbake("copy runner.tar delta.tar --since runner.tar").ok();
        for target in ["runner.tar", "provider-mirror", "delta.tar"] {
            lab.tfbake("verify").arg(target).ok();
            lab.tfbake("verify --require-signature")
                .arg(target)
                .exits(1)
                .prints("acme/widget")
                .prints(words);
            lab.tfbake(&format!("copy {target} site --require-signature")).exits(1).says(words);
            assert!(!lab.exists("site"));
        }
    }
}

/// Signs the file `digest` to `sig`, with the key `ours.pub`.
fn approve(lab: &Lab) {
    lab.sh("test -e ours.key || openssl ecparam -name prime256v1 -genkey -out ours.key
        openssl ec -in ours.key -pubout -out ours.pub
        openssl dgst -sha256 -sign ours.key -out sig digest")
        .ok();
}

#[test]
fn copy_checks_the_approval_and_a_refused_copy_changes_nothing() {
    needs!("openssl", REGISTRY);
    let lab = built();
    approve(&lab);
    lab.alter(&[("bin/terraform", file("other"))]);
    let mut archive = lab.archive("runner.tar");
    archive.0.insert("repositories".to_owned(), (0o644, b"{}".into()));
    lab.save("more.tar", &archive);
    let mut archive = lab.archive("runner.tar");
    let layer = archive.layer_names().remove(1);
    archive.0.get_mut(&layer).unwrap().1[100] ^= 1;
    lab.save("damaged.tar", &archive);

    let front = Front::new(&lab, |_| None);
    let (image, providers) = (format!("{}/runner:v1", front.host), format!("{}/p", front.host));
    let destinations =
        ["site", "new.tar", &format!("docker://{image}"), &format!("oci-mirror://{providers}")];
    let by_digest = format!("--digest {}", lab.read("digest"));
    let before = lab.files(".");
    for destination in destinations {
        for flags in ["--signature sig --key ours.pub", &by_digest] {
            for (source, words) in
                [("altered.tar", "digest"), ("more.tar", "repositories"), ("damaged.tar", &layer)]
            {
                let said = lab.tfbake(&format!("copy {source} {destination} {flags}")).exits(1);
                said.says(words).says("nothing was copied");
            }
        }
    }
    lab.tfbake("copy damaged.tar site/below").exits(1);
    assert!(lab.files(".") == before && !lab.exists("site") && front.take_requests().is_empty());

    for destination in destinations {
        let copy = format!("copy runner.tar {destination} --signature sig --key ours.pub --json");
        lab.tfbake(&copy).ok().says("The digest is signed by key").prints("approved_by");
    }
    lab.tfbake(&format!("copy runner.tar new.tar {by_digest}"))
        .ok()
        .says("a signature does not cover the name");
    lab.tfbake(&format!("copy site elsewhere {by_digest}")).exits(2).says("no digest");
}

#[test]
fn with_a_key_in_the_environment_nothing_passes_without_a_signature() {
    needs!("openssl");
    let lab = built();
    approve(&lab);
    let at_site = |args: &str| lab.tfbake(args).env("TFBAKE_KEY", "ours.pub");
    let by_digest = format!("copy runner.tar site --digest {}", lab.read("digest"));
    for args in
        ["copy runner.tar site", &by_digest, "copy provider-mirror site", "verify runner.tar"]
    {
        at_site(args).exits(2).says("TFBAKE_KEY").says("--signature");
    }
    assert!(!lab.exists("site"));
    at_site("verify runner.tar --signature sig").ok().prints("is signed by");
    at_site("copy runner.tar site --signature sig").ok();
    lab.tfbake("verify site").env("TFBAKE_KEY", "").ok();
}

#[test]
fn a_digest_with_crlf_or_trailing_blanks_is_the_same_digest() {
    needs!("openssl", REGISTRY);
    let lab = built();
    let digest = lab.read("digest").trim().to_owned();
    let registry = lab.registry();
    let repository = format!("docker://{}/runner", registry.host);
    for (start, end) in [
        ("", "\r"),
        ("", " \r\n"),
        ("\u{feff}", "  \n"),
        ("", "\t\n"),
        ("", "\n\n\n"),
        ("", "\r\n  \r\n"),
    ] {
        let saved = format!("{start}{digest}{end}");
        lab.write("digest", &saved);
        approve(&lab);
        let flags = "--signature sig --key ours.pub --digest";
        lab.tfbake(&format!("copy runner.tar {repository}:v1 {flags}")).arg(&saved).ok();
        lab.tfbake("verify").arg(format!("{repository}@{saved}")).ok();
    }
}
