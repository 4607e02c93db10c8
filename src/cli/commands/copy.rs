use std::num::NonZeroU64;

use anyhow::Result;
use bytesize::ByteSize;
use serde::Serialize;

use crate::artifact::ArtifactKind;
use crate::audit::approval::Approver;
use crate::cli::flags::{Approving, Json};
use crate::cli::{Answer, Settings, terminal};
use crate::copy::{Copied, CopyRequest};
use crate::inspect::Location;
use crate::oci::Reference;
use crate::support::phrase::count;
use crate::{launcher, ops};

/// Copies an image or a mirror between registries, archives and directories
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake copy docker://registry.example/runner:v2 update.tar --since full.tar\n  \
    tfbake copy update.tar docker://inside.example/runner:v2 --signature v2.sig --key key.pub\n  \
    tfbake copy update.tar new.tar --onto full.tar\n  \
    tfbake copy full.tar media/full.tar --split 700MB\n  \
    tfbake copy media/full.tar.001 /srv/provider-mirror\n  \
    tfbake copy provider-mirror oci-mirror://inside.example/providers"
)]
pub struct Args {
    /// A mirror directory, docker://REF, a .tar or .tar.gz archive, or an OCI layout directory;
    /// oci:DIR:TAG chooses one image of several
    #[arg(value_name = "TARGET")]
    source: Location,
    /// A directory, a .tar file, docker://REF or oci-mirror://REF; a directory keeps what it
    /// already has
    destination: Location,
    /// Write a delta: an archive without the layers that this image has
    #[arg(long, value_name = "TARGET", conflicts_with = "onto")]
    since: Option<Location>,
    /// When copying a delta, take its missing layers from this image
    #[arg(long, value_name = "TARGET")]
    onto: Option<Location>,
    /// Write the archive in parts of this size, such as 700MB; to read them, name FILE.tar.001
    #[arg(long, value_name = "SIZE", value_parser = part_size)]
    split: Option<NonZeroU64>,
    /// The name that `docker load` gives the image; can be repeated [default: the source's name]
    #[arg(long, value_name = "REF")]
    tag: Vec<Reference>,
    #[command(flatten)]
    approving: Approving,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    copied: &'a Copied,
    #[serde(skip_serializing_if = "Option::is_none")]
    approved_by: Option<Approver>,
}

fn part_size(text: &str) -> Result<NonZeroU64, &'static str> {
    let bytes = text.parse().ok().and_then(|ByteSize(bytes)| NonZeroU64::new(bytes));
    bytes.ok_or("give a size such as 100MB, which is millions of bytes, or 4GiB")
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let destination = &self.destination;
        let expected = self.approving.expectations()?;
        let request = CopyRequest {
            source: &self.source,
            destination,
            since: self.since.as_ref(),
            onto: self.onto.as_ref(),
            tags: &self.tag,
            split: self.split,
            registries: &settings.registries,
            progress: &settings.progress,
        };
        let (copied, approved_by) = ops::copy(&request, &expected)?;
        if copied.cli_config.is_some() {
            for id in &copied.added.packages {
                settings.progress.note(&format!("Added {id}"));
            }
            for pin in copied.added.others.values().flatten() {
                settings.progress.note(&format!("Added {}", pin.id().label()));
            }
            if copied.added.has(ArtifactKind::Module) {
                launcher::note_if_absent(
                    &destination.to_string(),
                    &settings.environment,
                    &settings.progress,
                );
            }
            settings.progress.note(&format!(
                "{} added to {destination}. This CLI config points `terraform init` at it:",
                copied.added.counts()
            ));
        }
        if let [parts @ .., list] = &copied.volumes[..] {
            let (first, parts) = (&copied.volumes[0], count(parts.len(), "part"));
            settings.progress.note(&format!("Wrote {parts}, from {first} on, and {list}"));
        }
        let text = || match &copied.image {
            Some(image) => format!("{image}\n"),
            None => copied.cli_config.clone().unwrap_or_default(),
        };
        terminal::report(self.output.json, &Report { copied: &copied, approved_by }, text)?;
        Ok(Answer::Yes)
    }
}
