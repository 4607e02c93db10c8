use anyhow::Result;
use serde::Serialize;

use crate::audit::verify::{CheckedPackage, Expectations, VerifyReport};
use crate::cli::flags::{Approving, Json};
use crate::cli::pin_table::{self, PinTable};
use crate::cli::{Answer, Settings, terminal};
use crate::inspect::Location;
use crate::mirror::inventory_check::Signature;
use crate::ops;
use crate::support::layout;
use crate::support::phrase::{count, on_one_line};

/// Verifies every byte of a mirror or an image, and the publishers' signatures
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tfbake verify runner.tar --digest sha256:9f86d0…\n  \
    tfbake verify runner.tar.001 --signature runner.sig --key officer.pub --require-signature\n\n\
    Without --digest or --signature it shows that the target is intact, but not where it \
    came from.")]
pub struct Args {
    /// A mirror directory, docker://REF, a .tar or .tar.gz archive, or an OCI layout directory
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
        let mut table = PinTable::default();
        for CheckedPackage { id, trust, signature } in &report.passed.packages {
            let remark = match signature {
                Signature::None => "",
                Signature::Rechecked => "signature rechecked",
                Signature::ZipNotKept => "h1 checked; no zip to recheck its signature",
                Signature::NotStored => "its signature is not stored",
            };
            let name = [id.address.to_string(), id.version.to_string(), id.platform.to_string()];
            table.add(Some(trust), [&name[..], &[remark.to_owned()]].concat());
        }
        for pin in report.passed.others.values().flatten() {
            let mut row = pin_table::cells(pin);
            // A tool's row is in the table of the packages, and has no remark.
            row.resize(4, String::new());
            table.add(pin.trust(), row);
        }
        let mut lines = Vec::new();
        lines.extend(report.approved_by.iter().map(|by| format!("The digest is signed by {by}")));
        lines.extend(report.notes.iter().map(|note| format!("Note: {}", on_one_line(note))));
        lines.extend(report.problems.iter().map(|it| format!("FAILED {}", on_one_line(it))));
        lines.push(format!("{} {}", self.target, conclusion(report, expected)));
        table.text(&[]) + &layout::paragraph(0, &lines.join("\n"))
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
            "is a delta of the image {digest}; what it carries is intact, with {packages}\n\
             Verify the image after you import it"
        )
    } else if let Some(absent) = &report.left_out {
        format!("is the image {digest} without {absent}; the rest is intact, with {packages}")
    } else if expected.name_an_image() {
        format!("is whole, with {packages}, and is the image {digest}")
    } else {
        format!(
            "is whole, with {packages}\nIts digest is {digest}\n\
             To check where it came from, pass --digest or --signature"
        )
    }
}
