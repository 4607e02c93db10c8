//! `tfbake.lock` on the disk.

use std::path::Path;

use anyhow::{Context, Result};

use super::Lock;
use crate::error::Problem;
use crate::files;

/// Gives `None` where there is no such file.
pub fn read(path: &Path) -> Result<Option<Lock>> {
    let Some(text) = files::read_text_if_present(path)? else { return Ok(None) };
    let lock = Lock::parse(&text).with_context(|| format!("cannot use {}", path.display()));
    let hint = "restore it from git, and finish any merge in it; without it, every version is \
                chosen again";
    Ok(Some(lock.map_err(|error| Problem::wrap(error).or_hint(hint))?))
}
