//! A project whose last release is in a registry, and ways to forge that release.

use flate2::read::MultiGzDecoder;
use serde_json::json;

use super::altering::{Item, file, tar_of};
use super::front::Front;
use super::images::{Archive, entries};
use super::{Lab, Run};

pub const BEFORE: [(&str, &str); 3] =
    [("acme/widget", "1.2.0"), ("hashicorp/random", "3.7.2"), ("hashicorp/tls", "4.0.6")];

/// A project whose last release is in a registry.
pub struct Released {
    pub lab: Lab,
    pub front: Front,
    pub tag: String,
}

impl Released {
    pub fn new() -> Self {
        Self::of(Lab::requiring(&BEFORE))
    }

    pub fn of(lab: Lab) -> Self {
        let front = Front::new(&lab, |_| None);
        let released = Self { tag: format!("{}/team/runner:v1", front.host), lab, front };
        released.lab.tfbake("mirror").ok();
        released.build("--push --locked").ok();
        released
    }

    pub fn build(&self, flags: &str) -> Run {
        self.lab.tfbake(&format!("build --base scratch --tag {} {flags}", self.tag))
    }

    pub fn upgrade_tls(&self) {
        self.lab.replace("unit/main.tf", "4.0.6", "4.1.0");
        self.lab.tfbake("mirror").ok();
    }

    pub fn empty_the_runner(&self) {
        self.lab.remove("../cache provider-mirror .terraformrc");
        self.lab.take_requests();
        self.front.take_requests();
    }

    /// That of a full build on an empty runner, which is then left empty again.
    pub fn full_digest(&self) -> String {
        self.empty_the_runner();
        let digest = self.build("--locked --output full.tar").ok().digest();
        self.empty_the_runner();
        digest
    }

    pub fn release(&self, flags: &str) -> Run {
        self.build(&format!("--push --locked --no-mirror {flags}"))
    }

    pub fn downloads(&self) -> Vec<String> {
        let name = |path: &String| path.rsplit('/').next().unwrap().to_owned();
        self.lab.take_paths(".zip").iter().map(name).collect()
    }

    /// Pushes the image of `full.tar` to the tag, as someone else has changed it.
    pub fn overwrite(&self, change: impl FnOnce(Archive) -> Archive) {
        self.lab.save("forged.tar", &change(self.lab.archive("full.tar")));
        let to = format!("docker://{}/team/runner:v1", self.front.behind.host);
        self.lab
            .skopeo(&format!("copy -q --dest-tls-verify=false oci-archive:forged.tar {to}"))
            .ok();
    }
}

/// The small layer of `archive`, with each file as `change` makes it.
pub fn with_small_layer(archive: Archive, change: impl Fn(&str, String) -> String) -> Archive {
    let small = entries(MultiGzDecoder::new(*archive.layers().last().unwrap()));
    let mut items = Vec::new();
    for (name, (_, bytes)) in small {
        let item = match String::from_utf8(bytes) {
            _ if name.ends_with('/') => Item::Folder,
            Ok(text) => file(change(&name, text)),
            Err(binary) => file(binary.into_bytes()),
        };
        items.push((change("", name), item));
    }
    let position = archive.layers().len() - 1;
    with_other_layer(archive, position, tar_of(&items))
}

pub fn with_other_layer(archive: Archive, position: usize, tar: Vec<u8>) -> Archive {
    archive.edit(|archive, manifest, config| {
        let layer = &mut manifest["layers"][position];
        layer["mediaType"] = json!("application/vnd.oci.image.layer.v1.tar");
        archive.store(layer, tar);
        let diff_id = &mut config["rootfs"]["diff_ids"][position];
        let old = std::mem::replace(diff_id, layer["digest"].clone());
        let label = &mut config["config"]["Labels"]["tfbake.index-layer"];
        if *label == old {
            *label = layer["digest"].clone();
        }
    })
}

pub fn with_oci_types() -> Released {
    let lab = Lab::requiring(&BEFORE);
    lab.write("tfbake.toml", "[image]\nmedia_types = 'oci'");
    Released::of(lab)
}
