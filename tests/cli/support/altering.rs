//! Archives altered as a Dockerfile, a damaged medium or a forger would alter them.

use serde_json::{Value, json};
use tar::EntryType;

use super::Lab;
use super::images::Archive;
use crate::upstream::package::sha256;

/// An item is one entry of a tar, whose name is written as it is given.
#[derive(Clone, Debug)]
pub enum Item {
    File(Vec<u8>),
    Program(Vec<u8>),
    Folder,
    FolderWithMode(u32),
    Symlink(String),
    HardLink(String),
    /// A file with one more PAX record.
    Marked(&'static str, &'static str),
}

pub fn file(content: impl AsRef<[u8]>) -> Item {
    Item::File(content.as_ref().to_vec())
}

pub fn link(target: &str) -> Item {
    Item::Symlink(target.to_owned())
}

/// Every name goes into a PAX header, under a short name that means nothing.
pub fn tar_of(items: &[(impl AsRef<str>, Item)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, item) in items {
        let (kind, mode, data, link): (_, _, &[u8], &str) = match item {
            Item::File(data) => (EntryType::Regular, 0o644, data, ""),
            Item::Program(data) => (EntryType::Regular, 0o755, data, ""),
            Item::Marked(..) => (EntryType::Regular, 0o644, &[], ""),
            Item::FolderWithMode(mode) => (EntryType::Directory, *mode, &[], ""),
            Item::Folder => (EntryType::Directory, 0o755, &[], ""),
            Item::Symlink(target) => (EntryType::Symlink, 0o777, &[], target),
            Item::HardLink(target) => (EntryType::Link, 0o644, &[], target),
        };
        let mut records = vec![("path", name.as_ref().as_bytes()), ("linkpath", link.as_bytes())];
        records.retain(|(_, value)| !value.is_empty());
        if let Item::Marked(key, value) = item {
            records.push((key, value.as_bytes()));
        }
        tar.append_pax_extensions(records).unwrap();
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(data.len() as u64);
        tar.append_data(&mut header, "note", data).unwrap();
    }
    tar.into_inner().unwrap()
}

pub fn blob_name(descriptor: &Value) -> String {
    format!("blobs/{}", descriptor["digest"].as_str().unwrap().replace(':', "/"))
}

impl Archive {
    pub fn items(&self) -> Vec<(String, Item)> {
        self.0.iter().map(|(name, (_, content))| (name.clone(), file(content))).collect()
    }

    pub fn layer_names(&self) -> Vec<String> {
        self.manifest()["layers"].as_array().unwrap().iter().map(blob_name).collect()
    }

    pub fn store(&mut self, descriptor: &mut Value, bytes: Vec<u8>) {
        descriptor["digest"] = json!(format!("sha256:{}", sha256(&bytes)));
        descriptor["size"] = json!(bytes.len());
        self.0.insert(blob_name(descriptor), (0o644, bytes));
    }

    /// Changes the manifest and the config, and all that names them.
    pub fn edit(mut self, change: impl FnOnce(&mut Self, &mut Value, &mut Value)) -> Self {
        let (mut manifest, mut config) = (self.manifest(), self.config());
        let mut index = self.index();
        for replaced in [&manifest["config"], &index["manifests"][0]] {
            self.0.remove(&blob_name(replaced));
        }
        change(&mut self, &mut manifest, &mut config);
        self.store(&mut manifest["config"], config.to_string().into());
        self.store(&mut index["manifests"][0], manifest.to_string().into());
        self.0.insert("index.json".to_owned(), (0o644, index.to_string().into()));
        let for_docker =
            json!([{"Config": blob_name(&manifest["config"]), "Layers": self.layer_names()}]);
        self.0.insert("manifest.json".to_owned(), (0o644, for_docker.to_string().into()));
        self
    }

    /// `depth` is the number of layers that are to lie above the new one.
    pub fn with_layer_at(self, depth: usize, items: &[(impl AsRef<str>, Item)]) -> Self {
        self.edit(|archive, manifest, config| {
            let mut layer = json!({"mediaType": "application/vnd.oci.image.layer.v1.tar"});
            archive.store(&mut layer, tar_of(items));
            let diff_ids = config["rootfs"]["diff_ids"].as_array_mut().unwrap();
            let position = diff_ids.len() - depth;
            diff_ids.insert(position, layer["digest"].clone());
            config["history"].as_array_mut().unwrap().push(json!({}));
            manifest["layers"].as_array_mut().unwrap().insert(position, layer);
        })
    }

    pub fn with_layer(self, items: &[(impl AsRef<str>, Item)]) -> Self {
        self.with_layer_at(0, items)
    }
}

impl Lab {
    pub fn save(&self, name: &str, archive: &Archive) {
        self.write(name, tar_of(&archive.items()));
    }

    /// Writes `altered.tar`, which is `runner.tar` with one more layer.
    pub fn alter(&self, items: &[(impl AsRef<str>, Item)]) {
        self.save("altered.tar", &self.archive("runner.tar").with_layer(items));
    }
}
