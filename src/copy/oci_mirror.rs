//! Publishes packages in the shape that OpenTofu's `oci_mirror` reads: a repository for each provider,
//! a tag for each version, and an index with a manifest for each platform.
//!
//! <https://opentofu.org/docs/cli/oci_registries/provider-mirror/>

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Copied, Target, vetting};
use crate::artifact::{Artifact, ArtifactId, ArtifactKind, ArtifactList};
use crate::inspect::TargetContents;
use crate::oci::registry::Registries;
use crate::oci::{
    Blob, Bundle, Descriptor, Digest, ImagePlatform, Manifest, MediaTypes, Publisher, Reference,
    Store,
};
use crate::provider::{Engine, Layout, Package, PackageId};
use crate::support::error::{self, problem};
use crate::support::files::{self, Staging};
use crate::support::phrase::listing;
use crate::support::progress::Progress;
use crate::support::{parallel, scratch};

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
    let contents = vetting::read_vetted(source)?;
    let artifacts = contents.stored();
    let packages = Vec::from_iter(artifacts.packages());
    ensure!(!packages.is_empty(), "{} contains no providers", source.name);
    let is_packed = packages.iter().all(|found| found.layout == Layout::Packed);
    ensure!(
        is_packed,
        problem!("{} is unpacked, and an OCI mirror serves zips", source.name)
            .hint("make a packed mirror, and copy that")
    );

    let kinds = BTreeSet::from_iter(artifacts.iter().map(|artifact| artifact.id().kind()));
    for kind in kinds.into_iter().filter(|kind| *kind != ArtifactKind::Package) {
        progress.warn(&format!(
            "an OCI mirror serves only providers, so the {}s of {} are not copied\n\
             copy it to a directory too, for `tfbake exec`",
            kind.noun(),
            source.name
        ));
    }

    let tags = error::all(artifacts.package_ids().map(|id| tag_of(prefix, id)))?;

    let mut versions = BTreeMap::<String, TaggedVersion>::new();
    for (found, tag) in packages.iter().zip(tags) {
        let version =
            versions.entry(tag.to_string()).or_insert(TaggedVersion { tag, packages: Vec::new() });
        version.packages.push(&found.package);
    }

    // Every version is worked out, and every zip that is to go is checked, before the first tag moves.
    let versions: Vec<TaggedVersion> = versions.into_values().collect();
    let mut updates = error::all(parallel::map(&versions, |version| version.update(registries)))?;
    let scratch = scratch::folder()?;
    let lacking = updates.iter().flat_map(|update| &update.lacking).map(|package| package.id());
    let zips = extract(&contents, &lacking.collect(), &scratch, &source.name)?;
    for TagUpdate { bundle, lacking, .. } in &mut updates {
        for package in lacking {
            let zip = zips[&package.id().into()].clone();
            let content = move |out: &mut dyn Write| files::copy_from(&zip, out);
            bundle.blobs.push(Blob::new(
                descriptor_of(package)?,
                package.id().to_string(),
                content,
            ));
        }
    }
    let tags = error::all(parallel::map(&updates, |update| {
        update.publisher.publish(&update.bundle, |_| {})
    }))?;

    let hosts: BTreeSet<_> = artifacts.package_ids().map(|id| &id.address.host).collect();
    if !hosts.contains(&Engine::OpenTofu.default_host())
        && hosts.contains(&Engine::Terraform.default_host())
    {
        progress.warn(
            "only OpenTofu reads an OCI mirror, but these providers have Terraform's addresses\n\
             make the mirror with --engine opentofu",
        );
    }
    let packages = updates.into_iter().flat_map(|update| update.added).collect();
    Ok(Copied {
        added: ArtifactList { packages, ..ArtifactList::default() },
        tags: tags.into_iter().flatten().collect(),
        cli_config: Some(cli_config(prefix)),
        ..Copied::default()
    })
}

fn extract(
    contents: &TargetContents,
    wanted: &BTreeSet<&PackageId>,
    scratch: &Staging,
    source: &str,
) -> Result<BTreeMap<ArtifactId, PathBuf>> {
    let mut zips = BTreeMap::new();
    for view in &contents.views {
        let found =
            wanted.iter().filter_map(|id| view.contents.artifacts.get(&ArtifactId::from(*id)));
        let artifacts: Vec<Artifact> = found.cloned().collect();
        zips.extend(view.extract(&artifacts, scratch, source)?);
    }
    Ok(zips)
}

fn tag_of(prefix: &str, id: &PackageId) -> Result<Reference> {
    let name = format!("{}:{}", id.address, id.version.to_string().replace('+', "_"));
    repository(prefix, &name).with_context(|| {
        format!(
            "{} cannot be a repository's name, because its host has a port or Unicode letters",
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

/// This is one version of one provider, with the package of each of its platforms.
struct TaggedVersion<'a> {
    tag: Reference,
    packages: Vec<&'a Package>,
}

/// This is a version's index, ready to be pushed except for its zips.
struct TagUpdate<'a> {
    publisher: Publisher,
    bundle: Bundle,
    added: Vec<PackageId>,
    /// These are the ones whose zip the repository does not have.
    lacking: Vec<&'a Package>,
}

impl<'a> TaggedVersion<'a> {
    /// The platforms that the tag has already stay in its index.
    fn update(&self, registries: &Registries) -> Result<TagUpdate<'a>> {
        let publisher = Publisher::new(std::slice::from_ref(&self.tag), registries)?;
        if let Some(problem) = publisher.unreadable() {
            ensure!(
                publisher.repository().lacks_tag(&self.tag.selector())?,
                problem!("{problem}; writing {} could remove the platforms that it has", self.tag)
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
        let mut lacking = Vec::new();
        for &package in &self.packages {
            let zip = descriptor_of(package)?;
            let platform = Some(ImagePlatform::from(&package.id().platform));
            if let Some(entry) = entries.iter().find(|entry| entry.platform == platform) {
                require_same_zip(&publisher, entry, package.id(), zip.digest)?;
                continue;
            }
            if !publisher.repository().has(&zip)? {
                lacking.push(package);
            }
            let config = Blob::of_bytes(EMPTY, "config", b"{}".to_vec());
            let mut manifest =
                Manifest::image(MediaTypes::Oci, config.descriptor.clone(), vec![zip]);
            manifest.artifact_type = Some(PLATFORM_MANIFEST.to_owned());
            let manifest = manifest.seal()?;
            entries.push(Descriptor { platform, ..manifest.descriptor() });
            children.push(manifest);
            blobs.push(config);
            added.push(package.id().clone());
        }

        entries.sort_by_key(|entry| entry.platform.as_ref().map(ImagePlatform::to_string));
        let index = match before {
            Some(unchanged) if added.is_empty() => unchanged,
            _ => Manifest {
                artifact_type: Some(VERSION_INDEX.to_owned()),
                ..Manifest::index(MediaTypes::Oci, entries)
            }
            .seal()?,
        };
        Ok(TagUpdate { publisher, bundle: Bundle::new(index, children, blobs), added, lacking })
    }
}

fn descriptor_of(package: &Package) -> Result<Descriptor> {
    let digest = Digest(package.hashes().zh.context("a zip has a hash")?);
    Ok(Descriptor::new("archive/zip", digest, package.size))
}

/// `entry` is what the index has for the zip's platform.
fn require_same_zip(
    publisher: &Publisher,
    entry: &Descriptor,
    id: &PackageId,
    ours: Digest,
) -> Result<()> {
    let manifest = publisher.repository().manifest(&entry.digest.to_string())?;
    let theirs = manifest.map(|manifest| manifest.parsed.layers).unwrap_or_default();
    if theirs.iter().any(|layer| layer.digest == ours) {
        return Ok(());
    }
    let found = listing(theirs.iter().map(|layer| layer.digest));
    Err(problem!(
        "{id} is already there with different bytes: it is {found}, and the package is {ours}"
    )
    .hint("nothing was replaced; delete that tag to replace it")
    .verdict()
    .into())
}
