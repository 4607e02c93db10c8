//! Follows the paths of one module through its repository.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::references::{self, ANCHOR, Reference};
use super::{Excerpt, ExcerptFiles, expressions, is_above};
use crate::hcl::Place;
use crate::hcl::values::{ScopeId, Value};
use crate::module::{RepositoryPaths, links};
use crate::scan::eval::{Caller, Context, ModuleScope};
use crate::scan::file::File;
use crate::scan::is_configuration;
use crate::scan::reading::Reading;
use crate::support::files;

const SCRIPTS: [&str; 12] =
    ["bash", "cjs", "js", "ksh", "mjs", "mk", "pl", "ps1", "py", "rb", "sh", "ts"];
/// These are the endings of templates, and of data that may name files.
const TEMPLATES: [&str; 9] = ["hcl", "j2", "json", "tftpl", "tmpl", "toml", "tpl", "yaml", "yml"];
const DOCUMENTS: [&str; 5] = ["adoc", "html", "markdown", "md", "rst"];

/// This is one call of a module that lies in an excerpt, or that runs in one.
pub struct ModuleInUse {
    /// In this scope `path.module` has an anchor.
    pub scope: ScopeId,
    files: Vec<Arc<File>>,
    caller: Caller,
    /// These are where its relative paths may start: its own folder, and the working folder.
    starts: Vec<Start>,
    place: Place,
}

/// A start is a folder of an excerpt.
#[derive(Clone)]
struct Start {
    excerpt: Arc<Excerpt>,
    folder: String,
}

struct Search<'s, 'a> {
    reading: &'s mut Reading<'a>,
    module: &'s ModuleInUse,
    /// These are the paths that have been looked into, each in its excerpt's folder.
    seen: HashSet<PathBuf>,
    /// These have been reached, and are still to be looked into.
    waiting: Vec<(Arc<Excerpt>, String)>,
}

impl Reading<'_> {
    /// Prepares the search of a module. Each of `own` and `working` is a folder with its excerpt,
    /// if it has one. Returns `None` where no search could change what is carried.
    pub fn module_in_use(
        &mut self,
        files: &[Arc<File>],
        caller: &Caller,
        [own, working]: [(&Path, Option<&Arc<Excerpt>>); 2],
        place: &Place,
    ) -> Option<ModuleInUse> {
        let start = |(folder, excerpt): (&Path, Option<&Arc<Excerpt>>)| {
            let excerpt = excerpt.filter(|excerpt| self.is_searched(excerpt))?.clone();
            Some(Start { folder: excerpt.path_of(folder)?, excerpt })
        };
        let (own, working) = (start(own), start(working));
        let starts = Vec::from_iter(own.iter().chain(&working).cloned());
        if starts.is_empty() {
            return None;
        }
        let mut anchored = |start: Option<Start>| {
            let Some(Start { excerpt, folder }) = start else { return "/elsewhere".to_owned() };
            self.anchors.push(excerpt);
            format!("{ANCHOR}{}/{folder}", self.anchors.len() - 1)
        };
        let (path, root) = (Some(anchored(own)), Some(anchored(working)));
        let (files, caller) = (files.to_vec(), caller.clone());
        let scope = self.evaluator.open_module(ModuleScope {
            files: files.clone(),
            caller: caller.clone(),
            working_folder: None,
            path,
            root,
        });
        Some(ModuleInUse { scope, files, caller, starts, place: place.clone() })
    }

    fn is_searched(&self, excerpt: &Excerpt) -> bool {
        let is_baked = !excerpt.fetched.pins.is_empty();
        let may_change = self.modules.makes_pins() || !excerpt.fetched.paths.is_whole();
        is_baked && may_change && !self.evaluator.hides_a_variable()
    }

    /// `unit` is the Terragrunt configuration, if there is one.
    pub fn search(&mut self, module: &ModuleInUse, unit: Option<ScopeId>) {
        let aside = self.evaluator.step_aside();
        Search { reading: self, module, seen: HashSet::new(), waiting: Vec::new() }.run(unit);
        self.evaluator.step_back(aside);
    }
}

impl Search<'_, '_> {
    fn run(&mut self, unit: Option<ScopeId>) {
        let ModuleInUse { scope, files, .. } = self.module;
        let mut found = expressions::references(&mut self.reading.evaluator, *scope, files);
        if let (Some(unit), Caller::Root(_)) = (unit, &self.module.caller) {
            found.extend(self.passed_by_caller());
            found.extend(self.in_hooks_and_arguments(unit));
        }
        let mut words = Vec::new();
        let mut open_folders = Vec::new();
        for (place, reference) in found {
            match reference {
                Reference::Anchored(number, path) => {
                    let Some(excerpt) = self.reading.anchors.get(number).cloned() else { continue };
                    let top = Start { excerpt, folder: String::new() };
                    open_folders.extend(self.follow(&top, &path, &place));
                }
                Reference::Climbing(path) => self.follow_from_each_start(&path, &place),
                Reference::Beside(word) | Reference::Word(word) => words.push(word),
                Reference::Top => {}
            }
        }
        // What is unknown in a path may be any relative path that the caller passes in.
        if !open_folders.is_empty() {
            for (place, reference) in self.passed_by_caller() {
                if let Reference::Climbing(path) = reference
                    && path.starts_with("../")
                {
                    for folder in &open_folders {
                        self.follow(folder, &path, &place);
                    }
                }
            }
        }
        let literals = expressions::literals(files);
        self.reach_named(words.iter().map(String::as_str).chain(literals));
        while let Some((excerpt, path)) = self.waiting.pop() {
            self.look_into(&excerpt, &path);
        }
    }

    fn passed_by_caller(&mut self) -> Vec<(Place, Reference)> {
        let ModuleInUse { caller, place, .. } = self.module;
        let values = self.reading.evaluator.passed_values(caller);
        self.in_values(values.into_iter().map(|value| (place.clone(), value)).collect())
    }

    /// Terragrunt runs these in the module's folder.
    fn in_hooks_and_arguments(&mut self, unit: ScopeId) -> Vec<(Place, Reference)> {
        let evaluator = &mut self.reading.evaluator;
        let mut values = Vec::new();
        for layer in evaluator.layers(unit).unwrap_or_default() {
            for terraform in layer.blocks("terraform", 0).unwrap_or_default() {
                for (_, expr) in terraform.body.inner_bodies().flat_map(|it| it.attributes()) {
                    let value = evaluator.value(Context::new(layer.scope, &layer.file), expr);
                    values.push((layer.file.place(expr.line), value));
                }
            }
        }
        self.in_values(values)
    }

    fn in_values(&mut self, values: Vec<(Place, Value)>) -> Vec<(Place, Reference)> {
        let mut found = Vec::new();
        for (place, value) in values {
            let references = expressions::in_value(&mut self.reading.evaluator, &value, &place);
            found.extend(references.into_iter().map(|reference| (place.clone(), reference)));
        }
        found
    }

    fn follow_from_each_start(&mut self, path: &str, place: &Place) {
        for start in &self.module.starts {
            self.follow(start, path, place);
        }
    }

    /// Has what the path leads to carried, and looked into. Returns the last folder that is known
    /// of a path that is not known in full.
    fn follow(&mut self, start: &Start, relative: &str, place: &Place) -> Option<Start> {
        let excerpt = &start.excerpt;
        let path = links::within(&start.folder, relative.as_ref())?;
        let names = Vec::from_iter(path.split_terminator('/'));
        let is_open = |name: &&str| references::is_unknown(name);
        let end = names.iter().position(|name| is_open(name) || name.contains(['*', '?']));
        let known = names[..end.unwrap_or(names.len())].join("/");
        let is_open = end.is_some_and(|end| is_open(&names[end]));
        if is_open || self.is_above_a_module(excerpt, &known) {
            self.reading.require_known(excerpt, &known, place);
        } else {
            // A lack has been noted, and the search goes on without that file.
            let _ = self.reading.use_paths(excerpt, RepositoryPaths::of(&known), place);
        }
        if !self.is_above_a_module(excerpt, &known) {
            self.reach(excerpt, known.clone());
        }
        is_open.then(|| Start { excerpt: excerpt.clone(), folder: known })
    }

    fn is_above_a_module(&self, excerpt: &Arc<Excerpt>, path: &str) -> bool {
        let mut own = self.module.starts.iter().filter(|it| Arc::ptr_eq(&it.excerpt, excerpt));
        excerpt.is_above_entry(path) || own.any(|start| is_above(path, &start.folder))
    }

    fn reach(&mut self, excerpt: &Arc<Excerpt>, path: String) {
        if self.seen.insert(excerpt.top().join(&path)) {
            self.waiting.push((excerpt.clone(), path));
        }
    }

    /// Reaches the module's scripts and templates whose names are in these texts. A script that
    /// nothing names, such as one of the module's tests, is not run.
    fn reach_named<'t>(&mut self, texts: impl Iterator<Item = &'t str>) {
        let mut candidates = Vec::new();
        for Start { excerpt, folder } in &self.module.starts {
            let files = self.reading.evaluator.disk.excerpt_files(excerpt.top());
            let own = files.below(folder).filter(|path| is_read_when_named(path));
            candidates.extend(own.map(|path| (excerpt, path.to_owned())));
        }
        if candidates.is_empty() {
            return;
        }
        let is_separator = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
        let words: HashSet<&str> = texts.flat_map(|text| text.split(is_separator)).collect();
        for (excerpt, path) in candidates {
            let name = path.rsplit('/').next().unwrap_or_default();
            // Python imports a file without its ending.
            if words.contains(name) || name.strip_suffix(".py").is_some_and(|it| words.contains(it))
            {
                self.reach(excerpt, path);
            }
        }
    }

    fn look_into(&mut self, excerpt: &Arc<Excerpt>, path: &str) {
        let files = self.reading.evaluator.disk.excerpt_files(excerpt.top());
        for (_, target) in files.links.met_by(&RepositoryPaths::of(path)) {
            if !self.is_above_a_module(excerpt, target) {
                self.reach(excerpt, target.to_owned());
            }
        }
        if files.names.contains(path) && is_read_when_named(path) {
            self.read_named(excerpt, &files, path);
        }
        for inner in files.below(path).filter(|it| may_name_files(it)) {
            for (line, reference) in files.references(excerpt.top(), inner, false).iter() {
                self.follow_in_file(excerpt, inner, *line, reference);
            }
        }
    }

    /// A file that is named may run in any folder, and call its neighbours.
    fn read_named(&mut self, excerpt: &Arc<Excerpt>, files: &ExcerptFiles, path: &str) {
        let own = folder_of(excerpt, path);
        let start = self.reading.evaluator.disk.start(&excerpt.top().join(path));
        let is_in_a_module = |it: &Start| RepositoryPaths::of(&it.folder).covers(path);
        let is_outside = !self.module.starts.iter().any(is_in_a_module);
        let is_at_the_top = self.is_above_a_module(excerpt, &own.folder);
        let is_script = has_ending(path, &SCRIPTS) || has_shebang(&excerpt.top().join(path));
        // What a script imports cannot be told from its text.
        if is_script && is_outside && !is_at_the_top {
            self.follow(&own, ".", &start);
        }
        let references = files.references(excerpt.top(), path, true);
        let mut words = Vec::new();
        for (line, reference) in references.iter() {
            let place = Place { line: *line, ..start.clone() };
            self.follow_in_file(excerpt, path, *line, reference);
            match reference {
                Reference::Climbing(relative) if !self.finds_in_a_module(&own, relative) => {
                    self.follow_from_each_start(relative, &place);
                }
                Reference::Beside(relative) if is_at_the_top && is_script => {
                    self.follow(&own, relative, &place);
                }
                Reference::Beside(word) | Reference::Word(word) => words.push(word.as_str()),
                _ => {}
            }
        }
        self.reach_named(words.into_iter());
    }

    fn finds_in_a_module(&self, start: &Start, relative: &str) -> bool {
        links::within(&start.folder, relative.as_ref()).is_some_and(|path| {
            let has_it = |module: &Start| RepositoryPaths::of(&module.folder).covers(&path);
            self.module.starts.iter().any(has_it) && start.excerpt.top().join(&path).exists()
        })
    }

    /// Follows a reference from the folder of the file that has it.
    fn follow_in_file(
        &mut self,
        excerpt: &Arc<Excerpt>,
        file: &str,
        line: u32,
        reference: &Reference,
    ) {
        let place =
            || Place { line, ..self.reading.evaluator.disk.start(&excerpt.top().join(file)) };
        match reference {
            Reference::Climbing(relative) => {
                let (own, place) = (folder_of(excerpt, file), place());
                self.follow(&own, relative, &place);
                // JavaScript requires a file without its ending.
                if has_ending(file, &["js", "cjs"])
                    && Path::new(relative).extension().is_none()
                    && !relative.ends_with(['.', '/'])
                {
                    self.follow(&own, &format!("{relative}.js"), &place);
                }
            }
            Reference::Top => {
                let place = place();
                self.reading.require_known(excerpt, "", &place);
            }
            _ => {}
        }
    }
}

impl ExcerptFiles {
    fn below<'f>(&'f self, folder: &str) -> impl Iterator<Item = &'f str> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let from_start = self.names.range(start.clone()..).map(String::as_str);
        from_start.take_while(move |path| path.starts_with(&start))
    }

    /// A folder may have thousands of files, so plain words are kept only on request.
    fn references(&self, top: &Path, path: &str, with_words: bool) -> Arc<[(u32, Reference)]> {
        self.references.get(format!("{with_words} {path}"), || {
            let file = top.join(path);
            let bytes = files::read_bytes(&file).ok().filter(|_| files::is_text(&file));
            let mut found =
                references::in_text(&String::from_utf8_lossy(&bytes.unwrap_or_default()));
            found.retain(|(_, reference)| with_words || reference.can_leave());
            found.into()
        })
    }
}

fn folder_of(excerpt: &Arc<Excerpt>, file: &str) -> Start {
    let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
    Start { excerpt: excerpt.clone(), folder: folder.to_owned() }
}

fn has_ending(path: &str, endings: &[&str]) -> bool {
    let ending = Path::new(path).extension().unwrap_or_default();
    endings.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

fn has_shebang(file: &Path) -> bool {
    files::open(file).and_then(files::first_bytes).is_ok_and(|start| start.starts_with(b"#!"))
}

/// A file with no ending, such as a `Makefile`, may be a script, unless its name is in capitals as
/// `README` is.
fn may_name_files(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let has_no_ending = !name.contains('.') && name.contains(char::is_lowercase);
    has_ending(path, &SCRIPTS) || has_ending(path, &TEMPLATES) || has_no_ending
}

fn is_read_when_named(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    !has_ending(path, &DOCUMENTS) && !is_configuration(name) && name.contains(char::is_lowercase)
}
