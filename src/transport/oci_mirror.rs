//! Publishes packages in the shape that OpenTofu's `oci_mirror` reads: a repository for each provider,
//! a tag for each version, and an index with a manifest for each platform.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Target;
use super::copy::Copied;
use super::publish::Publisher;
use crate::error::{self, problem};
use crate::mirror::contents::Held;
use crate::oci::registry::Registries;
use crate::oci::{Blob, Bundle, Descriptor, Digest, Family, ImagePlatform, Manifest, Reference};
use crate::phrase::listing;
use crate::progress::Progress;
use crate::provider::{Engine, Layout, PackageId};
use crate::{files, parallel, scratch};

const RELEASE: &str = "application/vnd.opentofu.provider";
const BUILD: &str = "application/vnd.opentofu.provider-target";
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
    let views = source.views()?;
    super::require_usable(&views)?;
    let packages = super::packages(&views);
    ensure!(!packages.is_empty(), "{} holds no providers", source.name);
    let is_packed = packages.values().all(|held| held.layout == Layout::Packed);
    ensure!(
        is_packed,
        problem!("{} is unpacked, and an OCI mirror serves zips", source.name)
            .hint("make a packed mirror, and copy that")
    );

    let mut releases =
        BTreeMap::<String, (Reference, BTreeMap<&PackageId, (&Held, PathBuf)>)>::new();
    let tag = |id: &PackageId| {
        let name = format!("{}:{}", id.address, id.version.to_string().replace('+', "_"));
        repository(prefix, &name).with_context(|| {
            format!(
                "{} cannot be a repository's name, as a host with a port or in Unicode cannot",
                id.address
            )
        })
    };
    error::all(packages.keys().map(|id| tag(id)))?;
    let scratch = scratch::folder()?;
    for view in &views {
        for (held, zip) in
            source.extract(view, &view.contents.packages.values().collect::<Vec<_>>(), &scratch)?
        {
            let tag = tag(held.package.id())?;
            releases
                .entry(tag.to_string())
                .or_insert((tag, BTreeMap::new()))
                .1
                .insert(held.package.id(), (held, zip));
        }
    }
    let releases: Vec<_> = releases.into_values().collect();
    let prepared = error::all(parallel::map(&releases, |(tag, builds)| {
        let publisher = Publisher::new(std::slice::from_ref(tag), registries)?;
        let (bundle, added) = release(&publisher, builds.values())?;
        Ok((publisher, bundle, added))
    }))?;
    let tags = error::all(parallel::map(&prepared, |(publisher, bundle, _)| {
        publisher.publish(bundle, |_| {})
    }))?;

    let hosts: BTreeSet<_> = packages.keys().map(|id| &id.address.host).collect();
    if !hosts.contains(&Engine::OpenTofu.default_host())
        && hosts.contains(&Engine::Terraform.default_host())
    {
        progress.warn("only OpenTofu reads an OCI mirror, and these are Terraform's addresses; make the mirror with --engine opentofu");
    }
    let cli_config = format!(
        "provider_installation {{\n  oci_mirror {{\n    repository_template = \"{prefix}/${{hostname}}/${{namespace}}/${{type}}\"\n    include             = [\"*/*/*\"]\n  }}\n}}\n"
    );
    let packages = prepared.into_iter().flat_map(|(_, _, added)| added).collect();
    Ok(Copied {
        packages,
        tags: tags.into_iter().flatten().collect(),
        cli_config: Some(cli_config),
        ..Copied::default()
    })
}

/// One version's index, with the platforms that the tag has already. Also returns what is new in it.
fn release<'a>(
    publisher: &Publisher,
    builds: impl Iterator<Item = &'a (&'a Held, PathBuf)>,
) -> Result<(Bundle, Vec<PackageId>)> {
    let before = publisher.previous_images().pop();
    let is_release = before
        .as_ref()
        .is_none_or(|image| image.root.parsed.artifact_type.as_deref() == Some(RELEASE));
    ensure!(
        is_release,
        "{} exists, and is not a provider",
        listing(before.iter().flat_map(|image| &image.names))
    );
    let mut entries =
        before.as_ref().map(|image| image.root.parsed.manifests.clone()).unwrap_or_default();
    let (mut children, mut blobs, mut added) = (Vec::new(), Vec::new(), Vec::new());
    for (held, zip) in builds {
        let (id, zip) = (held.package.id(), zip.clone());
        let descriptor = Descriptor::new(
            "archive/zip",
            Digest(held.package.hashes().zh.context("a zip has a hash")?),
            held.package.size,
        );
        let platform = Some(ImagePlatform::from(&id.platform));
        if let Some(entry) = entries.iter().find(|entry| entry.platform == platform) {
            let theirs = publisher
                .repository()
                .manifest(&entry.digest.to_string())?
                .map(|manifest| manifest.parsed.layers)
                .unwrap_or_default();
            let found = listing(theirs.iter().map(|layer| layer.digest));
            let other_bytes = problem!(
                "{id} is there with other bytes: it is {found}, and the package is {}",
                descriptor.digest
            );
            ensure!(
                theirs.iter().any(|layer| layer.digest == descriptor.digest),
                other_bytes.hint("nothing was replaced; delete that tag to replace it").verdict()
            );
            continue;
        }
        let config = Blob::of_bytes(EMPTY, "config", b"{}".to_vec());
        let manifest = Manifest {
            artifact_type: Some(BUILD.to_owned()),
            ..Manifest::image(Family::Oci, config.descriptor.clone(), vec![descriptor.clone()])
        }
        .seal()?;
        entries.push(Descriptor { platform, ..manifest.descriptor() });
        children.push(manifest);
        blobs.extend([
            config,
            Blob::new(descriptor, id.to_string(), move |out| {
                Ok(files::copy(&mut files::open(&zip)?, out).map(drop)?)
            }),
        ]);
        added.push(id.clone());
    }
    entries.sort_by_key(|entry| entry.platform.as_ref().map(ImagePlatform::to_string));
    let index = match before.filter(|_| added.is_empty()) {
        Some(unchanged) => unchanged.root,
        None => Manifest {
            artifact_type: Some(RELEASE.to_owned()),
            ..Manifest::index(Family::Oci, entries)
        }
        .seal()?,
    };
    Ok((Bundle::new(index, children, blobs), added))
}
