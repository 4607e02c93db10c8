//! The blocks whose providers download something, and what each of them names.

use std::sync::Arc;

use super::address::{download_from, is_path, names_a_host};
use super::manifests::Manifests;
use super::{Bodies, Download, DownloadKind};
use crate::hcl::Place;
use crate::hcl::syntax::{Body, Expr};
use crate::hcl::values::text::has_hole;
use crate::hcl::values::{Members, ScopeId, Value};
use crate::scan::eval::{Context, Evaluator};
use crate::scan::file::File;
use crate::scan::terragrunt::Workspace;

const WORKLOADS: [&str; 8] = [
    "cron_job",
    "daemon_set",
    "daemonset",
    "deployment",
    "job",
    "pod",
    "replication_controller",
    "stateful_set",
];
/// These blocks lead from a workload to its containers.
const TO_CONTAINERS: [&str; 5] =
    ["spec", "template", "job_template", "container", "init_container"];

/// The kind of a block says which of its arguments are addresses.
#[derive(Clone, Copy)]
pub enum BlockKind {
    Chart,
    Url,
    Kustomization,
    Workload,
}

impl BlockKind {
    /// `mode` is `resource` or `data`. Returns `None` for a block that downloads nothing.
    pub fn of(mode: &str, type_name: &str) -> Option<Self> {
        match (mode, type_name) {
            ("resource", "helm_release") | ("data", "helm_template") => Some(Self::Chart),
            ("data", "http")
            | ("resource", "proxmox_download_file" | "proxmox_virtual_environment_download_file") => {
                Some(Self::Url)
            }
            ("data", "kustomization" | "kustomization_build" | "kustomization_overlay") => {
                Some(Self::Kustomization)
            }
            ("resource", _) => {
                let workload = type_name.strip_prefix("kubernetes_")?.trim_end_matches("_v1");
                WORKLOADS.contains(&workload).then_some(Self::Workload)
            }
            _ => None,
        }
    }
}

/// This is one instance of a block, in one call of its module.
pub struct BlockInstance<'i, 'a> {
    pub evaluator: &'i mut Evaluator<'a>,
    pub workspace: &'i Workspace,
    pub scope: ScopeId,
    pub bodies: &'i Bodies,
    /// These are `each` or `count`.
    pub names: &'i Members,
}

/// An argument is what one attribute may come to. Each text may have holes.
struct Argument {
    texts: Vec<String>,
    place: Place,
    is_literal: bool,
}

/// Returns the attribute as the last of the bodies that has it gives it.
pub fn last<'b>(bodies: &'b Bodies, name: &str) -> Option<(&'b Arc<File>, &'b Expr)> {
    bodies.iter().rev().find_map(|(file, body)| Some((file, body.attribute(name)?)))
}

impl Argument {
    /// Returns its text, if there is just one and that is known.
    fn known(&self) -> Option<String> {
        match &self.texts[..] {
            [text] if !has_hole(text) => Some(text.clone()),
            _ => None,
        }
    }

    fn downloads(&self, kind: DownloadKind) -> Vec<Download> {
        self.texts.iter().filter_map(|text| download_from(kind, text, &self.place)).collect()
    }
}

impl BlockInstance<'_, '_> {
    pub fn downloads(&mut self, kind: BlockKind) -> Vec<Download> {
        match kind {
            BlockKind::Chart => self.charts(),
            BlockKind::Url => self.files(),
            BlockKind::Kustomization => self.kustomizations(),
            BlockKind::Workload => {
                let mut found = Vec::new();
                let has_spec = |(_, body): &&(_, Arc<Body>)| !body.named("spec").is_empty();
                let (file, body) = self.bodies.iter().rfind(has_spec).unwrap_or(&self.bodies[0]);
                self.add_images(file, body, self.names, &mut found);
                found
            }
        }
    }

    /// Returns `None` where it is not set.
    fn argument(&mut self, name: &str) -> Option<Argument> {
        let (file, expr) = last(self.bodies, name)?;
        Some(self.evaluate(file, expr, self.names)).filter(|argument| !argument.texts.is_empty())
    }

    fn evaluate(&mut self, file: &File, expr: &Expr, names: &Members) -> Argument {
        let value = self.evaluator.value(Context::new(self.scope, file).with_names(names), expr);
        let texts = self.evaluator.possible_texts(&value);
        Argument { texts, place: file.place(expr.line), is_literal: expr.literal().is_some() }
    }

    fn charts(&mut self) -> Vec<Download> {
        let Some(chart) = self.argument("chart") else { return Vec::new() };
        let repository = self.argument("repository");
        let version = self.argument("version").and_then(|version| version.known());
        let mut found = Vec::new();
        let updates = self.argument("dependency_update").is_some_and(|it| it.texts != ["false"]);
        for name in &chart.texts {
            if is_path(name) || (repository.is_none() && self.is_in_workspace(name)) {
                if updates {
                    let folder = self.workspace.resolve(name);
                    found.extend(self.manifests(&chart.place).of_chart(&folder));
                }
                continue;
            }
            let downloads = match &repository {
                Some(repository) if !name.contains("://") => {
                    repository.downloads(DownloadKind::Chart)
                }
                _ => Vec::from_iter(download_from(DownloadKind::Chart, name, &chart.place)),
            };
            // A chart may be a URL, whose query is not shown.
            let own_name = name.split('?').next().and_then(|path| path.rsplit('/').next());
            let own_name = if name.contains("://") { own_name.unwrap_or_default() } else { name };
            let (own_name, tag) =
                own_name.split_once(':').map_or((own_name, None), |(name, tag)| (name, Some(tag)));
            let [chart, tag] = [Some(own_name), tag].map(|it| it.filter(|it| !has_hole(it)));
            found.extend(downloads.into_iter().map(|download| Download {
                chart: chart.map(str::to_owned),
                version: tag.map(str::to_owned).or(version.clone()),
                ..download
            }));
        }
        found
    }

    fn manifests<'m>(&'m self, place: &'m Place) -> Manifests<'m> {
        Manifests { disk: self.evaluator.disk, workspace: self.workspace, place }
    }

    fn is_in_workspace(&self, path: &str) -> bool {
        let (disk, path) = (self.evaluator.disk, self.workspace.resolve(path));
        self.workspace.file(disk, &path).is_some()
            || self.workspace.list(disk, &path).is_ok_and(|files| !files.is_empty())
    }

    /// A path that is worked out may hold a token, as that of a webhook does.
    fn files(&mut self) -> Vec<Download> {
        let Some(url) = self.argument("url") else { return Vec::new() };
        let mut found = url.downloads(DownloadKind::File);
        for download in found.iter_mut().filter(|_| !url.is_literal) {
            download.address = None;
        }
        found
    }

    fn kustomizations(&mut self) -> Vec<Download> {
        let mut found = Vec::new();
        for name in ["path", "resources", "components"] {
            let Some(Argument { texts, place, .. }) = self.argument(name) else { continue };
            for text in texts {
                if (has_hole(&text) || names_a_host(&text)) && !self.is_in_workspace(&text) {
                    found.extend(download_from(DownloadKind::Kustomization, &text, &place));
                } else {
                    let folder = self.workspace.resolve(&text);
                    found.extend(self.manifests(&place).of_kustomization(&folder));
                }
            }
        }
        for (file, body) in self.bodies {
            for block in body.blocks("helm_charts", 0).unwrap_or_default() {
                let [repository, chart, version] = ["repo", "name", "version"]
                    .map(|name| Some(self.evaluate(file, block.body.attribute(name)?, self.names)));
                let [chart, version] = [chart, version].map(|it| it?.known());
                for download in repository.iter().flat_map(|it| it.downloads(DownloadKind::Chart)) {
                    found.push(Download {
                        chart: chart.clone(),
                        version: version.clone(),
                        ..download
                    });
                }
            }
        }
        found
    }

    fn add_images(&mut self, file: &File, body: &Body, names: &Members, found: &mut Vec<Download>) {
        if let Some(expr) = body.attribute("image") {
            found.extend(self.evaluate(file, expr, names).downloads(DownloadKind::Image));
        }
        for block in TO_CONTAINERS.iter().flat_map(|kind| body.blocks(kind, 0).unwrap_or_default())
        {
            self.add_images(file, block.body, names, found);
        }
        for dynamic in body.blocks("dynamic", 1).unwrap_or_default() {
            let Some(for_each) = dynamic.body.attribute("for_each") else { continue };
            if !TO_CONTAINERS.contains(&dynamic.labels[0]) {
                continue;
            }
            let iterator = dynamic.body.attribute("iterator").and_then(Expr::reference);
            let iterator = iterator.and_then(|it| it.first().copied()).unwrap_or(dynamic.labels[0]);
            let context = Context::new(self.scope, file).with_names(names);
            for element in self.evaluator.possible_elements(context, for_each) {
                let mut names = names.clone();
                names.extend(element.map(|element| (iterator.to_owned(), Value::from(element))));
                for content in dynamic.body.blocks("content", 0).unwrap_or_default() {
                    self.add_images(file, content.body, &names, found);
                }
            }
        }
    }
}
