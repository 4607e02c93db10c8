//! What only a root module has: its lock file, the values of its variables, and its tests.

use std::collections::BTreeMap;

use super::eval::{Assignments, Caller};
use super::reading::Reading;
use super::tree::{Tree, Visited};
use super::values::ScopeId;
use super::workspace::{Content, TESTS, Workspace};
use super::{Cause, Place, UnitLockFile};
use crate::provider::Engine;
use crate::provider::unit_lock::{self, UnitLock};

impl Reading<'_> {
    /// `unit` is the Terragrunt configuration, if there is one.
    pub fn root_module(&mut self, workspace: &Workspace, unit: Option<ScopeId>, place: &Place) {
        let disk = self.evaluator.disk;
        let contents = workspace.list(disk, &workspace.folder).unwrap_or_default();
        let lock = contents.get(unit_lock::FILE_NAME).map(|content| self.lock(content)).transpose();
        self.findings.lock = self.keep(lock).flatten();

        let caller = Caller::Root(self.assignments(&contents, unit));
        let mut tree = Tree::new(self, workspace);
        let Some(root) = tree.visit(&workspace.folder, false, caller, place) else { return };
        let in_tests = workspace.list(disk, &workspace.folder.join("tests")).unwrap_or_default();
        let engine = tree.reading.engine;
        for (_, content) in TESTS.select(&contents, engine).chain(TESTS.select(&in_tests, engine)) {
            read_test(&mut tree, &root, content);
        }
    }

    fn lock(&self, content: &Content) -> Result<UnitLockFile, Cause> {
        let name = self.evaluator.disk.name(content.path());
        let pins = UnitLock::parse(&content.text(self.evaluator.disk)?).map_err(|error| {
            Cause::new(
                Place { file: name.clone(), line: 1 },
                format!("the lock file is not valid: {error:#}"),
            )
        })?;
        Ok(UnitLockFile { name, pins })
    }

    /// <https://developer.hashicorp.com/terraform/language/values/variables#variable-definition-precedence>
    fn assignments(
        &self,
        contents: &BTreeMap<String, Content>,
        unit: Option<ScopeId>,
    ) -> Vec<Assignments> {
        let file = |content: &Content| Assignments::File(content.parse(self.evaluator.disk));
        let mut assignments = Vec::from_iter(unit.map(Assignments::Inputs));
        assignments.push(Assignments::Environment);
        for name in ["terraform.tfvars", "terraform.tfvars.json"] {
            assignments.extend(contents.get(name).map(file));
        }
        assignments.extend(unit.map(Assignments::NullInputs));
        for (name, content) in contents {
            if name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json") {
                assignments.push(file(content));
            }
        }
        assignments
    }
}

fn read_test(tree: &mut Tree, root: &Visited, content: &Content) {
    let Some(file) = tree.parse(content) else { return };
    let found = tree.declarations(&file);
    if tree.reading.engine == Engine::OpenTofu {
        for block in &found.providers {
            root.module.note_use(
                tree.reading,
                &block.local_name,
                block.constraint.as_ref(),
                file.place(block.line),
            );
        }
    }
    for hole in &found.holes {
        tree.reading.fail(Cause::new(file.place(hole.line), &hole.name));
    }
    for call in &found.calls {
        tree.call(root, &[(&file, call)]);
    }
}
