//! Publishes packages in the shape that OpenTofu's `oci_mirror` reads: a repository for each provider,
//! a tag for each version, and an index with a manifest for each platform.
//!
//! <https://opentofu.org/docs/cli/oci_registries/provider-mirror/>

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Target;
use super::copy::Copied;
use super::publish::Publisher;
use crate::artifact::Artifact;
use crate::error::{self, problem};
use crate::mirror::contents::FoundPackage;
use crate::oci::registry::Registries;
use crate::oci::{Blob, Bundle, Descriptor, Digest, Family, ImagePlatform, Manifest, Reference};
use crate::phrase::listing;
use crate::progress::Progress;
use crate::provider::{Engine, Layout, Package, PackageId};
use crate::{files, parallel, scratch};

const VERSION_INDEX: &str = "application/vnd.opentofu.provider";
const PLATFORM_MANIFEST: &str = "application/vnd.opentofu.provider-target";
const EMPTY: &str = "application/vnd.oci.empty.v1+json";

pub fn repository(prefix: &str, rest: &str) -> Result<Reference> {
    let reference: Reference = format!("{prefix}/{rest}").parse()?;
    ensure!(
        prefix.to_lowercase().starts_with(&reference.host),
        "oci-mirror:// must be followed by a registry's host"
    );
    Ok(reference)
}

pub fn publish(
    source: &Target,
    prefix: &str,
    registries: &Registries,
    progress: &Progress,
) -> Result<Copied> {
    source.require_whole()?;
    let holdings = source.read_vetted()?;
    let packages = holdings.stored_packages();
    ensure!(!packages.is_empty(), "{} holds no providers", source.name);
    let is_packed = packages.values().all(|found| found.layout == Layout::Packed);
    ensure!(
        is_packed,
        problem!("{} is unpacked, and an OCI mirror serves zips", source.name)
            .hint("make a packed mirror, and copy that")
    );

    if !holdings.modules.is_empty() {
        progress.warn(&format!(
            "an OCI mirror serves providers alone, so the modules of {} are left behind; copy it \
             to a directory too, for `tfbake exec`",
            source.name
        ));
    }

    let tags = error::all(packages.keys().map(|id| tag_of(prefix, id)))?;

    let scratch = scratch::folder()?;
    let mut zips = BTreeMap::new();
    for view in &holdings.views {
        let artifacts: Vec<Artifact> =
            view.contents.packages.values().map(FoundPackage::artifact).collect();
        zips.extend(view.extract(&artifacts, &scratch, &source.name)?);
    }
    let mut versions = BTreeMap::<String, TaggedVersion>::new();
    for (found, tag) in packages.values().zip(tags) {
        let zip = zips[&found.package.id().artifact_id()].clone();
        let version =
            versions.entry(tag.to_string()).or_insert(TaggedVersion { tag, zips: Vec::new() });
        version.zips.push((&found.package, zip));
    }

    // Every version is worked out before the first tag moves.
    let versions: Vec<TaggedVersion> = versions.into_values().collect();
    let updates = error::all(parallel::map(&versions, |version| version.update(registries)))?;
    let tags = error::all(parallel::map(&updates, |update| {
        update.publisher.publish(&update.bundle, |_| {})
    }))?;

    let hosts: BTreeSet<_> = packages.keys().map(|id| &id.address.host).collect();
    if !hosts.contains(&Engine::OpenTofu.default_host())
        && hosts.contains(&Engine::Terraform.default_host())
    {
        progress.warn(
            "only OpenTofu reads an OCI mirror, and these are Terraform's addresses; make the \
             mirror with --engine opentofu",
        );
    }
    Ok(Copied {
        packages: updates.into_iter().flat_map(|update| update.added).collect(),
        tags: tags.into_iter().flatten().collect(),
        cli_config: Some(cli_config(prefix)),
        ..Copied::default()
    })
}

fn tag_of(prefix: &str, id: &PackageId) -> Result<Reference> {
    let name = format!("{}:{}", id.address, id.version.to_string().replace('+', "_"));
    repository(prefix, &name).with_context(|| {
        format!(
            "{} cannot be a repository's name, as a host with a port or in Unicode cannot",
            id.address
        )
    })
}

fn cli_config(prefix: &str) -> String {
    format!(
        r#"provider_installation {{
  oci_mirror {{
    repository_template = "{prefix}/${{hostname}}/${{namespace}}/${{type}}"
    include             = ["*/*/*"]
  }}
}}
"#
    )
}

/// One version of one provider, with the zip of each of its platforms.
struct TaggedVersion<'a> {
    tag: Reference,
    zips: Vec<(&'a Package, PathBuf)>,
}

/// A version's index, ready to be pushed.
struct TagUpdate {
    publisher: Publisher,
    bundle: Bundle,
    added: Vec<PackageId>,
}

impl TaggedVersion<'_> {
    /// The platforms that the tag has already stay in its index.
    fn update(&self, registries: &Registries) -> Result<TagUpdate> {
        let publisher = Publisher::new(std::slice::from_ref(&self.tag), registries)?;
        if let Some(problem) = publisher.unreadable() {
            ensure!(
                publisher.repository().lacks_tag(&self.tag.selector())?,
                problem!("{problem}; writing {} could drop the platforms that it has", self.tag)
                    .hint("use a login that may read the repository too, or delete that tag")
            );
        }
        let before = publisher.previous_images().pop().map(|image| image.root);
        let mut entries = Vec::new();
        if let Some(before) = &before {
            let is_provider = before.parsed.artifact_type.as_deref() == Some(VERSION_INDEX);
            ensure!(is_provider, "{} exists, and is not a provider", self.tag);
            entries = before.parsed.manifests.clone();
        }

        let mut children = Vec::new();
        let mut blobs = Vec::new();
        let mut added = Vec::new();
        for (package, zip) in &self.zips {
            let zip = zip_blob(package, zip.clone())?;
            let platform = Some(ImagePlatform::from(&package.id().platform));
            if let Some(entry) = entries.iter().find(|entry| entry.platform == platform) {
                require_same_zip(&publisher, entry, &zip)?;
                continue;
            }
            let config = Blob::of_bytes(EMPTY, "config", b"{}".to_vec());
            let layers = vec![zip.descriptor.clone()];
            let mut manifest = Manifest::image(Family::Oci, config.descriptor.clone(), layers);
            manifest.artifact_type = Some(PLATFORM_MANIFEST.to_owned());
            let manifest = manifest.seal()?;
            entries.push(Descriptor { platform, ..manifest.descriptor() });
            children.push(manifest);
            blobs.extend([config, zip]);
            added.push(package.id().clone());
        }

        entries.sort_by_key(|entry| entry.platform.as_ref().map(ImagePlatform::to_string));
        let index = match before {
            Some(unchanged) if added.is_empty() => unchanged,
            _ => Manifest {
                artifact_type: Some(VERSION_INDEX.to_owned()),
                ..Manifest::index(Family::Oci, entries)
            }
            .seal()?,
        };
        Ok(TagUpdate { publisher, bundle: Bundle::new(index, children, blobs), added })
    }
}

fn zip_blob(package: &Package, zip: PathBuf) -> Result<Blob> {
    let digest = Digest(package.hashes().zh.context("a zip has a hash")?);
    let descriptor = Descriptor::new("archive/zip", digest, package.size);
    Ok(Blob::new(descriptor, package.id().to_string(), move |out| {
        files::copy(&mut files::open(&zip)?, out)?;
        Ok(())
    }))
}

/// `entry` is what the index has for the zip's platform.
fn require_same_zip(publisher: &Publisher, entry: &Descriptor, zip: &Blob) -> Result<()> {
    let manifest = publisher.repository().manifest(&entry.digest.to_string())?;
    let theirs = manifest.map(|manifest| manifest.parsed.layers).unwrap_or_default();
    let ours = zip.descriptor.digest;
    if theirs.iter().any(|layer| layer.digest == ours) {
        return Ok(());
    }
    let found = listing(theirs.iter().map(|layer| layer.digest));
    Err(problem!(
        "{} is there with other bytes: it is {found}, and the package is {ours}",
        zip.label
    )
    .hint("nothing was replaced; delete that tag to replace it")
    .verdict()
    .into())
}
