//! tfbake's view of an image against what umoci unpacks, over seeded random layers.

use std::collections::BTreeMap;
use std::fs;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use walkdir::WalkDir;

use crate::support::altering::{Item, file};
use crate::support::{Lab, WIDGET_ZIP};
use crate::upstream::package::sha256;

const CASES: u64 = 120;
const BUILD: &str = "build --base scratch --tag registry.example/runner:v1 --media-types oci";

/// Most entries come after their folders, as Docker writes them, and some do not.
fn random_layer(random: &mut StdRng, paths: &[String], zip: &[u8]) -> Vec<(String, Item)> {
    let mut layer = Vec::<(String, Item)>::new();
    for _ in 0..random.gen_range(1..=3) {
        let path = paths.choose(random).unwrap().clone();
        let other = paths.choose(random).unwrap();
        let (folder, name) = path.rsplit_once('/').unwrap();
        let earlier_file =
            layer.iter().find(|(_, item)| matches!(item, Item::File(data) if !data.is_empty()));
        let entry = match (random.gen_range(0..8), earlier_file) {
            (0, _) => (path.clone(), Item::Folder),
            (1, _) => (format!("{folder}/.wh.{name}"), file("")),
            (2, _) => (format!("{path}/.wh..wh..opq"), file("")),
            (3, _) => {
                (path.clone(), Item::Symlink("../".repeat(path.matches('/').count()) + other))
            }
            (4 | 5, Some((target, _))) => (path.clone(), Item::HardLink(target.clone())),
            (6, _) => (path.clone(), file(zip)),
            _ => (path.clone(), file(random.gen_range(0..1000).to_string())),
        };
        if random.gen_bool(0.85) {
            let above = entry.0.match_indices('/').map(|(end, _)| entry.0[..end].to_owned());
            layer.extend(above.map(|folder| (folder, Item::Folder)));
        }
        layer.push(entry);
    }
    layer
}

/// The files and links below `/x`, as the first words that `diff` has for each.
fn unpacked_files(lab: &Lab) -> BTreeMap<String, String> {
    let root = lab.path("bundle/rootfs");
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(root.join("x")).into_iter().flatten() {
        let words = match fs::read_link(entry.path()) {
            Ok(target) => format!("link to {}", target.display()),
            Err(_) if entry.file_type().is_dir() => continue,
            Err(_) => format!("sha256:{}", sha256(fs::read(entry.path()).unwrap())),
        };
        files.insert(format!("/{}", entry.path().strip_prefix(&root).unwrap().display()), words);
    }
    files
}

fn files_by_diff(report: &serde_json::Value) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for change in report["files"].as_array().into_iter().flatten() {
        let (name, words) = (change["name"].as_str().unwrap(), change["after"].as_str());
        if let Some(words) = words.filter(|words| !words.starts_with("folder"))
            && name.starts_with("/x/")
        {
            files.insert(name.to_owned(), words.split(',').next().unwrap().to_owned());
        }
    }
    files
}

#[test]
fn an_image_is_refused_or_seen_as_umoci_unpacks_it() {
    needs!("umoci");
    let lab = Lab::with_widget();
    lab.tfbake(BUILD).ok();
    let zip = lab.bytes(WIDGET_ZIP);
    let zip_path = format!("opt/terraform/{WIDGET_ZIP}");
    let (folder, name) = zip_path.rsplit_once('/').unwrap();
    let mut paths = ["x/a", "x/b", "x/a/a", "x/a/b", "x/b/a", "x/a/b/a"].map(String::from).to_vec();
    paths.extend([format!("x/a/{name}"), folder.to_owned(), zip_path.clone()]);

    let mut outcomes = BTreeMap::<&str, u64>::new();
    for seed in 0..CASES {
        let mut random = StdRng::seed_from_u64(seed);
        let layers: Vec<_> = (0..3).map(|_| random_layer(&mut random, &paths, &zip)).collect();
        let archive = layers
            .iter()
            .fold(lab.archive("runner.tar"), |archive, layer| archive.with_layer(layer));
        lab.save("altered.tar", &archive);
        let seen = lab.tfbake("diff --json runner.tar altered.tar").attempt();
        let verified = lab.tfbake("verify altered.tar").attempt();
        if verified.stdout.contains("different ways") {
            assert!(verified.status == Some(1) && seen.stdout.is_empty(), "seed {seed}");
            *outcomes.entry("ambiguous").or_default() += 1;
            continue;
        }
        lab.sh("rm -rf layout bundle; mkdir layout; tar -xf altered.tar -C layout
            umoci unpack --rootless --image layout:v1 bundle")
            .ok();
        let has_the_zip = fs::read(lab.path(&format!("bundle/rootfs/{zip_path}")))
            .is_ok_and(|found| found == zip);
        assert!(has_the_zip || verified.status == Some(1), "seed {seed}: {verified}");
        if seen.stdout.is_empty() {
            assert!(!has_the_zip, "seed {seed}: {seen}");
            *outcomes.entry("damaged").or_default() += 1;
        } else {
            assert_eq!(files_by_diff(&seen.json()), unpacked_files(&lab), "seed {seed}");
            assert!(has_the_zip, "seed {seed}: {seen}");
            *outcomes.entry("compared").or_default() += 1;
        }
    }
    assert!(
        outcomes.len() == 3 && outcomes.values().all(|count| *count >= CASES / 8),
        "{outcomes:?}"
    );
}
