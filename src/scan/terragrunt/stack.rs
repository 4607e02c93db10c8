//! The folders that `terragrunt stack generate` would make. They are laid over the disk, not written.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Cause;
use super::component::{Component, Generator};
use crate::fetch::module::Dialect;
use crate::hcl::Place;
use crate::scan::discover::{Root, walk};
use crate::scan::reading::Reading;
use crate::scan::terraform::WrittenSource;
use crate::scan::worlds::Scanner;
use crate::scan::{RemoteModule, STACK_FOLDER, UsedPaths, schema, secrets};
use crate::support::{files, limits};
use crate::tool::Feature;

/// An expansion is all that one stack file comes to, with the stacks inside it.
#[derive(Default)]
pub struct Expansion {
    /// Each comes with the remote sources that generating it needs.
    pub units: BTreeMap<Root, Vec<RemoteModule>>,
    /// These are the stack files that were read, this one too.
    pub stacks: BTreeSet<PathBuf>,
    /// These are the folders that were copied.
    pub templates: BTreeSet<PathBuf>,
    pub failures: Vec<(PathBuf, Cause)>,
    /// These are the sources that should be baked and are not, each with the folder of its stack.
    pub lacking: Vec<(PathBuf, RemoteModule)>,
    pub used_paths: UsedPaths,
    /// No unit starts unless Terragrunt has all that its stacks use.
    pub features: BTreeSet<(Feature, Place)>,
    pub has_cycle: bool,
    components: usize,
}

/// This is a component, and the folder that it makes.
struct PlacedComponent {
    generator: Arc<Generator>,
    target: PathBuf,
    remote: Vec<RemoteModule>,
}

impl Scanner<'_> {
    pub fn expand(&self, stack_file: &Path) -> Expansion {
        let mut expansion = Expansion::default();
        match self.expand_into(stack_file, &[], &mut Vec::new(), &mut expansion) {
            Ok(()) => expansion,
            Err(past_limit) => Expansion {
                units: BTreeMap::new(),
                failures: vec![(files::parent(stack_file).to_owned(), past_limit)],
                ..expansion
            },
        }
    }

    /// `above` has the real paths of the stacks that this one is in. Only the limit ends the work.
    fn expand_into(
        &self,
        stack_file: &Path,
        inherited: &[RemoteModule],
        above: &mut Vec<PathBuf>,
        out: &mut Expansion,
    ) -> Result<(), Cause> {
        if !out.stacks.insert(stack_file.to_owned()) {
            return Ok(());
        }
        let folder = files::parent(stack_file);
        let real = self.disk.canonical(&self.disk.real(stack_file));
        if above.contains(&real) || above.len() >= limits::NESTING {
            let cause =
                Cause::new(self.disk.start(stack_file), "this stack contains itself, in a cycle");
            out.failures.push((folder.to_owned(), cause));
            out.has_cycle = true;
            return Ok(());
        }

        // All are laid down before any is looked into, since one may read another's files.
        let mut contents = Vec::new();
        let mut remote_of_all = inherited.to_vec();
        for placed in self.lay_down(stack_file, out)? {
            let found = self.look_into(&placed.target, &placed.generator.source);
            out.failures.extend(found.failures);
            let mut configs = found.ordinary;
            configs.extend(found.in_libraries);
            configs.roots.retain(|root| matches!(root, Root::Terragrunt(_)));
            // No unit starts unless the stack can fetch its mere files too.
            if configs.is_empty() {
                remote_of_all.extend(placed.remote);
            } else {
                contents.push((configs, placed.remote));
            }
        }
        above.push(real);
        for (configs, remote) in contents {
            let remote = [remote_of_all.as_slice(), &remote].concat();
            for stack in configs.stacks {
                self.expand_into(&stack, &remote, above, out)?;
            }
            out.units.extend(configs.roots.into_iter().map(|root| (root, remote.clone())));
        }
        above.pop();
        Ok(())
    }

    /// Makes each component's folder seem to exist.
    fn lay_down(
        &self,
        stack_file: &Path,
        out: &mut Expansion,
    ) -> Result<Vec<PlacedComponent>, Cause> {
        let folder = files::parent(stack_file);
        let mut reading =
            Reading::new(self.evaluator(folder), self.engine, self.modules, self.declarations);
        let written = reading.evaluator.components(stack_file);
        let mut components = Vec::new();
        for component in reading.keep(written).unwrap_or_default() {
            let instances = reading.enabled_instances(&component);
            let instances = reading.keep(instances).unwrap_or_default();
            if instances.is_empty() {
                out.templates.extend(reading.local_template(&component, folder));
            }
            out.components += instances.len();
            if out.components > limits::UNITS_PER_STACK {
                let limit = limits::UNITS_PER_STACK;
                let reason = format!("the stack makes more units than the limit of {limit}");
                return Err(Cause::new(self.disk.start(stack_file), reason));
            }
            components.extend(instances);
        }

        let mut targets = HashSet::new();
        let mut all = Vec::new();
        for component in components {
            let placed = reading.place(component, folder);
            let placed = reading.keep(placed);
            let remote = reading.hand_over(folder, out);
            let Some(mut placed) = placed else {
                let lacking = remote.into_iter().filter(|module| module.lack.is_some());
                out.lacking.extend(lacking.map(|module| (folder.to_owned(), module)));
                continue;
            };
            placed.remote = remote;
            if !targets.insert(placed.target.clone()) {
                let place = placed.generator.component.place.clone();
                reading.fail(Cause::new(place, "another block of the stack has this path"));
                continue;
            }
            out.templates.insert(placed.generator.source.clone());
            self.disk.lay_over(&placed.target, placed.generator.clone());
            if let Err(cause) = reading.validate(&placed) {
                out.failures.push((placed.target.clone(), cause));
            }
            all.push(placed);
        }
        reading.hand_over(folder, out);
        Ok(all)
    }

    /// Terragrunt runs whatever it finds in a generated folder, however deep.
    fn look_into(&self, target: &Path, source: &Path) -> walk::Found {
        let is_excluded = |folder: &Path| {
            (self.is_excluded)(&self.disk.real(folder)) && !(self.is_excluded)(source)
        };
        self.walk(target, &is_excluded)
    }
}

impl Reading<'_> {
    /// Passes on the failures so far as those of the stack's folder, and gives the modules.
    fn hand_over(&mut self, folder: &Path, out: &mut Expansion) -> Vec<RemoteModule> {
        let mut findings = std::mem::take(&mut self.findings);
        secrets::guard(&mut findings, &self.evaluator.secrets);
        out.failures
            .extend(findings.unresolved.into_iter().map(|cause| (folder.to_owned(), cause)));
        out.used_paths.add(&findings.used_paths);
        out.features.extend(findings.toolchain.features);
        findings.modules
    }

    /// Returns the component once for each folder that it makes. One of which a scan cannot tell
    /// whether it is enabled counts as enabled.
    fn enabled_instances(&mut self, component: &Component) -> Result<Vec<Component>, Cause> {
        if !component.body.named("expansion").is_empty() {
            self.note_feature(Feature::Expansion, &component.place);
        }
        let mut instances = self.evaluator.instances_of(component)?;
        if component.body.attribute("enabled").is_some() {
            self.note_feature(Feature::Enabled, &component.place);
            instances.retain(|instance| {
                let enabled = self.setting(instance, "enabled").unwrap_or_default();
                !matches!(enabled.as_deref(), Some("false" | "0"))
            });
        }
        Ok(instances)
    }

    /// The folder that a component would copy is no unit, also where the component makes nothing.
    fn local_template(&mut self, component: &Component, folder: &Path) -> Option<PathBuf> {
        let source = self.setting(component, "source").ok()??;
        let template = self.evaluator.disk.real(&files::resolve(folder, source));
        template.is_dir().then_some(template)
    }

    /// `folder` is that of the stack.
    fn place(&mut self, component: Component, folder: &Path) -> Result<PlacedComponent, Cause> {
        let place = &component.place;
        schema::COMPONENT.check(&component.file, &component.body)?;
        let source = self.required_setting(&component, "source")?;
        let path = self.required_setting(&component, "path")?;

        let base = if self.is_switched_on(&component, "no_dot_terragrunt_stack")? {
            folder.to_owned()
        } else {
            folder.join(STACK_FOLDER)
        };
        let target = files::resolve(&base, &path);
        if Path::new(&path).is_absolute() || !target.starts_with(&base) || target == folder {
            return Err(Cause::new(
                place.clone(),
                "the path must lead to a folder below the stack",
            ));
        }

        let from = if self.is_switched_on(&component, "update_source_with_cas")? {
            self.evaluator.disk.real(folder)
        } else {
            folder.to_owned()
        };
        let source = self.mapped(&source, place)?;
        let written =
            WrittenSource { source: &source, version: None, dialect: Dialect::Stack, place };
        let disk = self.evaluator.disk;
        let located = self.locate(written, &from, disk.excerpt_behind(folder).as_ref())?;
        let source = disk.real(&located.folder);
        let generator = Arc::new(Generator { source, excerpt: located.excerpt, component });
        Ok(PlacedComponent { generator, target, remote: Vec::new() })
    }

    /// A block that only copies files has to say so.
    fn validate(&mut self, placed: &PlacedComponent) -> Result<(), Cause> {
        let component = &placed.generator.component;
        let expected = component.kind.file_name();
        if self.evaluator.disk.is_listed(&placed.target.join(expected))
            || self.is_switched_on(component, "no_dot_terragrunt_stack")?
            || self.is_switched_on(component, "no_validation")?
        {
            return Ok(());
        }
        let reason = format!("the {}'s source has no {expected}", component.kind.block());
        Err(Cause::new(component.place.clone(), reason))
    }

    fn setting(&mut self, component: &Component, name: &str) -> Result<Option<String>, Cause> {
        let Some(expr) = component.body.attribute(name) else { return Ok(None) };
        let layer = self.evaluator.component_layer(component)?;
        let value = self.evaluator.value(layer.context(), expr);
        if value.is_null() {
            return Ok(None);
        }
        let what = format!("the {name} of {:?}", component.label);
        self.evaluator.known_text(&value, &what, &component.place).map(Some)
    }

    fn required_setting(&mut self, component: &Component, name: &str) -> Result<String, Cause> {
        let missing = || Cause::new(component.place.clone(), format!("the block needs a {name}"));
        self.setting(component, name)?.ok_or_else(missing)
    }

    fn is_switched_on(&mut self, component: &Component, name: &str) -> Result<bool, Cause> {
        Ok(matches!(self.setting(component, name)?.as_deref(), Some("true" | "1")))
    }
}
