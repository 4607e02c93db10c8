//! `copy --split`, and archives in parts.

use crate::support::{Lab, noise, unwrapped};

const BUILD: &str = "build --base scratch --tag registry.example/runner:v1";
const SPLIT: &str = "copy runner.tar media/v1.tar --split 100kB";
const FIRST: &str = "media/v1.tar.001";

/// In six parts.
fn split() -> (Lab, String) {
    let lab = Lab::requiring(&[("acme/large", "1.0.0")]);
    lab.publish_binary("acme/large", "1.0.0", &noise(520_000));
    let digest = lab.tfbake(BUILD).ok().digest();
    assert_eq!(lab.tfbake(SPLIT).ok().says("6 parts").digest(), digest);
    (lab, digest)
}

#[test]
fn the_parts_are_a_plain_split_that_every_command_reads() {
    let (lab, digest) = split();
    assert_eq!(lab.bytes(FIRST).len(), 100_000);
    lab.sh("cat v1.tar.0* | cmp - ../runner.tar; sha256sum -c v1.tar.sha256").within("media").ok();
    let list = lab.read("media/v1.tar.sha256");
    let from_windows =
        format!("\u{feff}{}", list.to_uppercase().replace("  ", " *").replace('\n', "\r\n"));
    let cut_short = String::from_iter(list.split_inclusive('\n').take(3));
    for list in [Some(list), Some(from_windows), Some(cut_short), None] {
        match list {
            Some(list) => lab.write("media/v1.tar.sha256", list),
            None => lab.remove("media/v1.tar.sha256"),
        }
        lab.tfbake(&format!("verify {FIRST} --digest {digest}")).ok().prints("is whole");
        for command in ["check --against", "sbom", "diff runner.tar"] {
            lab.tfbake(command).arg(FIRST).ok();
        }
        lab.tfbake(&format!("copy {FIRST} joined.tar")).ok();
        assert!(lab.bytes("joined.tar") == lab.bytes("runner.tar"));
    }
    for (name, words) in
        [("media/v1.tar", FIRST), ("media/v1.tar.002", FIRST), ("media/v1.tar.sha256", FIRST)]
    {
        lab.tfbake("verify").arg(name).exits(2).says(words);
    }
}

#[test]
fn a_delta_travels_in_parts_onto_an_image_in_parts() {
    let (lab, _) = split();
    lab.require(&[("acme/large", "1.0.0"), ("acme/widget", "1.2.0")]);
    lab.tfbake(BUILD).ok();
    lab.tfbake(&format!("copy runner.tar delta.tar --since {FIRST} --split 4KiB")).ok();
    lab.tfbake(&format!("copy delta.tar.001 v2.tar --onto {FIRST}")).ok();
    assert!(lab.bytes("v2.tar") == lab.bytes("runner.tar"));
}

#[test]
fn the_part_to_carry_again_is_named_with_the_list_and_without() {
    let (lab, _) = split();
    for number in 1..=6 {
        let part = &format!("media/v1.tar.00{number}");
        let whole = lab.bytes(part);
        let flipped = |at: usize| {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            Some(bytes)
        };
        // In the first part, these hit a header and `index.json`.
        for damaged in [None, Some(whole[..2000].to_vec()), flipped(1), flipped(1536)] {
            for has_list in [true, false] {
                match &damaged {
                    Some(bytes) => lab.write(part, bytes),
                    None => lab.remove(part),
                }
                if !has_list {
                    lab.run("mv", "media/v1.tar.sha256 list").ok();
                }
                let said = lab.tfbake("verify").arg(FIRST).exits(1);
                let text = unwrapped(&said.stdout);
                let mut faults = text.lines().filter(|line| line.starts_with("FAILED"));
                let fault = faults.next().unwrap().replace(&format!("archive {FIRST}"), "");
                assert!(fault.contains(part) && faults.next().is_none(), "{said}");
                assert!(!has_list || fault.matches("v1.tar.").count() == 1, "{said}");
                lab.tfbake("check --against").arg(FIRST).exits(1).says(part);
                if !has_list {
                    lab.run("mv", "list media/v1.tar.sha256").ok();
                }
            }
        }
        lab.write(part, whole);
    }
    lab.sh("mv v1.tar.002 v1.tar.004; rm v1.tar.005").within("media").ok();
    let said =
        lab.tfbake("verify").arg(FIRST).exits(1).prints("002 is missing").prints("005 is missing");
    said.prints("004 has the bytes of media/v1.tar.002").never_says("003");
}

#[test]
fn an_earlier_set_gives_way_and_a_users_file_does_not() {
    let (lab, _) = split();
    lab.tfbake(&SPLIT.replace("100kB", "0.3MB")).ok();
    assert_eq!(lab.files("media").len(), 3);
    lab.tfbake("copy runner.tar runner.tar --split 1GB").ok();
    lab.tfbake("verify runner.tar.001").ok();
    for name in ["v1.tar.001", "v1.tar.004", "v1.tar.sha256"] {
        lab.remove("media");
        lab.write(&format!("media/{name}"), "mine");
        lab.tfbake(SPLIT).exits(2).says(name);
        assert_eq!(lab.files("media").len(), 1);
    }
    for (args, words) in [
        ("a.tar --split 100", "larger size"),
        ("a.tar --split 0MB", "such as 100MB"),
        ("a.tar --split much", "such as 100MB"),
        ("folder --split 1MB", ".tar file"),
        ("runner.tar.001", "name of a part"),
    ] {
        lab.tfbake(&format!("copy runner.tar {args}")).exits(2).says(words);
    }
}
