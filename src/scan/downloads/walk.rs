//! Follows the calls that lead to a block that downloads, with each call's own inputs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocks::{BlockInstance, last};
use super::{BlockKind, Download, DownloadKind};
use crate::hcl::syntax::Body;
use crate::hcl::values::{Members, ScopeId, Value};
use crate::scan::eval::{Assignments, Caller, Context, ModuleScope};
use crate::scan::file::File;
use crate::scan::reading::Reading;
use crate::scan::secrets;
use crate::scan::terraform::ModuleFile;
use crate::scan::terragrunt::Workspace;
use crate::support::limits;

/// These are a block, and then those that override it.
pub type Bodies = Vec<(Arc<File>, Arc<Body>)>;

/// A downloading module has a block that downloads, or calls a module that has. No other is walked.
pub struct DownloadingModule {
    folder: PathBuf,
    files: Vec<Arc<File>>,
    blocks: Vec<(BlockKind, Bodies)>,
    calls: Vec<(String, Bodies, Arc<Self>)>,
}

struct Walk<'w, 'a> {
    reading: &'w mut Reading<'a>,
    workspace: &'w Workspace,
    instances_left: usize,
}

impl DownloadingModule {
    /// `calls` are those of downloading modules. Returns `None` for any other module.
    pub fn new(
        folder: &Path,
        files: &[ModuleFile],
        calls: Vec<(String, Bodies, Arc<Self>)>,
    ) -> Option<Self> {
        let mut blocks = BTreeMap::<&String, (BlockKind, Bodies)>::new();
        for ModuleFile { file, found, .. } in files {
            for (key, kind, body) in &found.downloading_blocks {
                let (_, bodies) = blocks.entry(key).or_insert((*kind, Vec::new()));
                bodies.push((file.clone(), body.clone()));
            }
        }
        (!blocks.is_empty() || !calls.is_empty()).then(|| Self {
            folder: folder.to_owned(),
            files: files.iter().map(|it| it.file.clone()).collect(),
            blocks: blocks.into_values().collect(),
            calls,
        })
    }
}

impl Reading<'_> {
    /// Notes what the modules download, where the root module gets these `assignments`.
    pub fn find_downloads(
        &mut self,
        root: &DownloadingModule,
        assignments: Vec<Assignments>,
        workspace: &Workspace,
    ) {
        let mut walk = Walk { reading: self, workspace, instances_left: limits::MODULES_PER_UNIT };
        walk.module(root, Caller::Root(assignments));
    }
}

impl Walk<'_, '_> {
    fn module(&mut self, module: &DownloadingModule, caller: Caller) {
        let scope = self.reading.evaluator.open_module(ModuleScope {
            files: module.files.clone(),
            caller,
            working_folder: self.workspace.real_folder(),
            // A path from here is then plainly no address, wherever `init` puts the module.
            path: Some(module.folder.display().to_string()),
            root: Some(self.workspace.folder.display().to_string()),
            sees_only_const: false,
        });
        for (kind, bodies) in &module.blocks {
            for names in &self.instances(scope, bodies) {
                let evaluator = &mut self.reading.evaluator;
                let mut block =
                    BlockInstance { evaluator, workspace: self.workspace, scope, bodies, names };
                for mut download in block.downloads(*kind) {
                    secrets::withhold(&mut download, &self.reading.evaluator.sensitive);
                    self.reading.findings.downloads.insert(download);
                }
            }
        }
        for (name, blocks, called) in &module.calls {
            for names in self.instances(scope, blocks) {
                let (name, blocks) = (name.clone(), blocks.clone());
                self.module(called, Caller::Call { scope, name, blocks, names });
            }
        }
    }

    /// Returns `each` or `count` for every instance that the block may have.
    fn instances(&mut self, scope: ScopeId, bodies: &Bodies) -> Vec<Members> {
        if self.is_disabled(scope, bodies) {
            return Vec::new();
        }
        let evaluator = &mut self.reading.evaluator;
        let (name, elements) = match (last(bodies, "count"), last(bodies, "for_each")) {
            (Some((file, expr)), _) => {
                ("count", evaluator.possible_counts(Context::new(scope, file), expr))
            }
            (_, Some((file, expr))) => {
                ("each", evaluator.possible_elements(Context::new(scope, file), expr))
            }
            (None, None) => ("", vec![None]),
        };
        let Some(left) = self.instances_left.checked_sub(elements.len()) else {
            let (file, body) = &bodies[0];
            let place = file.place(body.items.first().map_or(1, |item| item.line));
            self.reading.findings.downloads.insert(Download::unknown(DownloadKind::Unread, place));
            return Vec::new();
        };
        self.instances_left = left;
        let named = |element: Option<Members>| element.map(|it| (name.to_owned(), Value::from(it)));
        elements.into_iter().map(|element| Members::from_iter(named(element))).collect()
    }

    /// OpenTofu has `enabled` in a `lifecycle` block.
    fn is_disabled(&mut self, scope: ScopeId, bodies: &Bodies) -> bool {
        let mut lifecycles = Bodies::new();
        for (file, body) in bodies {
            let blocks = body.blocks("lifecycle", 0).unwrap_or_default();
            lifecycles.extend(blocks.into_iter().map(|block| (file.clone(), block.body.clone())));
        }
        last(&lifecycles, "enabled").is_some_and(|(file, expr)| {
            let enabled = self.reading.evaluator.value(Context::new(scope, file), expr);
            matches!(enabled.to_bool(), Ok(false))
        })
    }
}
