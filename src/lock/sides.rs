//! The two locks that a merge conflict stands for.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::{Lock, format};
use crate::support::files;
use crate::tool::ToolPin;

const SHORTEST_MARKER: usize = 7;

/// The sides of a conflict are the locks that were merged, and the one that both come from.
pub struct Sides {
    pub ours: Lock,
    pub theirs: Lock,
    /// It is empty where it is not known.
    pub ancestor: Lock,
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

impl Sides {
    /// `text` is that of the file at `path`.
    pub fn of(path: &Path, text: &str) -> Result<Self> {
        let [ancestor, ours, theirs] = [1, 2, 3].map(|stage| from_index(path, stage));
        if let (Some(ours), Some(theirs)) = (ours, theirs) {
            return Ok(Self { ours, theirs, ancestor: ancestor.unwrap_or_default() });
        }
        let (ours, theirs) = split(text)?;
        let sides = Self {
            ours: format::parse(&ours).context("the first side of its conflict is not valid")?,
            theirs: format::parse(&theirs)
                .context("the second side of its conflict is not valid")?,
            ancestor: Lock::default(),
        };
        sides.require_unmixed()?;
        Ok(sides)
    }

    /// Git merges by lines, and may have left one package's hashes outside the markers, under the
    /// name of another.
    fn require_unmixed(&self) -> Result<()> {
        let ours: BTreeMap<_, _> =
            self.ours.packages().map(|pin| (pin.hashes.published(), &pin.id)).collect();
        for pin in self.theirs.packages().filter(|pin| self.ours.package(&pin.id) != Some(pin)) {
            if let Some(other) = ours.get(&pin.hashes.published()) {
                // Two registries may have the same package.
                let is_same = other.zip_name() == pin.id.zip_name();
                ensure!(is_same, "git has mixed up the lines of {other} and {}", pin.id);
            }
        }
        for pin in self.theirs.pins().tools() {
            let has_its_bytes = |other: &&ToolPin| other.sha256 == pin.sha256;
            let is_ours_too = self.ours.tool(&pin.id) == Some(pin);
            if let Some(other) = self.ours.pins().tools().find(has_its_bytes) {
                let is_same = is_ours_too || other.id == pin.id;
                ensure!(is_same, "git has mixed up the lines of {} and {}", other.id, pin.id);
            }
        }
        Ok(())
    }
}

/// Until the conflict is marked as resolved, git keeps each side whole.
fn from_index(path: &Path, stage: u8) -> Option<Lock> {
    let name = format!(":{stage}:./{}", path.file_name()?.to_str()?);
    let mut git = Command::new("git");
    git.args(["cat-file", "blob", &name]).current_dir(files::parent(path)).stdin(Stdio::null());
    format::parse(&files::text(&git.output().ok()?.stdout).ok()?).ok()
}

/// A conflict may begin in the middle of a table, so each side is put together as a whole file.
fn split(text: &str) -> Result<(String, String)> {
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
    ensure!(section == Section::Shared, "a merge conflict in it has no end marker");
    Ok((ours, theirs))
}
