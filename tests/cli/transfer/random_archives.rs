//! Archives with seeded alterations. Whatever passes `verify --digest` must be the approved image
//! for Docker, skopeo and containerd.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::altering::{Item, file, link, tar_of};
use crate::support::images::{Archive, Loaded, docker_turn};
use crate::support::tools::{CONTAINERD, DOCKER};
use crate::support::{Lab, wait_until};

const SEEDS: u64 = 150;
const INDEXES: [&str; 3] = ["oci-layout", "index.json", "manifest.json"];

type Items = Vec<(String, Item)>;

/// The approved image, and another that a forger would have in its place.
struct Pair {
    lab: Lab,
    digest: String,
    own: Archive,
    other: Archive,
}

impl Pair {
    fn new(tag: &str) -> Self {
        let lab = Lab::with_widget();
        let build = format!("build --base scratch --tag {tag} --media-types oci");
        let digest = lab.tfbake(&build).ok().digest();
        lab.tfbake(&format!("{build} --env FORGED=1 --output other.tar")).ok();
        Self { own: lab.archive("runner.tar"), other: lab.archive("other.tar"), digest, lab }
    }

    fn others(&self, name: &str) -> Item {
        file(&self.other.0[name].1)
    }

    fn alter(&self, items: &mut Items, random: &mut StdRng) {
        let index = *INDEXES[1..].choose(random).unwrap();
        let any = random.gen_range(0..items.len());
        let mut put = |name: &str, item: Item| {
            items.retain(|(other, _)| other != name);
            items.push((name.to_owned(), item));
        };
        let edited = |name: &str, change: &dyn Fn(&mut Value)| {
            let mut document = serde_json::from_slice(&self.own.0[name].1).unwrap();
            change(&mut document);
            file(document.to_string())
        };
        let other_root = self.other.index()["manifests"][0].clone();
        match random.gen_range(0..17) {
            0 => put(index, self.others(index)),
            1 => put(&index.to_uppercase(), self.others(index)),
            2 => {
                put("m", file(&self.own.0[index].1));
                put("x/y", file(""));
                put("x/m", self.others(index));
                put("a", link("x/y"));
                put(index, link("a/../m"));
            }
            3 => {
                put("here", link("."));
                put(&format!("here/{index}"), self.others(index));
            }
            4 => {
                put("repositories", file(r#"{"runner": {"v1": "blobs"}}"#));
                put("blobs/json", file(r#"{"id": "blobs"}"#));
                put("blobs/layer.tar", file(tar_of(&[("forged", file(""))])));
                items.retain(|(name, _)| name != "manifest.json");
            }
            5 => {
                let add_other = |index: &mut Value| {
                    index["manifests"].as_array_mut().unwrap().push(other_root.clone());
                };
                put("index.json", edited("index.json", &add_other));
            }
            6 => {
                let (key, value) = [
                    ("urls", json!(["https://elsewhere.example/"])),
                    ("data", json!("e30=")),
                    ("mediaType", json!("application/vnd.oci.image.index.v1+json")),
                ]
                .choose(random)
                .cloned()
                .unwrap();
                let set = |index: &mut Value| index["manifests"][0][key] = value.clone();
                put("index.json", edited("index.json", &set));
            }
            7 => put("oci-layout", file("{}")),
            8 => put("manifest.json", file("[]")),
            9 => items.push((format!("./{index}"), self.others(index))),
            10 => items[any].1 = self.other.items().choose(random).unwrap().1.clone(),
            11 => items[any].1 = Item::HardLink(items[0].0.clone()),
            12 => items.retain(|(name, _)| name != INDEXES[any % INDEXES.len()]),
            // The rest is what tar, skopeo and a used layout directory do to a sound archive.
            13 | 14 => items.shuffle(random),
            15 => items.iter_mut().for_each(|(name, _)| *name = format!("./{name}")),
            _ => items.insert(0, ("blobs/".to_owned(), Item::Folder)),
        }
    }

    /// Calls `load` for each altered archive that passes, with whether it has a `manifest.json`.
    fn for_each_that_passes(&self, load: impl Fn(u64, bool)) {
        let mut passed = 0;
        for seed in 0..SEEDS {
            let mut random = StdRng::seed_from_u64(seed);
            let mut items = self.own.items();
            let mut spare = self.other.items();
            spare.retain(|(name, _)| !self.own.0.contains_key(name));
            items.extend(spare);
            for _ in 0..random.gen_range(1..=2) {
                self.alter(&mut items, &mut random);
            }
            self.lab.write("altered.tar", tar_of(&items));
            let said = self.lab.tfbake("verify altered.tar --digest").arg(&self.digest).attempt();
            assert!(matches!(said.status, Some(0..=2)), "seed {seed}: {said}");
            if said.status == Some(0) {
                load(seed, items.iter().any(|(name, _)| name.ends_with("manifest.json")));
                passed += 1;
            }
        }
        assert!((10..SEEDS / 2).contains(&passed), "{passed} have passed");
    }
}

#[test]
fn what_passes_is_the_approved_image_for_skopeo() {
    needs!("skopeo");
    let pair = Pair::new("registry.example/runner:v1");
    let lab = &pair.lab;
    pair.for_each_that_passes(|seed, has_docker_manifest| {
        lab.skopeo(
            "copy -q --preserve-digests --digestfile digest oci-archive:altered.tar dir:out",
        )
        .ok();
        assert_eq!(lab.read("digest"), pair.digest, "seed {seed}");
        if has_docker_manifest {
            let config = lab.skopeo("inspect --config --raw docker-archive:altered.tar").ok();
            assert_eq!(config.json(), pair.own.config(), "seed {seed}");
        }
    });
}

#[test]
fn what_passes_is_the_approved_image_for_docker() {
    needs!(DOCKER);
    let _turn = docker_turn();
    let tag = "registry.example/altered:v1";
    let pair = Pair::new(tag);
    let lab = &pair.lab;
    // An image's ID is that of its config or, on the containerd store, of its manifest.
    let ids = [pair.own.manifest()["config"]["digest"].clone(), json!(pair.digest)];
    pair.for_each_that_passes(|seed, has_docker_manifest| {
        let _loaded = Loaded(lab, tag);
        let said = lab.run("docker", "load --input altered.tar").attempt();
        // The classic store loads nothing from a plain OCI layout.
        if has_docker_manifest || said.status == Some(0) {
            assert_eq!(said.stdout.trim(), format!("Loaded image: {tag}"), "seed {seed}: {said}");
            let image = lab.run("docker", "image inspect").arg(tag).ok().json();
            assert!(ids.contains(&image[0]["Id"]), "seed {seed}");
        }
    });
}

#[test]
fn what_passes_is_the_approved_image_for_containerd() {
    needs!(CONTAINERD);
    let pair = Pair::new("registry.example/runner:v1");
    let lab = &pair.lab;
    let unwanted = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"];
    lab.write("containerd.toml", format!("version = 2\ndisabled_plugins = {unwanted:?}"));
    let top = lab.path("containerd").display().to_string();
    let flags = format!("-c containerd.toml --root {top}/root --state {top}/state -a {top}/socket");
    let _daemon = lab.run("containerd", &flags).start();
    wait_until("containerd listens", || lab.exists("containerd/socket"));
    pair.for_each_that_passes(|seed, _| {
        let ctr =
            |args: &str| lab.run("ctr", &format!("-a {top}/socket -n seed{seed} {args}")).ok();
        ctr("images import --no-unpack altered.tar");
        let listed = ctr("images list").stdout;
        let images = Vec::from_iter(listed.lines().skip(1));
        assert!(matches!(images[..], [only] if only.contains(&pair.digest)), "{seed}: {listed}");
    });
}
