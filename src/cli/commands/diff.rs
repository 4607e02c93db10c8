use anyhow::Result;
use serde::Serialize;

use crate::audit::diff::{Difference, Style};
use crate::cli::flags::Json;
use crate::cli::{Answer, Settings, terminal};
use crate::inspect::{Location, Target};
use crate::ops::{self, Comparison};

/// Shows how two locks, mirrors or images differ; for two images, it also compares their files,
/// variables and settings
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake diff docker://registry.example/runner:v9 tfbake.lock\n  \
    tfbake diff old.tar new.tar --markdown --patch\n  \
    git show main:tfbake.lock | tfbake diff - tfbake.lock\n\n\
    The exit status is 1 if they differ."
)]
pub struct Args {
    /// A mirror directory, a .tar archive, docker://REF or a lock; - reads a lock from standard
    /// input
    #[arg(value_name = "OLD")]
    old: Location,
    /// The target to compare it with
    #[arg(value_name = "NEW")]
    new: Location,
    /// Print Markdown for a change request, with both digests
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Also show the lines that change in each module's files
    #[arg(long)]
    patch: bool,
    #[command(flatten)]
    output: Json,
}

#[derive(Serialize)]
struct Report<'a> {
    same: bool,
    #[serde(flatten)]
    difference: &'a Difference,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let Comparison { old, new, difference } = ops::diff(
            &self.old,
            &self.new,
            self.patch,
            &settings.registries,
            &settings.cache,
            &settings.progress,
        )?;
        let report = Report { same: difference.is_empty(), difference: &difference };
        let text = || {
            if self.markdown {
                markdown(&old, &new, &difference)
            } else {
                difference.text(Style::Plain)
            }
        };
        terminal::report(self.output.json, &report, text)?;
        Ok(report.same.into())
    }
}

fn markdown(old: &Target, new: &Target, difference: &Difference) -> String {
    let style = Style::Markdown;
    let mut text = "## Changes\n\n".to_owned();
    for (side, target) in [("From", old), ("To", new)] {
        text += &format!("- {side} {}", style.literal(&target.name));
        text.extend(target.digest().map(|digest| format!(", which is `{digest}`")));
        text += "\n";
    }
    if old.image().is_none() || new.image().is_none() {
        text += "- Files, variables and settings are not compared, as that takes two images\n";
    }
    format!("{text}\n{}", difference.text(style))
}
