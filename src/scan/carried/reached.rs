//! Follows the paths in the scripts, templates and data files that a search has reached.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::reference::Reference;
use super::search::{Search, Start};
use super::{Excerpt, text};
use crate::hcl::Place;
use crate::module::RepositoryPaths;
use crate::module::links::{self, Links, folder_of};
use crate::scan::is_configuration;
use crate::scan::memo::Memo;
use crate::scan::terragrunt::Content;
use crate::support::files;

const SCRIPTS: [&str; 12] =
    ["bash", "cjs", "js", "ksh", "mjs", "mk", "pl", "ps1", "py", "rb", "sh", "ts"];
/// These are the endings of templates, and of data that may name files.
const DATA: [&str; 8] = ["j2", "json", "tftpl", "tmpl", "toml", "tpl", "yaml", "yml"];
const DOCUMENTS: [&str; 5] = ["adoc", "html", "markdown", "md", "rst"];

/// This is what has been fetched of a repository so far.
pub struct ExcerptFiles {
    /// They start at the top.
    names: BTreeSet<String>,
    pub(super) links: Links,
    references: Memo<Arc<[(u32, Reference)]>>,
}

/// A file is reached by its own name, or as one of a folder.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Reached {
    ByName,
    WithItsFolder,
}

impl ExcerptFiles {
    pub fn list(top: &Path) -> Self {
        let entries = walkdir::WalkDir::new(top).into_iter().flatten();
        let not_folders = entries.filter(|entry| !entry.file_type().is_dir());
        let names = not_folders.map(|entry| files::relative(entry.path(), top)).collect();
        Self { names, links: Links::find(top), references: Memo::default() }
    }

    fn below<'f>(&'f self, folder: &str) -> impl Iterator<Item = &'f str> + use<'f> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let from_start = self.names.range(start.clone()..).map(String::as_str);
        from_start.take_while(move |path| path.starts_with(&start))
    }

    /// Returns the files in a folder, or those that a pattern matches.
    fn selected_by<'f>(&'f self, path: &'f str) -> impl Iterator<Item = &'f str> {
        let depth = |path: &str| path.matches('/').count();
        let has_any_depth = !path.contains('*') || path.contains("**");
        let paths = RepositoryPaths::of(path);
        let below = self.below(&RepositoryPaths::path_of_subfolder(path));
        below
            .filter(move |file| paths.covers(file) && (has_any_depth || depth(file) == depth(path)))
    }

    /// A folder may have thousands of files, so plain words are kept only of one that is named.
    fn references(&self, top: &Path, path: &str, how: Reached) -> Arc<[(u32, Reference)]> {
        self.references.get(format!("{how:?} {path}"), || {
            let file = top.join(path);
            let bytes = files::read_bytes(&file).ok().filter(|_| files::is_text(&file));
            let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
            let lines = Vec::from_iter(text.lines());
            let is_script = is_script(&file);
            let counts = |(line, reference): &(u32, Reference)| {
                let line = lines[*line as usize - 1];
                (how == Reached::ByName || reference.can_leave())
                    && (is_script || !reference.is_mere_dots(line))
                    && (!has_ending(path, &DOCUMENTS) || text::reads_a_file(line))
            };
            text::references(&text, "").into_iter().filter(counts).collect()
        })
    }
}

impl Search<'_, '_> {
    /// Reaches the files whose names are in these texts: those of the module, and those `beside` a
    /// script. One that nothing names, such as one of the module's tests, is not run.
    pub fn reach_named(&mut self, texts: &[&str], beside: Option<&Start>) {
        let mut candidates = Vec::new();
        for Start { excerpt, folder } in self.module.starts().chain(beside) {
            let files = self.reading.evaluator.disk.excerpt_files(excerpt.top());
            let own = files.below(folder).filter(|path| is_read_when_named(path));
            candidates.extend(own.map(|path| (excerpt, path.to_owned())));
        }
        if candidates.is_empty() {
            return;
        }
        let is_separator = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
        let words: HashSet<&str> = texts.iter().flat_map(|text| text.split(is_separator)).collect();
        for (excerpt, path) in candidates {
            // Python and make take a file without its whole name.
            let name = name_of(&path);
            let short = if name == "Makefile" { Some("make") } else { name.strip_suffix(".py") };
            if words.contains(name) || short.is_some_and(|short| words.contains(short)) {
                self.reach(excerpt, path);
            }
        }
    }

    /// Terragrunt runs a unit's own scripts in the module's folder, and copies them there too.
    pub fn read_own_scripts_of_unit(&mut self, texts: &[&str]) {
        let Some(working) = &self.module.working else { return };
        let (disk, workspace) = (self.reading.evaluator.disk, self.job.workspace);
        let words = texts.iter().flat_map(|text| text.split_whitespace());
        for word in words.filter(|word| has_ending(word, &SCRIPTS)).collect::<BTreeSet<_>>() {
            // After ${path.module}, the name of a copy starts with a slash too.
            let name = word.trim_start_matches('/');
            let copy = workspace.file(disk, &workspace.resolve(name));
            let path = copy.as_ref().map_or(Path::new(word), Content::path);
            if path.is_absolute() && working.excerpt.path_of(path).is_none() {
                let text = disk.text(path).unwrap_or_default();
                let place_of = |line| Place { line, ..disk.start(path) };
                self.read_own_script(working, copy.is_some().then_some(name), &text, place_of);
            }
        }
        let generated = self.job.unit.and_then(|unit| self.reading.evaluator.generated(unit).ok());
        for (place, settings) in generated.unwrap_or_default().into_values() {
            let mut text_of =
                |name| self.reading.evaluator.member(&settings, name).ok()?.to_text().ok();
            if let Some(name) = text_of("path").filter(|name| has_ending(&name.string, &SCRIPTS))
                && let Some(text) = text_of("contents")
            {
                self.read_own_script(working, Some(&name.string), &text.string, |_| place.clone());
            }
        }
    }

    /// `copy` is the script's name in the working folder, if it runs from there.
    fn read_own_script(
        &mut self,
        working: &Start,
        copy: Option<&str>,
        text: &str,
        place_of: impl Fn(u32) -> Place,
    ) {
        for (line, reference) in text::references(text, "") {
            let path = match (reference, copy) {
                (Reference::Climbing(path), _) => path,
                (Reference::FromOwnFolder(path), Some(name)) => {
                    format!("./{}/{path}", folder_of(name))
                }
                _ => continue,
            };
            self.follow(working, &path, &place_of(line));
        }
    }

    pub fn look_into(&mut self, excerpt: &Arc<Excerpt>, path: &str) {
        let files = self.reading.evaluator.disk.excerpt_files(excerpt.top());
        for (_, target) in files.links.met_by(&RepositoryPaths::of(path)) {
            if !self.is_above_a_module(excerpt, target) {
                self.reach(excerpt, target.to_owned());
            }
        }
        if files.names.contains(path) && is_read_when_named(path) {
            self.read(excerpt, &files, path, Reached::ByName);
        }
        for inner in files.selected_by(path).filter(|inner| may_name_files(inner)) {
            self.read(excerpt, &files, inner, Reached::WithItsFolder);
        }
    }

    fn read(&mut self, excerpt: &Arc<Excerpt>, files: &ExcerptFiles, path: &str, how: Reached) {
        let references = files.references(excerpt.top(), path, how);
        if references.is_empty() && how == Reached::WithItsFolder {
            return;
        }
        let file = excerpt.top().join(path);
        let start = self.reading.evaluator.disk.start(&file);
        let own = Start { excerpt: excerpt.clone(), folder: folder_of(path).to_owned() };
        let is_script = is_script(&file);
        let is_run = is_script && how == Reached::ByName;
        let is_above_a_module = self.is_above_a_module(excerpt, &own.folder);
        // What a script imports cannot be told from its text.
        if is_run && !is_above_a_module {
            self.carry(excerpt, &own.folder, &start);
        }

        let mut words = Vec::new();
        for (line, reference) in references.iter() {
            let place = Place { line: *line, ..start.clone() };
            match reference {
                Reference::Climbing(relative) | Reference::FromOwnFolder(relative) => {
                    self.follow(&own, relative, &place);
                    if has_ending(path, &["js", "cjs"]) && lacks_an_ending(relative) {
                        self.follow(&own, &format!("{relative}.js"), &place);
                    }
                    // A script may run in the module's folder, and the module may join a template's path to that.
                    let is_from_its_folder = matches!(reference, Reference::FromOwnFolder(_));
                    let has_other_starts = !is_script || (is_run && !is_from_its_folder);
                    if has_other_starts && !self.finds_in_a_module(&own, relative) {
                        self.follow_from_each_start(relative, &place);
                        self.follow_from_working_dirs(relative, &place);
                    }
                }
                Reference::Beside(relative) if is_run && is_above_a_module => {
                    self.follow(&own, relative, &place);
                }
                Reference::Beside(word) | Reference::Word(word) => words.push(word.as_str()),
                Reference::Top => self.reading.require_known(excerpt, "", &place),
                Reference::Anchored(..) => {}
            }
        }
        if how == Reached::ByName {
            self.reach_named(&words, Some(&own).filter(|_| is_run && !is_above_a_module));
        }
    }

    fn finds_in_a_module(&self, start: &Start, relative: &str) -> bool {
        links::within(&start.folder, relative.as_ref()).is_some_and(|path| {
            let has_it = |module: &Start| RepositoryPaths::of(&module.folder).covers(&path);
            self.module.starts().any(has_it) && start.excerpt.top().join(&path).exists()
        })
    }
}

fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn has_ending(path: impl AsRef<Path>, endings: &[&str]) -> bool {
    let ending = path.as_ref().extension().unwrap_or_default();
    endings.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// A name in capitals, such as `README`, does not count.
fn lacks_an_ending(path: &str) -> bool {
    !name_of(path).contains('.') && name_of(path).contains(char::is_lowercase)
}

fn is_script(file: &Path) -> bool {
    has_ending(file, &SCRIPTS)
        || file.ends_with("Makefile")
        || files::open(file).and_then(files::first_bytes).is_ok_and(|it| it.starts_with(b"#!"))
}

fn may_name_files(path: &str) -> bool {
    has_ending(path, &SCRIPTS) || has_ending(path, &DATA) || lacks_an_ending(path)
}

fn is_read_when_named(path: &str) -> bool {
    !is_configuration(name_of(path)) && name_of(path).contains(char::is_lowercase)
}
