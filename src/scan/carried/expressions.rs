//! The texts that a module's configuration makes, as far as they may be paths.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::reference::{ANCHOR, Reference};
use super::text;
use crate::hcl::Place;
use crate::hcl::syntax::{Body, Expr, Kind};
use crate::hcl::values::{ScopeId, Value};
use crate::scan::eval::{Context, Evaluator};
use crate::scan::file::File;

/// These are words for people.
const PROSE: [&str; 3] = ["description", "error_message", "//"];
/// A shell splits these at their spaces.
const COMMANDS: [&str; 3] = ["command", "inline", "program"];
/// These make a path of their arguments, and read nothing.
const PATH_MAKERS: [&str; 9] = [
    "abspath",
    "basename",
    "dirname",
    "format",
    "join",
    "replace",
    "trim",
    "trimprefix",
    "trimsuffix",
];

/// A setting is one attribute, at any depth of a module's blocks.
struct Setting<'f> {
    file: &'f File,
    name: &'f str,
    expr: &'f Expr,
    /// This is where a command in the same block runs.
    working_dir: Option<&'f Expr>,
    /// It is set for a local or a variable's default, whose value counts where it is used.
    defines: Option<[&'f str; 2]>,
}

/// The use of a value says whether it is a path already.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    AsItIs,
    InLargerPath,
}

/// This gathers the references of one call of a module.
struct Gatherer<'g, 'a> {
    evaluator: &'g mut Evaluator<'a>,
    scope: ScopeId,
    found: Vec<(Place, Reference)>,
}

/// Tells whether the module makes a path, whose value may then differ from call to call.
pub fn has_paths(files: &[Arc<File>]) -> bool {
    settings(files).iter().any(|setting| has_path(setting.expr, &HashSet::new()))
}

/// Evaluates only what has a path in it, which is a small share of a module.
pub fn references(
    evaluator: &mut Evaluator,
    scope: ScopeId,
    files: &[Arc<File>],
) -> Vec<(Place, Reference)> {
    let settings = settings(files);
    let mut with_paths = HashSet::new();
    loop {
        let definitions = settings.iter().filter(|setting| has_path(setting.expr, &with_paths));
        let next: HashSet<_> = definitions.filter_map(|setting| setting.defines).collect();
        if next.len() == with_paths.len() {
            break;
        }
        with_paths = next;
    }
    let mut gatherer = Gatherer { evaluator, scope, found: Vec::new() };
    for setting in settings.iter().filter(|setting| has_path(setting.expr, &with_paths)) {
        let how = if setting.defines.is_some() { Use::InLargerPath } else { Use::AsItIs };
        gatherer.visit(setting, setting.expr, how);
    }
    gatherer.found
}

/// Returns the folders in which the module runs its commands.
pub fn working_dirs(
    evaluator: &mut Evaluator,
    scope: ScopeId,
    files: &[Arc<File>],
) -> Vec<Reference> {
    let mut found = Vec::new();
    for Setting { file, expr, .. } in settings(files).iter().filter(|it| it.name == "working_dir") {
        let value = evaluator.value(Context::new(scope, file), expr);
        found.extend(value.inner_strings().into_iter().map(Reference::of_path));
    }
    found
}

/// Returns the text that is written out in the configuration.
pub fn literals(files: &[Arc<File>]) -> Vec<&str> {
    let mut waiting = Vec::from_iter(settings(files).into_iter().map(|setting| setting.expr));
    let mut literals = Vec::new();
    while let Some(expr) = waiting.pop() {
        literals.extend(expr.own_literals());
        waiting.extend(expr.parts());
    }
    literals
}

/// Returns what a caller appends to the outputs of its module `name`, which may be `path.module`.
pub fn climbs_from_outputs(files: &[Arc<File>], name: &str) -> Vec<(Place, Reference)> {
    let is_output =
        |part: &&Expr| part.reference().is_some_and(|it| it.starts_with(&["module", name]));
    let mut found = Vec::new();
    for setting in settings(files) {
        let mut waiting = vec![setting.expr];
        while let Some(expr) = waiting.pop() {
            let parts = expr.parts();
            let climbs = expr.own_literals().into_iter().filter(|text| text.starts_with("/.."));
            for climb in climbs.filter(|_| parts.iter().any(is_output)) {
                found.push((setting.file.place(expr.line), Reference::of_path(climb)));
            }
            waiting.extend(parts);
        }
    }
    found
}

/// Returns the references in a string that may be a path, a command or prose.
pub fn in_string(string: &str) -> Vec<Reference> {
    let starts_as_path = string.starts_with(ANCHOR) || string.starts_with("../");
    let may_be_prose =
        !starts_as_path && string.contains(' ') && !string.contains("&&") && !string.contains('\n');
    let names_a_file = |path: &str| Path::new(path).extension().is_some();
    let mut found = Vec::from_iter(text::references(string, "").into_iter().map(|(_, it)| it));
    found.retain(|it| {
        !may_be_prose || !matches!(it, Reference::Climbing(path) if !names_a_file(path))
    });
    // It may be one path, although it has spaces or other signs at which a word ends.
    if (starts_as_path || string == "..") && !string.contains('\n') {
        found.push(Reference::of_path(string));
    }
    found
}

fn settings(files: &[Arc<File>]) -> Vec<Setting<'_>> {
    let mut settings = Vec::new();
    for file in files {
        let kinds = file.body().items.iter().map(|item| item.name.as_str());
        let mut seen = HashSet::new();
        for kind in kinds.filter(|kind| seen.insert(*kind)) {
            let labels = match kind {
                "resource" | "data" | "ephemeral" => 2,
                "module" | "variable" | "output" | "provider" | "check" => 1,
                _ => 0,
            };
            for block in file.blocks(kind, labels).unwrap_or_default() {
                let first = settings.len();
                add_settings(file, block.body, &mut settings);
                for setting in &mut settings[first..] {
                    setting.defines = match (kind, setting.name) {
                        ("locals", name) => Some(["local", name]),
                        ("variable", "default") => Some(["var", block.labels[0]]),
                        _ => None,
                    };
                }
                // The walk over the modules follows these.
                let source = block.body.attribute("source").filter(|_| kind == "module");
                if let Some(source) = source.filter(|source| source.literal().is_some()) {
                    let own = settings.split_off(first);
                    settings.extend(own.into_iter().filter(|it| !std::ptr::eq(it.expr, source)));
                }
            }
        }
    }
    settings
}

fn add_settings<'f>(file: &'f File, body: &'f Body, out: &mut Vec<Setting<'f>>) {
    let working_dir = body.attribute("working_dir");
    for (item, expr) in body.attributes() {
        if !PROSE.contains(&&*item.name) || has_call(expr) {
            out.push(Setting { file, name: &item.name, expr, working_dir, defines: None });
        }
    }
    body.inner_bodies().for_each(|inner| add_settings(file, inner, out));
}

fn has_call(expr: &Expr) -> bool {
    matches!(expr.kind, Kind::Call { .. }) || expr.parts().into_iter().any(has_call)
}

/// `with_paths` has the locals and variables that are known to have one.
fn has_path(expr: &Expr, with_paths: &HashSet<[&str; 2]>) -> bool {
    if let Kind::Traversal(..) = expr.kind
        && let Some([root, name, ..]) = expr.reference().as_deref()
        && (*root == "path" || with_paths.contains(&[*root, *name]))
    {
        return true;
    }
    matches!(&expr.kind, Kind::Call { name, .. } if name == "dirname")
        || expr.own_literals().iter().any(|text| text.contains(".."))
        || expr.parts().into_iter().any(|part| has_path(part, with_paths))
}

impl Gatherer<'_, '_> {
    /// Goes through all parts, also those that the present values leave unused.
    fn visit(&mut self, setting: &Setting, expr: &Expr, how: Use) {
        let mut of_parts = Use::AsItIs;
        match &expr.kind {
            Kind::Call { name, args, .. } if name == "fileset" && args.len() == 2 => {
                if let Some(pattern) = self.pattern_of_fileset(setting, &args[0], &args[1]) {
                    self.found.push((setting.file.place(expr.line), Reference::of_path(&pattern)));
                    of_parts = Use::InLargerPath;
                }
            }
            Kind::Call { name, .. } if !PATH_MAKERS.contains(&name.as_str()) => {}
            Kind::Call { .. } | Kind::Template(_) | Kind::JsonString(..) | Kind::Traversal(..) => {
                let value = self.value(setting, expr);
                if matches!(value, Value::Text(_)) {
                    of_parts = Use::InLargerPath;
                }
                if how == Use::AsItIs || of_parts == Use::AsItIs {
                    self.note(setting, expr, &value);
                }
            }
            Kind::List(_) if !std::ptr::eq(expr, setting.expr) => of_parts = how,
            _ => {}
        }
        for part in expr.parts() {
            // The name at the root of a reference stands for all locals, or all variables.
            if !matches!(part.kind, Kind::Variable(_)) {
                self.visit(setting, part, of_parts);
            }
        }
    }

    fn value(&mut self, setting: &Setting, expr: &Expr) -> Value {
        self.evaluator.value(Context::new(self.scope, setting.file), expr)
    }

    fn note(&mut self, setting: &Setting, expr: &Expr, value: &Value) {
        let place = setting.file.place(expr.line);
        let (value, _) = self.evaluator.settle(value, &place);
        for string in value.inner_strings() {
            let mut found = Vec::new();
            if COMMANDS.contains(&setting.name) {
                let folder = setting.working_dir.map(|folder| self.value(setting, folder));
                let folder = folder.as_ref().map(Value::inner_strings).unwrap_or_default().concat();
                found.extend(text::references(string, &folder).into_iter().map(|(_, it)| it));
            } else {
                found = in_string(string);
                found.retain(|reference| !reference.is_mere_dots(setting.name));
            }
            self.found.extend(found.into_iter().map(|reference| (place.clone(), reference)));
        }
    }

    /// Returns a path with `*` for each name that has any other wildcard.
    fn pattern_of_fileset(
        &mut self,
        setting: &Setting,
        folder: &Expr,
        pattern: &Expr,
    ) -> Option<String> {
        let (Value::Text(folder), Value::Text(pattern)) =
            (self.value(setting, folder), self.value(setting, pattern))
        else {
            return None;
        };
        let plain = |name| if str::contains(name, ['?', '[', '{', '}']) { "*" } else { name };
        let names = Vec::from_iter(pattern.string.split('/').map(plain));
        Some(format!("{}/{}", folder.string, names.join("/")))
    }
}
