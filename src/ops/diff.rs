//! `tfbake diff`: reads two targets, and compares them.

use anyhow::Result;

use crate::audit::diff::Difference;
use crate::cache::Cache;
use crate::inspect::{Location, ReadLevel, Target};
use crate::oci::registry::Registries;
use crate::support::progress::Progress;

pub struct Comparison {
    pub old: Target,
    pub new: Target,
    pub difference: Difference,
}

pub fn diff(
    old: &Location,
    new: &Location,
    wants_patches: bool,
    registries: &Registries,
    cache: &Cache,
    progress: &Progress,
) -> Result<Comparison> {
    let old = Target::open(old, registries)?;
    let old_contents = old.read(ReadLevel::Usable)?;
    let new = Target::open(new, registries)?;
    let new_contents = new.read(ReadLevel::Usable)?;
    for (target, contents) in [(&old, &old_contents), (&new, &new_contents)] {
        if let Some(why) = contents.why_empty() {
            progress.warn(&format!("{}: {why}", target.name));
        }
    }
    let difference = Difference::between(&old_contents, &new_contents, cache, wants_patches)?;
    if let (Some(old), Some(new)) = (old.digest(), new.digest())
        && old != new
        && difference.is_empty()
    {
        progress.note(&format!(
            "The images have the same files and settings, and differ in how they were made, such as \
             a date, the compression or the stored evidence: {old} and {new}"
        ));
    }
    Ok(Comparison { old, new, difference })
}
