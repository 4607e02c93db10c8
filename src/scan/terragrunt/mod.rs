//! Prepares a Terragrunt unit's working folder: its source, and its generated files.

mod component;
mod copy;
mod generate;
mod holes;
mod source;
mod stack;
mod workspace;

use std::path::Path;

use anyhow::Result;

pub use self::component::{Component, ComponentKind, Generator};
pub use self::holes::Statements;
pub use self::stack::Expansion;
pub use self::workspace::{
    CACHE_FOLDER, CONFIGURATION, Content, Located, TEST_FOLDER, TESTS, Way, Workspace,
    is_configuration, is_for_tofu, is_override,
};
use super::reading::Reading;
use super::schema;
use crate::hcl::Cause;
use crate::hcl::values::ScopeId;
use crate::support::files;
use crate::tool::Feature;

impl Reading<'_> {
    /// A part that cannot be read leaves the unit unresolved, and the other parts are still read.
    pub fn terragrunt_unit(&mut self, path: &Path) {
        let folder = files::parent(path);
        let start = self.evaluator.disk.start(path);
        let scope = self.evaluator.read_config(path, &start);
        let Some(scope) = self.keep(scope) else { return };
        let known = self.check_schema(scope);
        self.keep(known);
        self.read_toolchain(scope);

        let source = self.unit_source(scope, folder, &start);
        let (source, place) =
            self.keep(source).flatten().unwrap_or_else(|| (Located::itself(folder), start));
        let filter = self.copy_filter(scope);
        let filter = self.keep(filter).unwrap_or_default();
        let disk = self.evaluator.disk;
        if let Ok(within) = source.folder.strip_prefix(&source.package)
            && !source.is_fetched
            && !filter.copies(disk, &source.package, within)
        {
            self.fail(Cause::new(place.clone(), copy::left_out(disk, &source.folder)));
        }
        let mut workspace = Workspace::copied(source, folder, filter);

        let generated = self.evaluator.generated(scope);
        for (label, (place, settings)) in self.keep(generated).unwrap_or_default() {
            let block = self.generate_block(&label, &place, settings);
            let outcome = block.and_then(|block| self.generate(&mut workspace, &block));
            self.keep(outcome);
        }
        let outcome = self.generate_backend(&mut workspace, scope);
        self.keep(outcome);
        self.findings.has_backend = self.evaluator.has(scope, "remote_state").unwrap_or_default();
        self.root_module(&workspace, Some(scope), &place);
        self.find_terragrunts_downloads(scope, folder);
    }

    fn check_schema(&mut self, scope: ScopeId) -> Result<(), Cause> {
        for layer in self.evaluator.layers(scope)? {
            schema::UNIT.check(&layer.file, &layer.body)?;
            for block in layer.blocks("dependency", 1).unwrap_or_default() {
                if !block.body.named("expansion").is_empty() {
                    self.note_feature(Feature::Expansion, &layer.file.place(block.line));
                }
            }
            let kinds = [
                (schema::TERRAFORM_BLOCK, layer.blocks("terraform", 0)?),
                (schema::GENERATE, layer.blocks("generate", 1)?),
                (schema::INCLUDE, layer.include_blocks()?),
            ];
            for (schema, blocks) in kinds {
                for block in blocks {
                    let place = layer.file.place(block.line);
                    schema
                        .check(&layer.file, block.body)
                        .map_err(|cause| Cause { place, ..cause })?;
                }
            }
        }
        Ok(())
    }
}
