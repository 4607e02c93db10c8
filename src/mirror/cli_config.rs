//! The CLI config that points the engines at a mirror.

use std::path::Path;

use anyhow::{Context, Result};

use super::inventory;
use crate::fetch::hosts::{OWN_CONFIG_MARK, quoted};
use crate::support::files;
use crate::support::progress::Progress;
use crate::support::transaction::Transaction;

pub const FILE_NAME: &str = ".terraformrc";

/// It has no `direct` method: `init` would ask the registry even for what the mirror has, and fail.
pub fn render(mirror: &str) -> String {
    let path = quoted(mirror);
    format!(
        "{OWN_CONFIG_MARK}\nprovider_installation {{\n  filesystem_mirror {{\n    path = {path}\n  }}\n}}\n"
    )
}

/// Writes it beside the mirror, unless a file there has anything of the user's in it.
pub fn write_beside(
    mirror: &Path,
    transaction: &mut Transaction,
    progress: &Progress,
) -> Result<()> {
    let path = files::parent(mirror).join(FILE_NAME);
    let text = render(mirror.to_str().context("the mirror's path is not UTF-8")?);
    let frame = |text: &str| {
        text.lines().filter(|line| !line.starts_with("    path = ")).collect::<String>()
    };
    if !path.exists() || files::read_text(&path).is_ok_and(|old| frame(&old) == frame(&text)) {
        transaction.write(&path, text.as_bytes())?;
    } else if !mirror.join(inventory::FILE).exists() {
        // It is said once, when the mirror is made.
        let path = path.display();
        let mirror = mirror.display();
        progress.warn(&format!(
            "{path} has your own settings, so tfbake did not change it\n\
             to use the mirror, add a filesystem_mirror with the path {mirror} to it"
        ));
    }
    Ok(())
}
