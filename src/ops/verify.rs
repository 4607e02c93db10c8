//! `tfbake verify`: reads every byte of a target.

use anyhow::Result;

use crate::audit::verify;
use crate::audit::verify::{Expectations, VerifyReport};
use crate::inspect::{Location, Target};
use crate::oci::registry::Registries;
use crate::support::error::{self, Problem};
use crate::support::progress::Progress;

pub fn verify(
    location: &Location,
    expected: &Expectations,
    registries: &Registries,
    progress: &Progress,
) -> Result<VerifyReport> {
    let report = match Target::open(location, registries) {
        Err(error) if error::is_verdict(&error) => refusal(error::problems(error)),
        opened => verify::verify(&opened?, expected)?,
    };
    if let Some(absent) = &report.left_out {
        progress.warn(&format!(
            "{location} does not have {absent}, which its index lists\n\
             `docker save` keeps only one platform; `tfbake copy` keeps them all"
        ));
    }
    Ok(report)
}

/// Makes the report of a target that is at fault before any of it can be checked.
fn refusal(problems: Vec<Problem>) -> VerifyReport {
    let mut hints = Vec::from_iter(problems.iter().filter_map(|problem| problem.hint.as_deref()));
    hints.dedup();
    let notes = hints.into_iter().flat_map(str::lines).map(str::to_owned).collect();
    let problems = problems.into_iter().map(|problem| problem.message).collect();
    VerifyReport { problems, notes, is_unread: true, ..VerifyReport::default() }
}
