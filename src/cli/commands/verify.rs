use anyhow::Result;
use serde::Serialize;

use crate::artifact::ArtifactPin;
use crate::audit::verify::{CheckedPackage, Expectations, VerifyReport};
use crate::cli::flags::{Approving, Json};
use crate::cli::{Answer, Settings, terminal};
use crate::inspect::Location;
use crate::mirror::inventory_check::Signature;
use crate::ops;
use crate::support::phrase::{count, on_one_line};

/// Reads every byte of a mirror or an image; it rechecks blobs, packages, modules, tools, indexes,
/// the publishers' signatures, the CLI config and the launcher
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tfbake verify runner.tar --digest sha256:9f86d0…\n  \
    tfbake verify runner.tar.001 --signature runner.sig --key officer.pub --require-signature\n\n\
    Without --digest or --signature it shows that the target is consistent, and not where it \
    came from.")]
pub struct Args {
    /// A mirror directory, an archive or docker://REF; an archive is a .tar, a .tar.gz or an OCI
    /// layout directory
    target: Location,
    #[command(flatten)]
    approving: Approving,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    ok: bool,
    #[serde(flatten)]
    report: &'a VerifyReport,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let expected = self.approving.expectations()?;
        let report =
            ops::verify(&self.target, &expected, &settings.registries, &settings.progress)?;
        let ok = report.problems.is_empty();
        terminal::report(self.output.json, &JsonReport { ok, report: &report }, || {
            self.text(&report, &expected)
        })?;
        Ok(ok.into())
    }

    fn text(&self, report: &VerifyReport, expected: &Expectations) -> String {
        let row = |CheckedPackage { id, trust, signature }: &CheckedPackage| {
            let remark = match signature {
                Signature::None => "",
                Signature::Rechecked => "; signature rechecked",
                Signature::ZipNotKept => {
                    "; h1 checked, but the signature cannot be rechecked without the published zip"
                }
                Signature::NotStored => {
                    "; the signature cannot be rechecked, as it came from a source without one"
                }
            };
            [
                id.address.to_string(),
                id.version.to_string(),
                id.platform.to_string(),
                on_one_line(&format!("{trust}{remark}")),
            ]
        };
        let mut out =
            terminal::table("", &report.passed.packages.iter().map(row).collect::<Vec<_>>());
        for pins in report.passed.others.values() {
            out += &terminal::table("", &Vec::from_iter(pins.iter().map(ArtifactPin::columns)));
        }
        out.extend(report.approved_by.iter().map(|by| format!("The digest is signed by {by}\n")));
        out.extend(report.notes.iter().map(|note| format!("Note: {}\n", on_one_line(note))));
        out.extend(
            report.problems.iter().map(|problem| format!("FAILED {}\n", on_one_line(problem))),
        );
        format!("{out}{} {}\n", self.target, conclusion(report, expected))
    }
}

/// Only what has been read to its last byte is called whole.
fn conclusion(report: &VerifyReport, expected: &Expectations) -> String {
    if report.is_unapproved {
        return "is NOT the image that was approved; do not import it".to_owned();
    }
    if report.is_unread {
        return "was not verified".to_owned();
    }
    if !report.problems.is_empty() {
        return format!("has {}; copy or build it again", count(report.problems.len(), "problem"));
    }
    let packages = report.passed.counts();
    let Some(digest) = report.digest else { return format!("is whole, with {packages}") };
    if report.builds_on.is_some() {
        format!(
            "is a delta of the image {digest}; what it carries is intact, with {packages}. \
                 Verify the image once it is imported"
        )
    } else if let Some(absent) = &report.left_out {
        format!("is the image {digest} without {absent}; the rest is intact, with {packages}")
    } else if expected.name_an_image() {
        format!("is whole, with {packages}, and is the image {digest}")
    } else {
        format!(
            "is whole, with {packages}. Its digest is {digest}; only --digest or --signature \
                 shows where it came from"
        )
    }
}
