//! Blobs as recipes for their bytes, so that none is held in memory.

use std::io::{Read, Write};
use std::sync::Arc;

use anyhow::Result;

use super::registry::Repository;
use super::{Descriptor, Digest, RawManifest, Store};
use crate::support::error::{Problem, problem};
use crate::support::files;
use crate::support::hash::Hashing;

type Content = dyn Fn(&mut dyn Write) -> Result<()> + Send + Sync;

/// A blob is a layer or a config, with a way to write its bytes.
#[derive(Clone)]
pub struct Blob {
    pub descriptor: Descriptor,
    /// This is what progress lines call it.
    pub label: String,
    /// This is a repository that has it, from which it may be mounted.
    pub home: Option<Repository>,
    content: Arc<Content>,
    checks_itself: bool,
    explain_mismatch: Arc<dyn Fn() -> Option<anyhow::Error> + Send + Sync>,
}

impl Descriptor {
    pub fn require_match<T>(&self, seen: &Hashing<T>) -> Result<(), Problem> {
        if (Digest(seen.hash()), seen.size()) == (self.digest, self.size) {
            return Ok(());
        }
        let problem = problem!(
            "a blob is damaged: expected {} of {} bytes, got {} of {}",
            self.digest,
            self.size,
            Digest(seen.hash()),
            seen.size()
        );
        Err(problem
            .hint("get a new copy of the image; `tfbake verify` names what is wrong in this one")
            .verdict())
    }
}

impl Blob {
    pub fn new(
        descriptor: Descriptor,
        label: String,
        content: impl Fn(&mut dyn Write) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            descriptor,
            label,
            home: None,
            checks_itself: false,
            content: Arc::new(content),
            explain_mismatch: Arc::new(|| None),
        }
    }

    /// Lets the maker of a blob say what went wrong, where it knows better than the digest.
    pub fn on_mismatch(
        self,
        explain: impl Fn() -> Option<anyhow::Error> + Send + Sync + 'static,
    ) -> Self {
        Self { explain_mismatch: Arc::new(explain), ..self }
    }

    /// Marks a blob whose content fails by itself where it is not what was hashed.
    pub fn self_checked(self) -> Self {
        Self { checks_itself: true, ..self }
    }

    pub fn stored(store: Arc<dyn Store>, descriptor: &Descriptor, label: String) -> Self {
        let home = store.repository().cloned();
        let wanted = descriptor.clone();
        let content = move |out: &mut dyn Write| {
            files::copy(&mut store.open(&wanted)?.take(wanted.size), out)?;
            Ok(())
        };
        Self { home, ..Self::new(descriptor.clone(), label, content) }
    }

    pub fn of_bytes(media_type: &str, label: &str, bytes: Vec<u8>) -> Self {
        Self::new(
            Descriptor::new(media_type, Digest::of(&bytes), bytes.len() as u64),
            label.to_owned(),
            move |out| Ok(out.write_all(&bytes)?),
        )
    }

    /// Fails at the end if the bytes were not those of the descriptor.
    pub fn write_to(&self, out: &mut dyn Write) -> Result<()> {
        if self.checks_itself {
            return (self.content)(out);
        }
        let mut hashing = Hashing::new(out);
        (self.content)(&mut hashing)?;
        self.descriptor
            .require_match(&hashing)
            .map_err(|problem| (self.explain_mismatch)().unwrap_or_else(|| problem.into()))
    }
}

/// A bundle is an image with all that it needs, ready to be written somewhere.
#[derive(Clone)]
pub struct Bundle {
    pub root: RawManifest,
    /// These are the manifests of an index. Each comes before any that lists it.
    pub children: Vec<RawManifest>,
    pub blobs: Vec<Blob>,
}

impl Bundle {
    pub fn new(root: RawManifest, children: Vec<RawManifest>, mut blobs: Vec<Blob>) -> Self {
        let mut seen = std::collections::BTreeSet::new();
        blobs.retain(|blob| seen.insert(blob.descriptor.digest));
        Self { root, children, blobs }
    }

    pub fn size(&self) -> u64 {
        self.blobs.iter().map(|blob| blob.descriptor.size).fold(0, u64::saturating_add)
    }

    pub fn manifests(&self) -> impl Iterator<Item = &RawManifest> {
        self.children.iter().chain([&self.root])
    }
}
