//! Shows what was staged, together with the files that describe it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::inventory::{self, Inventory};
use super::{Mirror, Staged, indexes, tree};
use crate::artifact::Artifact;
use crate::support::transaction::{Rename, Transaction};
use crate::support::{files, parallel};

impl Mirror {
    /// Makes the directory hold what `next` lists, and makes the changes of `beside` with that.
    /// What tfbake put here and `next` lacks is removed.
    ///
    /// Only a kill or a power cut can stop the renames half way. Their order lets the next run
    /// finish the job: artifacts first, and last the files that list other files.
    pub fn commit(&mut self, mut next: Inventory, beside: Transaction) -> Result<()> {
        let staged = std::mem::take(&mut *parallel::lock(&self.staged));
        next.artifacts.retain(|artifact| {
            let path = self.path(artifact);
            staged.contains_key(&path) || path.exists()
        });
        let kept = next.artifacts.names();
        let mut dropped: Vec<Artifact> = self.inventory.artifacts.iter().cloned().collect();
        dropped.retain(|artifact| !kept.contains(&artifact.to_string()));
        let pruned: Vec<&Artifact> =
            dropped.iter().filter(|artifact| self.path(artifact).exists()).collect();

        let mut transaction = Transaction::default();
        for (path, Staged { from, .. }) in &staged {
            if path.exists() {
                transaction.push(Rename::removing(path, &self.staging));
            }
            transaction.push(Rename::publishing(from.clone(), path));
        }
        for artifact in &pruned {
            transaction.push(Rename::removing(&self.path(artifact), &self.staging));
        }
        self.describe(&next, &mut transaction)?;
        transaction.append(beside);
        transaction.commit()?;

        self.inventory = next;
        for artifact in pruned {
            self.progress.note(&format!("Pruned {artifact}"));
        }
        for artifact in &dropped {
            self.remove_empty_folders_above(artifact);
        }
        self.remember_hashes(&staged)
    }

    /// Adds the indexes, the evidence and the inventory, and removes those that are out of date.
    fn describe(&self, next: &Inventory, transaction: &mut Transaction) -> Result<()> {
        let mut wanted = next.files()?;
        wanted.extend(indexes::files(&self.packages_to_index(next)?));

        // First, while the inventory on the disk can still tell a later run which they are.
        let evidence = tree::list_folder(&self.folder.join(inventory::EVIDENCE));
        let mut earlier = self.indexes_of_dropped(next);
        for name in evidence.unwrap_or_default().keys() {
            earlier.insert(format!("{}/{name}", inventory::EVIDENCE));
        }
        for name in earlier {
            let path = self.folder.join(&name);
            if !wanted.contains_key(&name) && path.exists() {
                transaction.push(Rename::removing(&path, &self.staging));
            }
        }

        let mut changed: Vec<(&String, &Vec<u8>)> = wanted.iter().collect();
        changed.retain(|(path, bytes)| !files::holds(&self.folder.join(path), bytes));
        changed.sort_by_key(|(path, _)| path.ends_with("/index.json") || *path == inventory::FILE);
        // Each write waits for the disk, and those waits can overlap.
        let writes = parallel::map(&changed, |(path, bytes)| {
            Rename::writing(&self.folder.join(path), bytes, &self.staging)
        });
        for rename in writes {
            transaction.push(rename?);
        }

        Ok(())
    }

    fn remove_empty_folders_above(&self, artifact: &Artifact) {
        for above in self.path(artifact).ancestors().skip(1) {
            if above == self.folder || fs::remove_dir(above).is_err() {
                break;
            }
        }
    }

    /// Spares the next run from reading what this one has hashed.
    fn remember_hashes(&self, staged: &BTreeMap<PathBuf, Staged>) -> Result<()> {
        let Some(cache) = &self.cache else { return Ok(()) };
        for (path, Staged { hashes, .. }) in staged {
            for (inner, hash) in hashes {
                cache.vouch_for(&files::resolve(path, inner), *hash)?;
            }
        }
        Ok(())
    }
}
