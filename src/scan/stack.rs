//! The units that `terragrunt stack generate` would make. They are laid over the disk, not written.

use std::path::{Path, PathBuf};

use super::disk::{File, Generator, STACK_FILE};
use super::eval::{Context, Evaluator, World};
use super::locate::Written;
use super::reading::Reading;
use super::remote::Dialect;
use super::syntax::Block;
use super::values::ScopeId;
use super::walk::STACK_FOLDER;
use super::worlds::{Reader, Root};
use super::{Cause, Place, RemoteModule};
use crate::{files, limits};

#[derive(Default)]
pub struct Expansion {
    /// Each with the remote sources that it was copied from.
    pub units: Vec<(Root, Vec<RemoteModule>)>,
    /// The folders that were copied, which are templates and not units.
    pub sources: Vec<PathBuf>,
    pub failures: Vec<(PathBuf, Cause)>,
}

impl Reader<'_> {
    pub fn expand(&self, stack_file: &Path) -> Expansion {
        let mut expansion = Expansion::default();
        self.expand_into(stack_file, &[], &mut Vec::new(), &mut expansion);
        expansion
    }

    fn expand_into(
        &self,
        stack_file: &Path,
        remote: &[RemoteModule],
        above: &mut Vec<PathBuf>,
        out: &mut Expansion,
    ) {
        let (folder, world) = (files::parent(stack_file), World::default());
        let mut expand = || -> Result<(), Cause> {
            let file = self.disk.file(stack_file)?;
            let real = self.disk.canonical(&self.disk.real(stack_file));
            if above.contains(&real) || above.len() >= limits::NESTING {
                return Err(Cause::new(file.place(1), "this stack contains itself, in a cycle"));
            }
            if let Some(include) = file.blocks("include", 0)?.first() {
                return Err(Cause::new(
                    file.place(include.line),
                    "a scan does not follow a stack file's include",
                ));
            }
            for (kind, blocks) in
                [("unit", file.blocks("unit", 1)?), ("stack", file.blocks("stack", 1)?)]
            {
                for block in blocks {
                    if out.sources.len() >= limits::UNITS_PER_STACK {
                        let reason = format!(
                            "the stack makes more units than the limit of {}",
                            limits::UNITS_PER_STACK
                        );
                        return Err(Cause::new(file.place(block.line), reason));
                    }
                    let mut reading = Reading::new(
                        Evaluator::new(self.disk, self.environment, &world, folder),
                        self.engine,
                        self.modules,
                    );
                    let scope = reading.evaluator.read_config(stack_file, &file.place(1))?;
                    let (target, source) = match reading.stack_block(scope, &file, &block) {
                        Ok(placed) => placed,
                        Err(cause) => {
                            out.failures.push((folder.to_owned(), cause));
                            continue;
                        }
                    };
                    let remote = [remote, &reading.findings.modules].concat();
                    out.sources.push(source.clone());
                    let generator = Generator {
                        source,
                        stack_file: stack_file.to_owned(),
                        kind,
                        label: block.labels[0].to_owned(),
                    };
                    self.disk.generators.borrow_mut().insert(target.clone(), generator);
                    if kind == "stack" {
                        above.push(real.clone());
                        self.expand_into(&target.join(STACK_FILE), &remote, above, out);
                        above.pop();
                    } else if let Some(config) = self.disk.terragrunt_file(&target) {
                        out.units.push((Root::Terragrunt(config), remote));
                    } else {
                        out.failures.push((
                            target,
                            Cause::new(
                                file.place(block.line),
                                "the unit's source has no terragrunt.hcl",
                            ),
                        ));
                    }
                }
            }
            Ok(())
        };
        if let Err(cause) = expand() {
            out.failures.push((folder.to_owned(), cause));
        }
    }
}

impl Reading<'_> {
    /// Where the block's folder would be made, and what it would be a copy of.
    fn stack_block(
        &mut self,
        scope: ScopeId,
        file: &File,
        block: &Block,
    ) -> Result<(PathBuf, PathBuf), Cause> {
        let place: Place = file.place(block.line);
        let mut setting = |name: &str| {
            let value = block
                .body
                .attribute(name)
                .map(|expr| self.evaluator.value(Context::new(scope, file), expr));
            value
                .map(|value| {
                    self.evaluator.known_text(
                        &value,
                        &format!("the {name} of {:?}", block.labels[0]),
                        &place,
                    )
                })
                .transpose()
        };
        let (source, path, is_beside) =
            (setting("source")?, setting("path")?, setting("no_dot_terragrunt_stack")?);

        let fail = |reason: &str| Cause::new(place.clone(), reason);
        let (source, path) =
            source.zip(path).ok_or_else(|| fail("the block needs a source and a path"))?;
        let (disk, folder) = (self.evaluator.disk, files::parent(&file.path));
        let target = files::resolve(
            &if is_beside.as_deref() == Some("true") {
                folder.to_owned()
            } else {
                folder.join(STACK_FOLDER)
            },
            path,
        );
        if folder.starts_with(&target) {
            return Err(fail("the path must lead to a folder below the stack"));
        }
        // A nested stack's relative source may be meant from its copy or from its original.
        let written =
            Written { source: &source, version: None, dialect: Dialect::Terragrunt, place: &place };
        let source = self
            .locate(written, folder)
            .or_else(|_| self.locate(written, &disk.real(folder)))?
            .folder;
        Ok((target, disk.real(&source)))
    }
}
