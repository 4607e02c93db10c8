//! What Terragrunt itself downloads for a unit: an engine, and the plugins of a tflint hook.

use std::path::{Path, PathBuf};

use super::address::download_from;
use super::{Download, DownloadKind};
use crate::hcl::syntax::{Body, Expr, Kind};
use crate::hcl::values::ScopeId;
use crate::hcl::values::text::has_hole;
use crate::scan::eval::{CONSTANTS, ConfigLayer, Context};
use crate::scan::file::File;
use crate::scan::reading::Reading;
use crate::support::files;

const TFLINT: &str = "tflint";
const TFLINT_CONFIG: &str = ".tflint.hcl";

/// A command is evaluated only if it may be tflint, so that other hooks cost a scan nothing.
fn may_run_tflint(execute: &&Expr) -> bool {
    match &execute.kind {
        Kind::List(words) => words.first().and_then(Expr::literal).is_none_or(|it| it == TFLINT),
        _ => true,
    }
}

impl Reading<'_> {
    pub fn find_terragrunts_downloads(&mut self, scope: ScopeId, unit_folder: &Path) {
        let layers = self.evaluator.layers(scope).unwrap_or_default();
        let noted = self.evaluator.step_aside();
        let engine = layers.iter().find_map(|it| Some((it, it.blocks("engine", 0).ok()?.pop()?)));
        if let Some((layer, block)) = engine {
            self.note_source(
                DownloadKind::TerragruntEngine,
                layer.context(),
                &layer.file,
                block.body,
            );
        }
        for layer in &layers {
            for terraform in layer.blocks("terraform", 0).unwrap_or_default() {
                let hooks =
                    ["before_hook", "after_hook"].map(|kind| terraform.body.blocks(kind, 1));
                let hooks = hooks.into_iter().flatten().flatten();
                for execute in
                    hooks.filter_map(|it| it.body.attribute("execute")).filter(may_run_tflint)
                {
                    self.note_tflint_plugins(layer, execute, unit_folder);
                }
            }
        }
        self.evaluator.step_back(noted);
    }

    fn note_tflint_plugins(&mut self, layer: &ConfigLayer, execute: &Expr, unit_folder: &Path) {
        let value = self.evaluator.value(layer.context(), execute);
        let words = self.evaluator.possible_texts(&value);
        if words.first().is_none_or(|program| program != TFLINT) {
            return;
        }
        let path = match config_flag(&words) {
            Some(path) if has_hole(path) => {
                let place = layer.file.place(execute.line);
                self.findings
                    .downloads
                    .insert(Download::unknown(DownloadKind::TflintPlugin, place));
                return;
            }
            Some(path) => Some(files::resolve(unit_folder, path)),
            None => self.nearest_tflint_config(unit_folder),
        };
        let Some(file) = path.and_then(|path| self.evaluator.disk.file(&path).ok()) else { return };
        for plugin in file.blocks("plugin", 1).unwrap_or_default() {
            let context = Context::new(CONSTANTS, &file);
            let enabled =
                plugin.body.attribute("enabled").map(|it| self.evaluator.value(context, it));
            if !enabled.is_some_and(|enabled| matches!(enabled.to_bool(), Ok(false))) {
                self.note_source(DownloadKind::TflintPlugin, context, &file, plugin.body);
            }
        }
    }

    fn nearest_tflint_config(&self, unit_folder: &Path) -> Option<PathBuf> {
        let mut paths = unit_folder.ancestors().map(|folder| folder.join(TFLINT_CONFIG));
        paths.find(|path| self.evaluator.disk.exists(path))
    }

    /// Notes the download of a block that has a `source` and a `version`.
    fn note_source(&mut self, kind: DownloadKind, context: Context, file: &File, body: &Body) {
        let Some(source) = body.attribute("source") else { return };
        let mut texts_of = |expr| {
            let value = self.evaluator.value(context, expr);
            self.evaluator.possible_texts(&value)
        };
        let version = body.attribute("version").and_then(|expr| texts_of(expr).pop());
        let version = version.filter(|version| !has_hole(version));
        for address in texts_of(source) {
            let download = download_from(kind, &address, &file.place(source.line));
            self.findings
                .downloads
                .extend(download.map(|it| Download { version: version.clone(), ..it }));
        }
    }
}

fn config_flag(words: &[String]) -> Option<&str> {
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if word == "--config" || word == "-c" {
            return words.next().map(String::as_str);
        }
        if let Some(path) = word.strip_prefix("--config=") {
            return Some(path);
        }
    }
    None
}
