//! Prepares a Terragrunt unit's working folder: its source, and its generated files.

mod generate;

use std::path::Path;

use super::Place;
use super::locate::Written;
use super::reading::Reading;
use super::remote::Dialect;
use super::values::ScopeId;
use super::workspace::Workspace;
use crate::files;
use crate::provider::Engine;

impl Reading<'_> {
    /// A part that cannot be read leaves the unit unresolved, and the other parts are still read.
    pub fn terragrunt_unit(&mut self, path: &Path) {
        let (unit_folder, start) =
            (files::parent(path), Place { file: self.evaluator.disk.name(path), line: 1 });
        let mut workspace = Workspace::plain(unit_folder);
        let scope = self.evaluator.read_config(path, &start);
        let Some(scope) = self.keep(scope) else { return };
        self.check_engine(scope);

        let mut place = start;
        let source = self.evaluator.terraform_setting(scope, "source");
        if let Some((at, source)) = self.keep(source).flatten() {
            let located =
                self.evaluator.known_text(&source, "terraform.source", &at).and_then(|source| {
                    match source.as_str() {
                        "" => Ok(unit_folder.to_owned()),
                        source => self
                            .locate(
                                Written {
                                    source,
                                    version: None,
                                    dialect: Dialect::Terragrunt,
                                    place: &at,
                                },
                                unit_folder,
                            )
                            .map(|located| located.folder),
                    }
                });
            if let Some(folder) = self.keep(located).filter(|folder| folder != unit_folder) {
                workspace = Workspace {
                    overlay: Some(unit_folder.to_owned()),
                    ..Workspace::plain(&folder)
                };
            }
            place = at;
        }
        let generated = self.evaluator.generated(scope);
        for (label, (place, settings)) in self.keep(generated).unwrap_or_default() {
            let block = self.generate_block(&label, &place, settings);
            let outcome = block.and_then(|block| self.generate(&mut workspace, &block));
            self.keep(outcome);
        }
        self.root_module(&workspace, Some(scope), &place);
    }

    fn check_engine(&mut self, scope: ScopeId) {
        let Ok(Some((place, binary))) = self.evaluator.setting(scope, "terraform_binary") else {
            return;
        };
        let named = Engine::ALL
            .into_iter()
            .find(|engine| binary.to_str().is_ok_and(|binary| binary.ends_with(engine.program())));
        self.findings.named_engine = named.map(|engine| (engine, place));
    }
}
