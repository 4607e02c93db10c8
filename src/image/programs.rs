//! Which programs a base has on its PATH. It is asked only for an image with modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Base;
use crate::cache::Cache;
use crate::oci::Descriptor;
use crate::oci::layer::{self, Change};
use crate::{error, parallel};

/// As in Linux.
const MOST_LINK_HOPS: usize = 40;

#[derive(Clone)]
enum Entry {
    Program,
    OtherFile,
    Link(PathBuf),
}

/// What one layer hides of those below it, and what it adds.
#[derive(Default)]
struct LayerEntries {
    removals: Vec<PathBuf>,
    entries: Vec<(PathBuf, Entry)>,
}

/// Those of the `paths` at which the base has a program, through any links.
pub fn programs_at(paths: &[PathBuf], base: &Base, cache: &Cache) -> Result<BTreeSet<PathBuf>> {
    let key = format!("programs {} {paths:?}", base.variant.manifest.digest);
    cache.remembered(&key, || {
        let layers = parallel::map(&base.variant.layers, |(layer, _)| {
            parallel::on_a_core(layer.size, || entries_of(layer, base))
        });
        let merged = merge(error::all(layers)?);
        Ok(paths.iter().filter(|path| is_program(path, &merged)).cloned().collect())
    })
}

fn entries_of(layer: &Descriptor, base: &Base) -> Result<LayerEntries> {
    let mut found = LayerEntries::default();
    layer::read(&*base.image.store, layer, &mut |path, change| {
        let entry = match change {
            Change::File { executable: true, .. } => Entry::Program,
            Change::File { .. } => Entry::OtherFile,
            Change::Symlink(target) | Change::HardLink(target) => Entry::Link(target.into()),
            Change::Removal => {
                found.removals.push(path.into());
                return Ok(());
            }
        };
        found.entries.push((path.into(), entry));
        Ok(())
    })?;
    Ok(found)
}

fn merge(layers: Vec<LayerEntries>) -> BTreeMap<PathBuf, Entry> {
    let mut merged = BTreeMap::<PathBuf, Entry>::new();
    for LayerEntries { removals, entries } in layers {
        for removal in removals {
            let from_there = merged.range(removal.clone()..).map(|(path, _)| path.clone());
            let hidden: Vec<PathBuf> =
                from_there.take_while(|path| path.starts_with(&removal)).collect();
            for path in hidden {
                merged.remove(&path);
            }
        }
        for (path, entry) in entries {
            // A real folder in a later layer replaces a link.
            for above in path.ancestors().skip(1) {
                merged.remove(above);
            }
            merged.insert(path, entry);
        }
    }
    merged
}

fn is_program(path: &Path, merged: &BTreeMap<PathBuf, Entry>) -> bool {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINK_HOPS {
        let Some((found, entry)) = path.ancestors().find_map(|above| merged.get_key_value(above))
        else {
            return false;
        };
        match (entry, path.strip_prefix(found)) {
            (Entry::Link(target), Ok(rest)) => path = target.iter().chain(rest).collect(),
            _ => return *found == path && matches!(entry, Entry::Program),
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_found_through_links_unless_a_later_layer_removes_it() {
        let link = |target: &str| Entry::Link(target.into());
        let lower = [
            ("/bin", link("/usr/bin")),
            ("/usr/bin/tofu", link("/opt/tofu/1.11")),
            ("/opt/tofu/1.11", Entry::Program),
            ("/usr/bin/git", Entry::Program),
            ("/usr/bin/terraform", Entry::OtherFile),
            ("/usr/bin/terragrunt", link("/bin/terragrunt")),
        ];
        let merged = merge(vec![
            LayerEntries {
                removals: Vec::new(),
                entries: lower.map(|(path, entry)| (path.into(), entry)).into(),
            },
            LayerEntries { removals: vec!["/usr/bin/git".into()], entries: Vec::new() },
        ]);
        let mut found =
            vec!["/bin/tofu", "/bin/git", "/bin/terraform", "/bin/terragrunt", "/sbin/tofu"];
        found.retain(|path| is_program(path.as_ref(), &merged));
        assert_eq!(found, ["/bin/tofu"]);
    }
}
