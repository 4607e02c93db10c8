//! What the launcher does about repositories of which the mirror has only a part. git is asked for
//! no more than a repository and a ref, so it takes the units' own files to tell what they need.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::baked_modules::{BakedModules, TO_ADD_IT};
use super::call::Call;
use super::notes::{self, Notes};
use super::variables::Variables;
use crate::scan::{CACHE_FOLDER, Unit};
use crate::support::files;
use crate::support::hash::Sha256;
use crate::tool::Tool;

/// In a program's own data folder, this says which parts the mirror had at its last run there.
const RECORD: &str = "tfbake-parts.json";
/// Without this file in its copy of a source, Terragrunt downloads that again and runs `init`.
const SOURCE_VERSION: &str = ".terragrunt-source-version";

/// These are the hashes of the pins that are parts, by their ids.
type Parts = BTreeMap<String, Sha256>;

/// Names each path that a unit needs and the mirror lacks, and drops copies of other parts. It never
/// stops the program.
pub fn mind(call: &Call, units: &[Unit], baked: &BakedModules, variables: &Variables) {
    let notes = Notes::default();
    for unit in units.iter().filter(|unit| !unit.modules.is_empty()) {
        for module in &unit.modules {
            if let Some(lack) = &module.lack {
                notes.say(&format!("module not in mirror: {}: {lack}\n{TO_ADD_IT}", module.place));
            }
        }
        if let Err(error) = drop_other_parts(call, unit, baked, variables) {
            notes::print(&format!("cannot renew the modules of {}: {error:#}", unit.path));
        }
    }
}

/// The programs keep a module for as long as its source reads the same. Online that is safe, as
/// they have the whole repository.
fn drop_other_parts(
    call: &Call,
    unit: &Unit,
    baked: &BakedModules,
    variables: &Variables,
) -> Result<()> {
    let is_terragrunt = call.tool == Some(Tool::Terragrunt);
    if call.has_argument(&["-get=false"]) || !unit.folder.is_dir() {
        return Ok(());
    }
    let folder = data_folder(unit, is_terragrunt, variables);
    let record = fs::read(folder.join(RECORD)).unwrap_or_default();
    let mut parts: Parts = serde_json::from_slice(&record).unwrap_or_default();
    let mut has_other_part = false;
    for pin in baked.pins.iter() {
        let earlier = parts.remove(&pin.id.to_string());
        has_other_part |= earlier.is_some_and(|earlier| earlier != pin.sha256);
        parts.extend((!pin.folders.is_whole()).then(|| (pin.id.to_string(), pin.sha256)));
    }
    if record.is_empty() && parts.is_empty() {
        return Ok(());
    }
    // A stack makes its units' folders after the first record could have been written.
    has_other_part |= record.is_empty() && !unit.is_real;
    if has_other_part && is_terragrunt {
        // The copies stay, as one may have the unit's state.
        let entries = walkdir::WalkDir::new(&folder).into_iter().flatten();
        for entry in entries.filter(|entry| entry.file_name() == SOURCE_VERSION) {
            fs::remove_file(entry.path())?;
        }
    } else if has_other_part {
        files::absent_as_none(fs::remove_dir_all(folder.join("modules")))?;
    }
    // Where this cannot be written, no module can be either.
    let _ = files::write(&folder.join(RECORD), &serde_json::to_vec(&parts)?);
    Ok(())
}

fn data_folder(unit: &Unit, is_terragrunt: bool, variables: &Variables) -> PathBuf {
    let (variable, default) = if is_terragrunt {
        ("TG_DOWNLOAD_DIR", CACHE_FOLDER)
    } else {
        ("TF_DATA_DIR", ".terraform")
    };
    unit.folder.join(variables.get(variable).unwrap_or(default.as_ref()))
}
