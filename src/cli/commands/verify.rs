use anyhow::Result;
use serde::Serialize;

use crate::audit::verify::{self, Checked, Report, Signature};
use crate::cli::flags::Json;
use crate::cli::{Answer, Settings, terminal};
use crate::oci::Digest;
use crate::phrase::count;
use crate::transport::Location;

/// Reads every byte of a mirror or an image; it rechecks blobs, packages, modules, indexes
/// and the publishers' signatures
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake verify runner.tar --digest sha256:9f86d0…\n\n\
    Without --digest it shows that the target is consistent, and not where it came from.")]
pub struct Args {
    /// A mirror directory, a .tar archive or docker://REF
    target: Location,
    /// The digest that the image must have, which should come by another route than the image
    #[arg(long, value_name = "sha256:HEX")]
    digest: Option<Digest>,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    ok: bool,
    #[serde(flatten)]
    report: &'a Report,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let report = verify::verify(&settings.open(&self.target)?, self.digest)?;
        if let Some(absent) = &report.left_out {
            settings.progress.warn(&format!(
                "{} lacks {absent}, which its index lists; `docker save` keeps one platform, and \
                 `tfbake copy` all",
                self.target
            ));
        }
        let ok = report.problems.is_empty();
        terminal::report(self.output.json, &JsonReport { ok, report: &report }, || {
            self.text(&report)
        })?;
        Ok(ok.into())
    }

    fn text(&self, report: &Report) -> String {
        let row = |Checked { id, trust, signature }: &Checked| {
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
                format!("{trust}{remark}"),
            ]
        };
        let mut out = terminal::table("", &report.packages.iter().map(row).collect::<Vec<_>>());
        out += &terminal::module_table(&report.modules);
        out.extend(report.notes.iter().map(|note| format!("Note: {note}\n")));
        out.extend(report.problems.iter().map(|problem| format!("FAILED {problem}\n")));
        let target = &self.target;
        let packages = terminal::packages_and_modules(report.packages.len(), report.modules.len());
        if let (Some(absent), Some(digest), []) =
            (&report.left_out, report.digest, &report.problems[..])
        {
            return format!(
                "{out}{target} is the image {digest} without {absent}; the rest is intact, \
                 with {packages}\n"
            );
        }
        out + &match (report.problems.len(), report.digest, self.digest) {
            (0, Some(digest), Some(_)) => {
                format!("{target} is whole, with {packages}, and is the image {digest}\n")
            }
            (0, Some(digest), None) => format!(
                "{target} is whole, with {packages}. Its digest is {digest}; only --digest shows \
                 where it came from\n"
            ),
            (0, None, _) => format!("{target} is whole, with {packages}\n"),
            (problems, ..) => {
                format!("{target} has {}; copy or build it again\n", count(problems, "problem"))
            }
        }
    }
}
