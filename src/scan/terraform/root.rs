//! What only a root module has: its lock file, the values of its variables, its tests and its state.

use std::collections::BTreeMap;

use super::backend::{BackendSources, REMOTE};
use super::invocation::{Flag, Invocation};
use super::tree::{ModuleTree, View, Visited};
use crate::hcl::values::ScopeId;
use crate::hcl::{Cause, Place};
use crate::provider::Engine;
use crate::provider::unit_lock::{self, Parsed, UnitLock};
use crate::scan::carried::Job;
use crate::scan::eval::{Assignments, Caller};
use crate::scan::reading::Reading;
use crate::scan::terragrunt::{CONFIGURATION, Content, Located, TEST_FOLDER, TESTS, Workspace};
use crate::scan::unit::UnitLockFile;

/// This reaches `envs/prod/terraform.tfvars`.
const VARIABLE_FILE_DEPTH: usize = 2;

impl Reading<'_> {
    /// `unit` is the Terragrunt configuration, if there is one.
    pub fn root_module(&mut self, workspace: &Workspace, unit: Option<ScopeId>, place: &Place) {
        let disk = self.evaluator.disk;
        let contents = workspace.list(disk, &workspace.folder).unwrap_or_default();
        if let Some(content) = contents.get(unit_lock::FILE_NAME) {
            let outcome = self.read_lock(content);
            self.keep(outcome);
        }

        for (_, content) in CONFIGURATION.select(&contents, self.engine) {
            if let Content::OnDisk(path) = content {
                self.findings.configuration.push(path.clone());
            }
        }

        let invocation = self.invocation("init", unit, place);
        let invocation = self.keep(invocation).unwrap_or_default();
        self.refuse_other_sources(&invocation);
        let caller = Caller::Root(self.assignments(workspace, &contents, unit, &invocation));
        let mut tree = ModuleTree::new(self, workspace);
        let located =
            Located { excerpt: workspace.excerpt().cloned(), ..Located::itself(&workspace.folder) };
        let Some(root) = tree.visit(located, View::Workspace, caller, place) else { return };
        let by_flag = invocation.values("test-directory").last().map(|(folder, _)| folder);
        let tests = tree.reading.test_folder.or(by_flag).unwrap_or(TEST_FOLDER);
        if let Some(cause) = tree.reading.evaluator.hole_in(tests) {
            tree.reading.fail(cause.makes_unknown("the folder of the tests", place));
        }
        let in_tests = workspace.list(disk, &workspace.resolve(tests)).unwrap_or_default();
        let engine = tree.reading.engine;
        for (_, content) in TESTS.select(&contents, engine).chain(TESTS.select(&in_tests, engine)) {
            read_test(&mut tree, &root, content);
        }
        let in_use = tree.in_use;
        self.findings.has_backend |= !root.backends().is_empty();
        let backend = BackendSources { workspace, root: &root, unit, invocation: &invocation };
        self.local_state(backend);
        let kinds = self.backend_kinds(backend);
        self.findings.toolchain.asks_private_host |= kinds.iter().any(|(kind, _)| kind == REMOTE);
        self.refuse_baked_backends(kinds, backend);
        if let Some(("readonly", place)) = invocation.values("lockfile").last() {
            self.findings.readonly_lock = Some(place.clone());
        }
        let downloading = root.downloading.filter(|_| !self.evaluator.hides_a_variable());
        if in_use.is_empty() && downloading.is_none() {
            return;
        }
        let noted = self.evaluator.step_aside();
        let mut sets = self.assignments_of_job(workspace, &contents, unit, place);
        if let Some(root) = downloading {
            let aside = self.evaluator.step_aside();
            for assignments in &sets {
                self.find_downloads(&root, assignments.clone(), workspace);
            }
            // A job without Terragrunt has its -var-file in no file that a scan reads.
            for file in unit.map_or_else(|| self.other_variable_files(workspace), |_| Vec::new()) {
                self.find_downloads(&root, [sets[0].clone(), vec![file]].concat(), workspace);
            }
            self.evaluator.step_back(aside);
        }
        // Without Terragrunt a job has its flags in no file, and a default is what they replace.
        if unit.is_none() {
            let by_a_flag = Assignments::Unknown(Cause::new(place.clone(), "the job may set it"));
            sets.push([vec![by_a_flag], sets[0].clone()].concat());
        }
        for assignments in sets {
            self.search(&in_use, &assignments, Job { workspace, unit });
        }
        self.evaluator.step_back(noted);
    }

    /// Returns each set of values that the root module may get in the job, as paths are read and
    /// charts fetched later than `init`. The first is that with no flags.
    fn assignments_of_job(
        &mut self,
        workspace: &Workspace,
        contents: &BTreeMap<String, Content>,
        unit: Option<ScopeId>,
        place: &Place,
    ) -> Vec<Vec<Assignments>> {
        let plain = self.assignments(workspace, contents, unit, &Invocation::default());
        let mut sets = vec![plain];
        for command in ["init", "plan", "apply"] {
            let invocation = self.invocation(command, unit, place).unwrap_or_default();
            if !invocation.flags.is_empty() || !invocation.environments.is_empty() {
                sets.push(self.assignments(workspace, contents, unit, &invocation));
            }
        }
        sets
    }

    /// Returns each `.tfvars` file of the unit, such as `envs/prod.tfvars`. A folder that has `.tf`
    /// files is another module's.
    fn other_variable_files(&self, workspace: &Workspace) -> Vec<Assignments> {
        let disk = self.evaluator.disk;
        let mut found = Vec::new();
        let mut waiting = vec![(workspace.folder.clone(), 0)];
        while let Some((folder, depth)) = waiting.pop() {
            let listing = disk.list(&folder).unwrap_or_default();
            if depth > 0 && listing.keys().any(|name| name.ends_with(".tf")) {
                continue;
            }
            for (name, kind) in listing.iter().filter(|(name, _)| !name.starts_with('.')) {
                if name.ends_with(".tfvars") || name.ends_with(".tfvars.json") {
                    found.extend(disk.file(&folder.join(name)).ok());
                } else if !kind.is_file() && depth < VARIABLE_FILE_DEPTH {
                    waiting.push((folder.join(name), depth + 1));
                }
            }
        }
        found.into_iter().map(|file| Assignments::File(Ok(file))).collect()
    }

    fn refuse_other_sources(&mut self, invocation: &Invocation) {
        for (flag, effect) in [
            ("plugin-dir", "takes no provider from the mirror"),
            ("from-module", "first copies in a module, which a scan does not follow"),
        ] {
            // An empty value takes an earlier one back.
            if let Some((_, place)) =
                invocation.values(flag).last().filter(|(value, _)| !value.is_empty())
            {
                self.fail(Cause::new(
                    place.clone(),
                    format!("with -{flag}, `terraform init` {effect}"),
                ));
            }
        }
    }

    fn read_lock(&mut self, content: &Content) -> Result<(), Cause> {
        let start = self.evaluator.disk.start(content.path());
        let text = content.text(self.evaluator.disk)?;
        match UnitLock::parse(&text) {
            Ok(Parsed { pins, refusal }) => {
                self.findings.lock_refusal = refusal.map(|refusal| {
                    Cause::new(Place { line: refusal.line, ..start.clone() }, refusal.reason)
                });
                self.findings.lock = Some(UnitLockFile { name: start.file, pins });
                Ok(())
            }
            Err(error) => {
                self.findings.lock_refusal = Some(Cause::new(start.clone(), format!("{error:#}")));
                Err(Cause::new(start, format!("the lock file is not valid: {error:#}")))
            }
        }
    }

    /// <https://developer.hashicorp.com/terraform/language/values/variables#variable-definition-precedence>
    fn assignments(
        &self,
        workspace: &Workspace,
        contents: &BTreeMap<String, Content>,
        unit: Option<ScopeId>,
        invocation: &Invocation,
    ) -> Vec<Assignments> {
        let file = |content: &Content| Assignments::File(content.parse(self.evaluator.disk));
        let mut assignments = Vec::from_iter(unit.map(Assignments::Inputs));
        assignments.push(Assignments::Environment);
        assignments
            .extend(invocation.environments.iter().cloned().map(Assignments::ExtraEnvironment));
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
            .extend(invocation.flags.iter().filter_map(|flag| self.assignment(workspace, flag)));
        assignments
    }

    fn assignment(&self, workspace: &Workspace, flag: &Flag) -> Option<Assignments> {
        let (name, value, place) = match flag {
            Flag::Known { name, value, place } => (name.as_str(), value, place),
            Flag::Unknown(cause) => return Some(Assignments::Unknown(cause.clone())),
        };
        let unknown = |text| {
            self.evaluator
                .hole_in(text)
                .map(|cause| Assignments::Unknown(cause.makes_unknown(&format!("-{name}"), place)))
        };
        match name {
            "var" => {
                let (name, text) = value.split_once('=').unwrap_or((value, ""));
                unknown(name).or_else(|| {
                    Some(Assignments::Flag { name: name.to_owned(), text: text.to_owned() })
                })
            }
            "var-file" => unknown(value).or_else(|| {
                let disk = self.evaluator.disk;
                let content = workspace.file(disk, &workspace.resolve(value));
                let missing = || {
                    Cause::new(
                        place.clone(),
                        format!(
                            "the variable file {value} does not exist where `terraform init` runs"
                        ),
                    )
                };
                Some(Assignments::File(
                    content.ok_or_else(missing).and_then(|content| content.parse(disk)),
                ))
            }),
            _ => None,
        }
    }
}

fn read_test(tree: &mut ModuleTree, root: &Visited, content: &Content) {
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
