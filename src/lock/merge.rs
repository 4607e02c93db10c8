//! A lock with git's conflict markers in it, which stands for the pins of both sides.

use anyhow::{Context, Result, ensure};

use super::{BasePin, Lock};
use crate::baked::ModuleId;
use crate::error::problem;
use crate::oci::Reference;
use crate::provider::{Pin, Trust};

const SHORTEST_MARKER: usize = 7;

/// These rules settle what the two sides pin differently, where the run itself decides that.
pub struct MergeRules<'a> {
    /// That of `tfbake.toml`.
    pub base: Option<&'a Reference>,
    pub upgrades_base: bool,
    pub upgrades_module: &'a dyn Fn(&ModuleId) -> bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Shared,
    Ours,
    Ancestor,
    Theirs,
}

pub fn has_conflict(text: &str) -> bool {
    text.lines().any(|line| marker_length(line, '<') >= SHORTEST_MARKER)
}

fn marker_length(line: &str, sign: char) -> usize {
    line.len() - line.trim_start_matches(sign).len()
}

pub fn merge(text: &str, rules: &MergeRules) -> Result<Lock> {
    let (ours, theirs) = sides(text)?;
    let mut lock = Lock::parse(&ours).context("the first side of its conflict is not valid")?;
    let theirs = Lock::parse(&theirs).context("the second side of its conflict is not valid")?;
    for pin in theirs.pins() {
        let kept = match lock.get(&pin.id) {
            Some(ours) => better_trusted(ours, pin)?,
            None => pin,
        };
        lock.insert(kept.clone());
    }
    for pin in theirs.modules.iter() {
        let differs = lock.modules.get(&pin.id).is_some_and(|ours| ours != pin);
        ensure!(
            !differs || (rules.upgrades_module)(&pin.id),
            problem!("the two sides of its conflict pin other content for the module {}", pin.id)
                .hint("keep one side's lines, or pin it again with --upgrade-module")
        );
        lock.modules.insert(pin.clone());
    }
    if takes_their_base(lock.base_pin(), theirs.base_pin(), rules)? {
        lock.base = theirs.base;
    } else if let Some(ours) = &mut lock.base {
        ours.tools.extend(theirs.tools_of(ours.pin.digest));
    }
    Ok(lock)
}

/// A conflict may begin in the middle of a table, so each side is put together as a whole file.
fn sides(text: &str) -> Result<(String, String)> {
    let mut ours = String::new();
    let mut theirs = String::new();
    let mut section = Section::Shared;
    // The markers of a conflict inside an ancestor are longer.
    let mut length = SHORTEST_MARKER;
    for line in text.split_inclusive('\n') {
        let is_marker = |sign| marker_length(line, sign) == length;
        match section {
            Section::Shared if has_conflict(line) => {
                length = marker_length(line, '<');
                section = Section::Ours;
            }
            Section::Ours if is_marker('|') => section = Section::Ancestor,
            Section::Ours | Section::Ancestor if is_marker('=') => section = Section::Theirs,
            Section::Theirs if is_marker('>') => section = Section::Shared,
            Section::Shared => {
                ours += line;
                theirs += line;
            }
            Section::Ours => ours += line,
            Section::Ancestor => {}
            Section::Theirs => theirs += line,
        }
    }
    ensure!(section == Section::Shared, "a conflict in it has no end");
    Ok((ours, theirs))
}

fn better_trusted<'a>(ours: &'a Pin, theirs: &'a Pin) -> Result<&'a Pin> {
    let has_other_signer = matches!(
        (&ours.trust, &theirs.trust),
        (Trust::Signed { key }, Trust::Signed { key: other }) if key != other
    );
    ensure!(
        ours.hashes == theirs.hashes && !has_other_signer,
        problem!("the two sides of its conflict pin other bytes or signers for {}", ours.id)
            .hint("find out why they differ, and keep the lines of the side that you trust")
    );
    Ok(if theirs.trust > ours.trust { theirs } else { ours })
}

fn takes_their_base(
    ours: Option<&BasePin>,
    theirs: Option<&BasePin>,
    rules: &MergeRules,
) -> Result<bool> {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Ok(ours.is_none()) };
    let is_named = |pin: &BasePin| rules.base == Some(&pin.reference);
    if is_named(ours) != is_named(theirs) {
        return Ok(is_named(theirs));
    }
    ensure!(
        ours == theirs || rules.upgrades_base,
        problem!("the two sides of its conflict pin the bases {ours} and {theirs}")
            .hint("keep one side's lines, or run `tfbake mirror --upgrade-base`")
    );
    Ok(false)
}
