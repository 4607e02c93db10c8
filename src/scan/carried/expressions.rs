//! The texts that a module's configuration makes, as far as they may be paths.

use std::collections::HashSet;
use std::sync::Arc;

use super::references::{self, Reference};
use crate::hcl::Place;
use crate::hcl::syntax::{Body, Expr, Kind};
use crate::hcl::values::{ScopeId, Value};
use crate::scan::eval::{Context, Evaluator};
use crate::scan::file::File;

/// These are words for people.
const PROSE: [&str; 3] = ["description", "error_message", "//"];
/// A shell splits these at their spaces.
const COMMANDS: [&str; 2] = ["command", "inline"];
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

/// Returns the references in all the strings of a value.
pub fn in_value(evaluator: &mut Evaluator, value: &Value, place: &Place) -> Vec<Reference> {
    let mut found = Vec::new();
    for text in evaluator.settle(value, place).0.inner_strings() {
        found.extend(references::in_text(text).into_iter().map(|(_, reference)| reference));
        found.extend(with_spaces(text));
    }
    found
}

/// A string that starts as a path does may be one path, although it has spaces.
fn with_spaces(text: &str) -> Option<Reference> {
    let starts_as_path = text.starts_with(references::ANCHOR) || text.starts_with("../");
    let has_separators = text.contains(|c: char| " ()[]=,:&@'".contains(c));
    (starts_as_path && has_separators && !text.contains('\n')).then(|| Reference::of_path(text))
}

fn settings(files: &[Arc<File>]) -> Vec<Setting<'_>> {
    let mut settings = Vec::new();
    for file in files {
        let kinds = Vec::from_iter(file.body().items.iter().map(|item| item.name.as_str()));
        let mut seen = HashSet::new();
        for kind in kinds.into_iter().filter(|kind| seen.insert(*kind)) {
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
    for (item, expr) in body.attributes().filter(|(item, _)| !PROSE.contains(&&*item.name)) {
        out.push(Setting { file, name: &item.name, expr, defines: None });
    }
    body.inner_bodies().for_each(|inner| add_settings(file, inner, out));
}

/// `with_paths` has the locals and variables that are known to have one.
fn has_path(expr: &Expr, with_paths: &HashSet<[&str; 2]>) -> bool {
    if let Kind::Traversal(..) = expr.kind
        && let Some([root, name, ..]) = expr.reference().as_deref()
        && (*root == "path" || with_paths.contains(&[*root, *name]))
    {
        return true;
    }
    expr.own_literals().iter().any(|text| text.contains(".."))
        || expr.parts().into_iter().any(|part| has_path(part, with_paths))
}

impl Gatherer<'_, '_> {
    /// Goes through all parts, also those that the present values leave unused.
    fn visit(&mut self, setting: &Setting, expr: &Expr, how: Use) {
        let mut of_parts = Use::AsItIs;
        match &expr.kind {
            Kind::Call { name, args, .. } if name == "fileset" && args.len() == 2 => {
                if let Some(folder) = self.folder_of_fileset(setting, &args[0], &args[1]) {
                    self.found.push((setting.file.place(expr.line), Reference::of_path(&folder)));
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
        let found = match value {
            Value::Text(text) if COMMANDS.contains(&setting.name) => {
                references::in_text(&text.string).into_iter().map(|(_, it)| it).collect()
            }
            // Elsewhere two dots alone are more often a separator.
            Value::Text(text) if text.string == ".." && std::ptr::eq(expr, setting.expr) => {
                vec![Reference::of_path("..")]
            }
            _ => in_value(self.evaluator, value, &place),
        };
        self.found.extend(found.into_iter().map(|reference| (place.clone(), reference)));
    }

    /// Returns the folder that has all that the pattern can match.
    fn folder_of_fileset(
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
        let names = pattern.string.split('/').take_while(|it| !it.contains(['*', '?', '[', '{']));
        Some(Vec::from_iter([folder.string.as_str()].into_iter().chain(names)).join("/"))
    }
}
