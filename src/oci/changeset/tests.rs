use super::*;
use crate::oci::Access;

/// `a/` is a folder, `a>b` a symbolic link, `a=b` a hard link, `a.txt` a plain file, and any other
/// word a program.
fn stack(layers: &[&str]) -> (FileTree, Vec<Ambiguity>) {
    let entry = |word: &str| {
        let (name, kind, link) = match (word.split_once('>'), word.split_once('=')) {
            (Some((name, link)), _) => (name, EntryKind::Symlink, link),
            (_, Some((name, link))) => (name, EntryKind::HardLink, link),
            _ if word.ends_with('/') => (word, EntryKind::Folder, ""),
            _ => (word, EntryKind::File, ""),
        };
        let access = Access { uid: 0, gid: 0, mode: files::mode(!word.ends_with(".txt")) };
        let (name, link) = (name.into(), link.into());
        (
            TarEntry {
                name,
                kind,
                size: 0,
                access,
                link,
                attributes: Default::default(),
                sparse_name: None,
            },
            None,
        )
    };
    let mut tree = FileTree::default();
    let mut ambiguities = Vec::new();
    for (position, words) in layers.iter().enumerate() {
        let changeset = Changeset(words.split(' ').map(entry).collect());
        ambiguities.extend(changeset.apply(position, &mut tree));
    }
    (tree, ambiguities)
}

#[test]
fn a_program_is_found_as_linux_finds_it() {
    for (layers, path, is_found) in [
        (&["bin>usr/bin usr/bin/tofu>/opt/1.11 opt/1.11"][..], "/bin/tofu", true),
        (&["usr/bin/git usr/bin/scalar=usr/bin/git", "usr/bin/.wh.git"], "/usr/bin/scalar", true),
        (&["usr/bin/git", "usr/bin/.wh.git"], "/usr/bin/git", false),
        (&["a/old", "a/new a/.wh..wh..opq"], "/a/new", true),
        (&["a/b/old", "a/b/ a/.wh..wh..opq"], "/a/b/old", false),
        (&["a/old", ".wh.a a a"], "/a", true),
        (&["a/old", "a", "a/"], "/a/old", false),
        (&["deep>x/y x/y/ x/z up>deep/../z"], "/up", true),
        (&["z up>absent/../z"], "/up", false),
        (&["z up>../../z"], "/up", true),
        (&["a>b b>a"], "/a", false),
        (&["a.txt"], "/a.txt", false),
    ] {
        let (tree, ambiguities) = stack(layers);
        assert_eq!(tree.has_program(path.as_ref()), is_found, "{layers:?}");
        assert!(ambiguities.is_empty(), "{ambiguities:?}");
    }
}

#[test]
fn what_depends_on_the_unpacker_is_told_with_every_path_that_it_may_change() {
    for (layers, path) in [
        (&["door>mirror mirror/", "door/zip"][..], "/mirror/zip"),
        (&["door>mirror mirror/zip", "door/.wh.zip"], "/mirror/zip"),
        (&["door>mirror door/zip"], "/mirror/zip"),
        (&["old", "new=old"], "/new"),
        (&["a/old", "a a/"], "/a"),
        (&["door>tmp tmp/on>/mirror", "door/on/zip"], "/mirror/zip"),
        (&["a/old", "a/new .wh.a"], "/a"),
        (&["a/old", ".wh.a a/new"], "/a"),
        (&["a/old", ".wh..wh..opq"], "/"),
        (&["a/b/old", "a/b/.wh..."], "/a"),
        (&["../a"], "/a"),
    ] {
        let (_, ambiguities) = stack(layers);
        let mut paths = ambiguities.iter().flat_map(|ambiguity| &ambiguity.paths);
        assert!(paths.any(|found| found == Path::new(path)), "{layers:?}: {ambiguities:?}");
    }
}
