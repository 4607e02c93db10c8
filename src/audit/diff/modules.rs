//! The files and lines by which two pins of a module differ.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::cache::{Cache, hash_file};
use crate::fetch::module::unpack_alone;
use crate::inspect::TargetContents;
use crate::lock::PinChange;
use crate::module::ModulePin;
use crate::support::files::{self, Staging};
use crate::support::hash::Sha256;
use crate::support::{parallel, scratch};

/// After this a patch is still right, and may be longer than it need be.
const TIME_FOR_A_PATCH: Duration = Duration::from_secs(2);

/// A module change is a pin that differs, with what that does to its files.
#[derive(Serialize)]
pub struct ModuleChange {
    #[serde(flatten)]
    pub pin: PinChange,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
    /// This is why its files could not be compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_compared: Option<String>,
}

#[derive(Serialize)]
pub struct FileChange {
    pub name: String,
    pub change: &'static str,
    /// It tells what lines cannot show, such as a new mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// These are the hunks of a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

/// A comparer takes a module's file from either target, or else from the cache, as a lock has none.
pub struct ModuleComparer<'a> {
    pub targets: [&'a TargetContents; 2],
    pub cache: &'a Cache,
    pub wants_patches: bool,
}

/// This is one file or link of an unpacked module.
struct ModuleFile {
    path: PathBuf,
    content: Sha256,
    /// It is set for all but a plain file.
    kind: Option<String>,
}

impl ModuleComparer<'_> {
    pub fn describe_all(&self, changes: Vec<PinChange>) -> Vec<ModuleChange> {
        let outcomes = parallel::map(&changes, |it| parallel::on_a_core(0, || self.compare(it)));
        let describe = |(pin, outcome): (PinChange, Result<_>)| match outcome {
            Ok(files) => ModuleChange { pin, files, not_compared: None },
            Err(error) => {
                ModuleChange { pin, files: Vec::new(), not_compared: Some(format!("{error:#}")) }
            }
        };
        changes.into_iter().zip(outcomes).map(describe).collect()
    }

    fn compare(&self, change: &PinChange) -> Result<Vec<FileChange>> {
        let old = match change {
            // Nothing enters with it.
            PinChange::Removed { .. } => return Ok(Vec::new()),
            PinChange::Added { .. } => None,
            PinChange::Replaced { old, .. } | PinChange::Moved { old, .. } => old.as_module(),
        };
        let new = change.pin().as_module().context("it is no module")?;
        if old.is_some_and(|old| old.sha256 == new.sha256) {
            return Ok(Vec::new());
        }
        let scratch = scratch::folder()?;
        let before = old.map(|pin| self.files_of(pin, &scratch)).transpose()?.unwrap_or_default();
        let after = self.files_of(new, &scratch)?;
        let mut changes = Vec::new();
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let (before, after) = (before.get(name), after.get(name));
            let change = match (before, after) {
                (Some(was), Some(is)) if (was.content, &was.kind) == (is.content, &is.kind) => {
                    continue;
                }
                (Some(_), Some(_)) => "changed",
                (None, _) => "added",
                (_, None) => "removed",
            };
            // A file that is only no longer carried may be another customer's.
            let shows_lines = self.wants_patches && (after.is_some() || new.paths().covers(name));
            let mut detail = kind_change(before, after);
            let mut patch = None;
            if shows_lines && before.map(|it| it.content) != after.map(|it| it.content) {
                patch = lines(before, after);
                detail =
                    detail.or(patch.is_none().then(|| "not text, or too large to show".into()));
            }
            let patch = patch.filter(|patch| !patch.is_empty());
            changes.push(FileChange { name: name.clone(), change, detail, patch });
        }
        Ok(changes)
    }

    fn files_of(&self, pin: &ModulePin, scratch: &Staging) -> Result<BTreeMap<String, ModuleFile>> {
        let top = scratch.fresh_path();
        unpack_alone(pin, &self.file_of(pin, scratch)?, &top)?;
        let mut found = BTreeMap::new();
        for entry in walkdir::WalkDir::new(&top) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                found.insert(files::relative(entry.path(), &top), ModuleFile::read(entry.path())?);
            }
        }
        Ok(found)
    }

    fn file_of(&self, pin: &ModulePin, scratch: &Staging) -> Result<PathBuf> {
        let path = scratch.fresh_path();
        if self.targets.iter().any(|target| target.take_module(pin, &path, "it").is_ok()) {
            return Ok(path);
        }
        let lacking =
            || format!("neither target nor the cache has {} at {}", pin.id, pin.short_content());
        let file = self.cache.file(pin.sha256).with_context(lacking)?;
        file.confirm()?;
        Ok(file.path)
    }
}

impl ModuleFile {
    fn read(path: &Path) -> Result<Self> {
        let (content, kind) = if path.is_symlink() {
            (Sha256::of(""), Some(format!("link to {}", path.read_link()?.display())))
        } else {
            let is_executable = files::is_executable(path.metadata()?.mode());
            (hash_file(path)?, is_executable.then(|| "executable".to_owned()))
        };
        Ok(Self { path: path.to_owned(), content, kind })
    }

    /// A link has no lines of its own, and may lead anywhere on this machine.
    fn text(&self) -> Option<String> {
        if self.path.is_symlink() {
            return Some(String::new());
        }
        String::from_utf8(files::read_bytes(&self.path).ok()?).ok().filter(|it| !it.contains('\0'))
    }
}

fn kind_change(before: Option<&ModuleFile>, after: Option<&ModuleFile>) -> Option<String> {
    let name = |file: &ModuleFile| file.kind.clone().unwrap_or("plain file".to_owned());
    match (before, after) {
        (Some(was), Some(is)) => {
            (was.kind != is.kind).then(|| format!("{} -> {}", name(was), name(is)))
        }
        _ => after?.kind.clone(),
    }
}

/// Returns `None` where a side is no text.
fn lines(before: Option<&ModuleFile>, after: Option<&ModuleFile>) -> Option<String> {
    let text = |side: Option<&ModuleFile>| side.map_or(Some(String::new()), ModuleFile::text);
    let (before, after) = (text(before)?, text(after)?);
    let diff = similar::TextDiff::configure().timeout(TIME_FOR_A_PATCH).diff_lines(&before, &after);
    Some(diff.unified_diff().to_string())
}
