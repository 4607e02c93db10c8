//! A small download that stands for a huge module is refused, by the limit that it is past.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use crate::support::Lab;
use crate::support::job::calling;
use crate::support::library::{NET, calling_version, saying};

fn header(kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o644);
    header
}

/// It has a `main.tf`, these empty files, and links of this kind.
fn tar_of(files: &[String], kind: EntryType, links: &[(String, String)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    let main = saying("found");
    let mut first = header(EntryType::Regular, main.len() as u64);
    tar.append_data(&mut first, "main.tf", main.as_bytes()).unwrap();
    for name in files {
        tar.append_data(&mut header(EntryType::Regular, 0), name, &[][..]).unwrap();
    }
    for (name, target) in links {
        tar.append_link(&mut header(kind, 0), name, target).unwrap();
    }
    tar.into_inner().unwrap()
}

/// It is a header alone, which promises this much data.
fn promising(kind: EntryType, size: u64) -> Vec<u8> {
    let mut header = header(kind, size);
    header.set_path("large").unwrap();
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn with_registry_module(tar: &[u8]) -> Lab {
    let lab = Lab::baking();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(tar).unwrap();
    lab.write("../upstream/a.tar.gz", gzip.finish().unwrap());
    lab.upstream.publish_module_at("acme/net/any", "1.0.0", "/files/a.tar.gz");
    lab.write("unit/main.tf", calling_version("acme/net/any", "1.0.0"));
    lab
}

#[test]
fn an_archive_is_refused_by_the_limit_that_it_is_past() {
    let levels = Vec::from_iter((0..=20).map(|level| format!("d{level}/f")));
    let fanning: Vec<_> = (0..20)
        .flat_map(|level| ["a", "b"].map(|name| (level, name)))
        .map(|(level, name)| (format!("d{level}/{name}"), format!("../d{}", level + 1)))
        .collect();
    for (tar, limit) in [
        (promising(EntryType::GNULongName, 3 << 30), "limit of 1.00 MiB"),
        (promising(EntryType::Regular, 3 << 30), "limit of 1.00 GiB"),
        (tar_of(&["d/".repeat(65) + "f"], EntryType::Symlink, &[]), "limit of 64"),
        (tar_of(&levels, EntryType::Symlink, &fanning), "limit of 10000 links to folders"),
    ] {
        with_registry_module(&tar).tfbake("mirror").exits(2).says(limit);
    }
}

#[test]
fn a_link_in_a_circle_is_left_out_as_a_dangling_one_is() {
    needs!("terraform");
    let links = [("self", "self"), ("a", "b"), ("b", "a"), ("d/up", ".."), ("none", "gone")];
    let mut links = Vec::from(links.map(|(name, target)| (name.to_owned(), target.to_owned())));
    links.push(("copy.txt".to_owned(), "main.tf".to_owned()));
    let lab = with_registry_module(&tar_of(&[], EntryType::Symlink, &links));
    lab.tfbake("mirror").ok();
    lab.close();
    lab.in_runner("terraform -chdir=unit get").ok();
    let folder = "unit/.terraform/modules/r";
    assert_eq!(lab.files(folder), ["copy.txt", "main.tf"].map(|name| format!("{folder}/{name}")));
}

#[test]
fn a_repository_is_refused_by_the_limit_that_it_is_past() {
    let tenfold = r"for i in 0 1 2 3 4 5 6 7 8 9; do printf '040000 tree %s\td%s\n' $tree $i; done";
    let once = r"printf '040000 tree %s\td\n' $tree";
    let twice = r"printf '100644 blob %s\t.gitmodules\n' $list
        printf '160000 commit %s\t%s\n' $commit a $commit b";
    for (levels, entries, limit) in [
        (9, tenfold, "limit of 100000 files"),
        (70, once, "limit of 64"),
        (20, twice, "limit of 1000 submodules"),
    ] {
        let lab = Lab::baking();
        lab.commit(NET, &[("main.tf", "")], "");
        lab.in_repository(
            NET,
            &format!(
                r#"list=$(printf '[submodule "%s"]\npath = %s\nurl = ../net.git\n' a a b b | git hash-object -w --stdin)
                tree=$(git rev-parse HEAD:) commit=$(git rev-parse HEAD)
                for level in $(seq {levels}); do
                  tree=$( ({entries}) | git mktree); commit=$(git commit-tree -m more $tree)
                  git tag level$level $commit
                done"#
            ),
        );
        lab.write("unit/main.tf", calling(&format!("git::https://{NET}?ref=level{levels}")));
        lab.tfbake("mirror").exits(2).says(limit);
    }
}

#[test]
fn paths_that_never_end_are_refused_until_an_include_covers_them() {
    for (links, limit) in [
        ("for i in $(seq 1100); do ln -s ../data/$i vpc/$i; done", "limit of 1000 separate paths"),
        (
            "ln -s ../data/0 vpc/a; for i in $(seq 0 140); do ln -s $((i + 1)) data/$i; done",
            "limit of 128",
        ),
    ] {
        let lab = Lab::baking();
        lab.in_repository(NET, &format!("mkdir vpc data; {links}"));
        lab.commit(NET, &[("vpc/main.tf", ""), ("data/a", "")], "v1");
        lab.write("unit/main.tf", calling(&format!("git::https://{NET}//vpc?ref=v1")));
        lab.tfbake("mirror").exits(2).says(limit).says("[[module]] include");
        lab.write("tfbake.toml", format!("[[module]]\nsource = '{NET}'\ninclude = ['data']"));
        lab.tfbake("mirror").ok();
    }
}
