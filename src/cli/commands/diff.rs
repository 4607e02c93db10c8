use anyhow::Result;
use serde::Serialize;

use crate::audit::diff::{self, Difference, Side};
use crate::cli::flags::Json;
use crate::cli::{Answer, Settings, terminal};
use crate::image::labels::Labels;
use crate::transport::{self, Form, Location, Target, View};

/// Shows the providers added, removed and changed, changes of key or trust, and the base
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tfbake diff docker://registry.example/runner:v9 tfbake.lock\n  tfbake diff old.tar new.tar\n\n\
    The exit status is 1 where they differ."
)]
pub struct Args {
    /// A mirror directory, a .tar archive, docker://REF or a tfbake.lock
    #[arg(value_name = "OLD")]
    old: Location,
    /// The same
    #[arg(value_name = "NEW")]
    new: Location,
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
        let read = |location| {
            let target = settings.open(location)?;
            let views = target.views()?;
            transport::require_usable(&views).map(|()| (target, views))
        };
        let (old, new) = (read(&self.old)?, read(&self.new)?);
        let difference = diff::diff([&side(&old), &side(&new)]);
        let digests = [&old, &new].map(|(target, _)| target.image().map(|image| image.root.digest));
        if let [Some(old), Some(new)] = digests
            && old != new
            && difference.is_empty()
        {
            settings.progress.note(&format!("The images differ in something else, such as added files or variables: {old} and {new}"));
        }
        let report = Report { same: difference.is_empty(), difference: &difference };
        terminal::report(self.output.json, &report, || difference.to_string())
            .map(|()| report.same.into())
    }
}

fn side((target, views): &(Target, Vec<View>)) -> Side<'_> {
    let is_ours = views
        .iter()
        .filter_map(|view| view.variant.as_ref())
        .any(|variant| matches!(Labels::of(variant), Ok(Some(_))));
    let is_lock = matches!(target.form, Form::Lock(_));
    Side { views, knows_base: is_lock || is_ours, knows_layout: !is_lock }
}
