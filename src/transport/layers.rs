//! Finds the mirror in an image's layers. Of our own images only the small layer, and any that
//! follow it, need be read.

use std::collections::{BTreeMap, HashMap};
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::View;
use crate::error::{Problem, find};
use crate::hosts::{CliConfig, InstallationMethod};
use crate::image::labels::Labels;
use crate::mirror::contents::{self, Contents, Depth};
use crate::mirror::tree::Node;
use crate::mirror::tree::{self, Seen, Tree};
use crate::net::DownloadFailed;
use crate::oci::layer::{self, Change};
use crate::oci::{BlobMissing, Descriptor, Digest, Store, StoredImage, Variant};
use crate::parallel::{self, OnceMap};
use crate::scratch::ScratchFailed;
use crate::{files, limits};

/// Where the engines look when the CLI config does not say, after the home folder's.
const IMPLIED_MIRRORS: [&str; 2] =
    ["/usr/local/share/terraform/plugins", "/usr/share/terraform/plugins"];
const MOST_LINK_HOPS: usize = 4;

/// Keeps small layers, which are read once for the CLI config and once for the mirror.
struct Remembering(Arc<dyn Store>, OnceMap<Digest, Result<Arc<[u8]>, Problem>>);

impl Store for Remembering {
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        if blob.size > limits::MIB {
            return self.0.open(blob);
        }
        let bytes = self.1.try_get(blob.digest, || {
            Ok(files::read_limited(self.0.open(blob)?.take(blob.size), blob.size)?.into())
        })?;
        Ok(Box::new(Cursor::new(bytes)))
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        self.0.has(blob)
    }
}

/// What one layer does to the mirror.
#[derive(Default)]
struct Changes {
    removals: Vec<String>,
    files: Tree,
    /// By absolute path.
    links: BTreeMap<String, String>,
}

pub struct LayerReader<'a> {
    store: Remembering,
    variant: &'a Variant,
    /// A layer that cannot be read is noted here, by its position, where the caller wants to go on.
    pub failures: Option<BTreeMap<usize, Problem>>,
}

/// The path in the mirror, if the absolute path lies in one of the roots.
pub fn within<'p>(roots: &[String], path: &'p str) -> Option<&'p str> {
    roots.iter().find_map(|root| path.strip_prefix(root.as_str())?.strip_prefix('/'))
}

/// Whether the failure is the layer's own, and not this machine's or the network's.
fn is_damage(error: &anyhow::Error) -> bool {
    if find::<BlobMissing>(error).is_some() {
        return true;
    }
    find::<ScratchFailed>(error).is_none() && find::<DownloadFailed>(error).is_none()
}

fn is_at_or_below(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}

impl<'a> LayerReader<'a> {
    pub fn new(image: &StoredImage, variant: &'a Variant) -> Self {
        Self {
            store: Remembering(image.store.clone(), OnceMap::default()),
            variant,
            failures: None,
        }
    }

    pub fn view(&mut self, depth: Depth) -> Result<View> {
        let labels = Labels::of(self.variant)?;
        let own_layer = labels.as_ref().and_then(|labels| {
            self.variant.layers.iter().rposition(|(_, diff_id)| *diff_id == labels.index_layer)
        });
        let (cli_config, installation) = match self.cli_config() {
            Err(error) if self.failures.is_some() && is_damage(&error) => (None, None),
            found => {
                found?.map_or((None, None), |(path, config)| (Some(path), config.installation))
            }
        };
        let working_folder = Path::new("/")
            .join(self.variant.config["config"]["WorkingDir"].as_str().unwrap_or_default());
        let root = |method: &InstallationMethod| {
            if let InstallationMethod::FilesystemMirror(path) = method {
                Some(files::resolve(&working_folder, path).to_string_lossy().into_owned())
            } else {
                None
            }
        };
        let mut roots: Vec<String> = match (&installation, &labels) {
            (Some(methods), _) => methods.iter().filter_map(|entry| root(&entry.method)).collect(),
            (None, Some(labels)) if self.failures.is_some() && cli_config.is_none() => {
                vec![labels.mirror_path.clone()]
            }
            (None, _) => [format!("{}/.terraform.d/plugins", self.home())]
                .into_iter()
                .chain(IMPLIED_MIRRORS.map(str::to_owned))
                .collect(),
        };
        let is_as_built =
            labels.as_ref().is_some_and(|labels| roots == [labels.mirror_path.as_str()]);
        let shortcut = own_layer.filter(|_| is_as_built && depth == Depth::Inventory);

        let (mut tree, mut links) = self.merge(&roots, shortcut)?;
        for _ in 0..MOST_LINK_HOPS {
            let follow = |root: &String| {
                links
                    .iter()
                    .find(|(link, _)| is_at_or_below(root, link))
                    .map(|(link, target)| format!("{target}{}", &root[link.len()..]))
            };
            if !roots.iter().any(|root| follow(root).is_some()) {
                break;
            }
            roots = roots.iter().map(|root| follow(root).unwrap_or_else(|| root.clone())).collect();
            (tree, links) = self.merge(&roots, None)?;
        }
        let base = labels.and_then(|labels| labels.base);
        Ok(View {
            contents: Contents::of_tree(tree)?,
            base,
            installation,
            variant: Some(self.variant.clone()),
            roots,
        })
    }

    fn home(&self) -> String {
        let of_user =
            self.variant.user().map_or_else(|| "/root".to_owned(), |user| format!("/home/{user}"));
        self.variant.variable("HOME").map_or(of_user, str::to_owned)
    }

    /// From the top layer down, as far as the first that has it.
    fn cli_config(&self) -> Result<Option<(String, CliConfig)>> {
        let named = ["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"]
            .into_iter()
            .find_map(|name| self.variant.variable(name).filter(|path| !path.is_empty()));
        let mut candidates = named.map_or_else(
            || [".terraformrc", ".tofurc"].map(|name| format!("{}/{name}", self.home())).to_vec(),
            |path| vec![path.to_owned()],
        );
        let (mut position, mut hops) = (self.variant.layers.len(), 0);
        while position > 0 && !candidates.is_empty() {
            position -= 1;
            let (mut found, mut link, mut removed) = (None, None, Vec::new());
            layer::read(&self.store, &self.variant.layers[position].0, &mut |path, change| {
                match change {
                    Change::Removal => removed.push(path.to_owned()),
                    _ if !candidates.iter().any(|candidate| candidate == path) => {}
                    Change::File { content, .. } => {
                        found = Some((
                            path.to_owned(),
                            files::read_limited(content, limits::CONFIG_FILE_BYTES)?,
                        ))
                    }
                    Change::Symlink(target) | Change::HardLink(target) => link = Some(target),
                }
                Ok(())
            })?;
            if let Some((path, bytes)) = found {
                let config = CliConfig::parse(&files::text(&bytes)?)
                    .with_context(|| format!("the image's {path} is not valid"))?;
                return Ok(Some((path, config)));
            }
            candidates.retain(|candidate| {
                !removed.iter().any(|folder| is_at_or_below(candidate, folder))
            });
            if let Some(target) = link.filter(|_| hops < MOST_LINK_HOPS) {
                (candidates, position, hops) = (vec![target], self.variant.layers.len(), hops + 1);
            }
        }
        Ok(None)
    }

    /// With `own_layer`, the inventory in that layer stands for all the layers below it.
    fn merge(
        &mut self,
        roots: &[String],
        own_layer: Option<usize>,
    ) -> Result<(Tree, BTreeMap<String, String>)> {
        let positions: Vec<usize> = (own_layer.unwrap_or(0)..self.variant.layers.len()).collect();
        let read = |position: &usize| {
            parallel::on_a_core(self.variant.layers[*position].0.size, || {
                self.changes(*position, roots)
            })
        };
        let (mut tree, mut links) = (Tree::new(), BTreeMap::<String, String>::new());
        for (position, changes) in positions.iter().zip(parallel::map(&positions, read)) {
            let changes = match (changes, &mut self.failures) {
                (Err(error), Some(failures)) if is_damage(&error) => {
                    failures.insert(*position, Problem::wrap(error));
                    continue;
                }
                (changes, _) => changes?,
            };
            for removal in &changes.removals {
                links.retain(|link, _| !is_at_or_below(link, removal));
                tree.retain(|path, _| {
                    !roots.iter().any(|root| is_at_or_below(&format!("{root}/{path}"), removal))
                });
            }
            // A real folder in a later layer replaces a link.
            links.retain(|_, _| changes.files.is_empty());
            tree.extend(changes.files);
            links.extend(changes.links);
            if own_layer == Some(*position) {
                tree.extend(self.listed_packages(&tree)?);
            }
        }
        Ok((tree, links))
    }

    fn listed_packages(&self, tree: &Tree) -> Result<Tree> {
        let inventory =
            contents::inventory_in(tree)?.context("the image's own layer has no inventory")?;
        let positions: HashMap<_, _> = self
            .variant
            .layers
            .iter()
            .enumerate()
            .map(|(position, (_, diff_id))| (*diff_id, position))
            .collect();
        Ok(contents::listed_files(&inventory, |layer| positions.get(layer).copied()))
    }

    fn changes(&self, position: usize, roots: &[String]) -> Result<Changes> {
        let (descriptor, diff_id) = &self.variant.layers[position];
        let (mut changes, mut metadata_bytes) = (Changes::default(), 0);
        let found = layer::read(&self.store, descriptor, &mut |path, change| {
            match (change, within(roots, path)) {
                (Change::Removal, _) => changes.removals.push(path.to_owned()),
                (Change::Symlink(target), None)
                    if roots.iter().any(|root| is_at_or_below(root, path)) =>
                {
                    _ = changes.links.insert(path.to_owned(), target)
                }
                (Change::File { size, executable, content }, Some(inner)) => {
                    let seen = Seen::in_stream(inner, content)?;
                    metadata_bytes += if matches!(seen, Seen::Metadata(_)) { size } else { 0 };
                    tree::require_small_metadata(metadata_bytes)?;
                    changes.files.insert(
                        inner.to_owned(),
                        Node { size, executable, layer: Some(position), seen },
                    );
                }
                (Change::Symlink(target) | Change::HardLink(target), Some(inner)) => {
                    let node = within(roots, &target)
                        .and_then(|target| changes.files.get(target))
                        .cloned();
                    changes.files.extend(node.map(|node| (inner.to_owned(), node)));
                }
                _ => {}
            }
            Ok(())
        })?;
        anyhow::ensure!(
            found == *diff_id,
            "the layer {} unpacks to {found}, and the config lists {diff_id}",
            descriptor.digest
        );
        Ok(changes)
    }
}
