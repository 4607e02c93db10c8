//! A delta is an image archive without the layers that the other side has.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result};

use super::labels::Labels;
use crate::oci::archive::Annotations;
use crate::oci::{Bundle, Descriptor, Digest, Reference, StoredImage};
use crate::support::error::{Problem, problem};
use crate::support::format::require_format;
use crate::support::phrase::count;

const FORMAT: u64 = 1;
const FORMAT_KEY: &str = "tfbake.delta.format";
const DIGEST_KEY: &str = "tfbake.delta.requires";
const NAME_KEY: &str = "tfbake.delta.requires-name";
const LEFT_OUT_KEY: &str = "tfbake.delta.leaves-out";

/// A delta is known by the image that it builds on.
pub struct Delta {
    pub digest: Digest,
    name: Option<Reference>,
    /// These are the layers that it leaves out, which tells a lost one from one that the other side
    /// has.
    left_out: Option<BTreeSet<Digest>>,
}

impl Delta {
    pub fn from_annotations(annotations: &Annotations) -> Result<Option<Self>> {
        let Some(format) = annotations.get(FORMAT_KEY) else { return Ok(None) };
        require_format(
            "the delta",
            format.parse().context("the delta's format is not a number")?,
            FORMAT,
        )?;
        let digest = annotations
            .get(DIGEST_KEY)
            .context("the delta does not say what it builds on")?
            .parse()?;
        let left_out = match annotations.get(LEFT_OUT_KEY) {
            Some(list) => Some(list.split_whitespace().map(str::parse).collect::<Result<_, _>>()?),
            None => None,
        };
        Ok(Some(Self {
            left_out,
            digest,
            name: annotations.get(NAME_KEY).and_then(|name| name.parse().ok()),
        }))
    }

    /// Takes out of `bundle` what `old` has, and returns the annotations that say so.
    pub fn cut(bundle: &mut Bundle, new: &StoredImage, old: &StoredImage) -> Result<Annotations> {
        let mut known: BTreeSet<Digest> = old
            .bundle()?
            .manifests()
            .flat_map(|manifest| &manifest.parsed.layers)
            .map(|layer| layer.digest)
            .collect();
        // The index layer stays, so that a delta can say what it is.
        for platform_image in new.platform_images()? {
            if let Some(labels) = Labels::of(&platform_image)?
                && let Some((layer, _)) =
                    platform_image.layers.iter().find(|(_, diff_id)| *diff_id == labels.index_layer)
            {
                known.remove(&layer.digest);
            }
        }
        let left_out = bundle.blobs.extract_if(.., |blob| known.contains(&blob.descriptor.digest));
        let left_out: Vec<String> =
            left_out.map(|blob| blob.descriptor.digest.to_string()).collect();
        let mut annotations = Annotations::new();
        annotations.insert(LEFT_OUT_KEY.to_owned(), left_out.join(" "));
        annotations.insert(FORMAT_KEY.to_owned(), FORMAT.to_string());
        annotations.insert(DIGEST_KEY.to_owned(), old.root.digest.to_string());
        if let Some(name) = old.names.first() {
            annotations.insert(NAME_KEY.to_owned(), name.to_string());
        }
        Ok(annotations)
    }

    pub fn lists_what_it_leaves_out(&self) -> bool {
        self.left_out.is_some()
    }

    /// Tells whether `image`, which is the delta's, is right to lack the blob.
    pub fn leaves_out(&self, blob: &Descriptor, image: &StoredImage) -> bool {
        self.left_out.as_ref().is_none_or(|listed| listed.contains(&blob.digest))
            && !image.store.has(blob).unwrap_or(true)
    }

    pub fn unmet(&self, place: &str, missing: usize) -> Problem {
        problem!(
            "this delta builds on {self}, and {place} is missing {} of it; nothing was changed",
            count(missing, "layer")
        )
        .hint("copy that image there first, or name a copy of it with --onto")
    }
}

impl fmt::Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => Reference { digest: Some(self.digest), ..name.clone() }.fmt(f),
            None => write!(f, "the image {}", self.digest),
        }
    }
}
