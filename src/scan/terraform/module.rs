//! Which providers one module's files need, once its overrides are applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::declarations::{Declarations, RequiredProvider};
use crate::hcl::syntax::Expr;
use crate::hcl::values::{ScopeId, Value};
use crate::hcl::{Cause, Place};
use crate::provider::{Address, Constraint, Engine};
use crate::scan::eval::Context;
use crate::scan::file::File;
use crate::scan::reading::Reading;
use crate::scan::terragrunt::Statements;
use crate::support::error::Problem;
use crate::tool::Feature;

/// This is one of a module's files, among which the overrides come last.
pub struct ModuleFile {
    pub file: Arc<File>,
    pub is_override: bool,
    pub found: Arc<Declarations>,
}

/// A module is one folder's files, which share their local names for providers.
///
/// <https://developer.hashicorp.com/terraform/language/files/override>
pub struct Module {
    /// Local names belong to one module. It is `None` where the source could not be read.
    declared: HashMap<String, Option<Address>>,
    /// It tells whether another call of the module may need other providers.
    pub is_computed: bool,
}

impl Module {
    pub fn read(reading: &mut Reading, files: &[ModuleFile], scope: ScopeId) -> Self {
        refuse_second_block(reading, files);
        reading.read_required_versions(files);
        let module = Self::declare(reading, files, scope);
        let mut names = module.note_uses(reading, files);
        names.extend(module.declared.keys().map(String::as_str));
        refuse_holes(reading, files, &names);
        module
    }

    fn declare(reading: &mut Reading, files: &[ModuleFile], scope: ScopeId) -> Self {
        // A later entry replaces an earlier one whole.
        let mut entries = BTreeMap::new();
        for ModuleFile { file, found, .. } in files {
            entries
                .extend(found.requirements.iter().map(|entry| (&entry.local_name, (file, entry))));
        }
        let mut declared = HashMap::default();
        let mut is_computed = false;
        for (name, (file, mut entry)) in entries {
            let computed;
            if entry.computed_source.is_some() || entry.computed_version.is_some() {
                is_computed = true;
                let outcome = compute(reading, entry, file, scope);
                let unread = || RequiredProvider { address: None, ..entry.clone() };
                computed = reading.keep(outcome).unwrap_or_else(unread);
                entry = &computed;
            }
            if let Some(address) = &entry.address {
                if address.namespace.contains('_') {
                    reading.note_feature(Feature::UnderscoreInNamespace, &file.place(entry.line));
                }
                reading.require(address, &entry.constraint, file.place(entry.line), true);
                if entry.has_default_host {
                    reading.note_default_host(address);
                }
            }
            declared.insert(name.clone(), entry.address.clone());
        }
        Self { declared, is_computed }
    }

    /// Returns the local names that were used.
    fn note_uses<'f>(&self, reading: &mut Reading, files: &'f [ModuleFile]) -> HashSet<&'f str> {
        // The last override that gives a resource its provider, or a provider block its version.
        let mut new_providers = HashMap::default();
        let mut new_versions = HashMap::default();
        for (index, file) in files.iter().enumerate().filter(|(_, file)| file.is_override) {
            let explicit = file.found.resources.iter().filter(|resource| resource.is_explicit);
            new_providers.extend(explicit.map(|resource| (&resource.key, index)));
            let versioned = file.found.providers.iter().filter(|block| block.constraint.is_some());
            new_versions.extend(versioned.map(|block| ((&block.local_name, &block.alias), index)));
        }
        let all_resources = files.iter().flat_map(|file| &file.found.resources);
        let with_block: HashSet<&String> = all_resources.map(|resource| &resource.key).collect();

        let engine = reading.engine;
        let mut used = HashSet::default();
        for (index, ModuleFile { file, is_override, found }) in files.iter().enumerate() {
            let is_later = |at: &usize| *at > index;
            let resources = found.resources.iter().filter(|resource| {
                (resource.is_explicit || !is_override)
                    && !new_providers.get(&resource.key).is_some_and(is_later)
            });
            let imports = found.imports.iter().filter(|import| {
                engine == Engine::OpenTofu
                    || !(import.is_in_child_module || with_block.contains(&import.resource.key))
            });
            for resource in resources.chain(imports.map(|import| &import.resource)) {
                if used.insert(resource.local_name.as_str()) {
                    self.note_use(reading, &resource.local_name, None, file.place(resource.line));
                }
            }
            for block in &found.providers {
                let is_replaced =
                    new_versions.get(&(&block.local_name, &block.alias)).is_some_and(is_later);
                let constraint = if is_replaced { None } else { block.constraint.as_ref() };
                if used.insert(&block.local_name) || constraint.is_some() {
                    self.note_use(reading, &block.local_name, constraint, file.place(block.line));
                }
            }
        }
        used
    }

    /// A use of a declared name adds nothing, unless it brings a constraint.
    pub fn note_use(
        &self,
        reading: &mut Reading,
        local_name: &str,
        constraint: Option<&Constraint>,
        place: Place,
    ) {
        match (self.declared.get(local_name), constraint) {
            (Some(Some(address)), Some(constraint)) => {
                reading.require(address, constraint, place, true)
            }
            (Some(_), _) => {}
            (None, _) => match Address::implied(local_name, reading.engine) {
                Ok(address) => {
                    reading.require(
                        &address,
                        constraint.unwrap_or(&Constraint::default()),
                        place,
                        false,
                    );
                    reading.note_default_host(&address);
                }
                Err(problem) => reading.fail(Cause::new(place, problem.message)),
            },
        }
    }
}

/// Works out an entry's variables and locals, as they are in this call of its module.
fn compute(
    reading: &mut Reading,
    written: &RequiredProvider,
    file: &File,
    scope: ScopeId,
) -> Result<RequiredProvider, Cause> {
    let place = file.place(written.line);
    let scope = reading.evaluator.open_const_variables_of(scope);
    let mut text_of = |expr: &Option<Expr>, what: &str| {
        let Some(expr) = expr else { return Ok(None) };
        match reading.evaluator.value(Context::new(scope, file), expr) {
            Value::Null(_) => Ok(None),
            value => reading.evaluator.known_text(&value, what, &place).map(Some),
        }
    };
    let source = text_of(&written.computed_source, "the provider's source")?;
    let version = text_of(&written.computed_version, "the provider's version")?;

    let invalid = |problem: Problem| Cause::new(place.clone(), problem.message);
    let mut entry = written.clone();
    if written.computed_source.is_some() {
        let source = source.unwrap_or_default();
        entry.address = Some(Address::parse(&source, reading.engine).map_err(invalid)?);
    }
    if let Some(version) = version {
        entry.constraint = version.parse().map_err(invalid)?;
    }
    reading.note_feature(Feature::ExpressionInRequirement, &place);
    Ok(entry)
}

fn refuse_second_block(reading: &mut Reading, files: &[ModuleFile]) {
    let primary = files.iter().filter(|file| !file.is_override);
    let mut blocks = primary
        .flat_map(|file| file.found.requirement_blocks.iter().map(|line| (&file.file, *line)));
    if let (Some((first_file, first)), Some((file, line))) = (blocks.next(), blocks.next()) {
        let other = first_file.place(first);
        let reason = format!(
            "a module may have one required_providers block, and there is another at {other}"
        );
        reading.fail(Cause::new(file.place(line), reason));
    }
}

fn refuse_holes(reading: &mut Reading, files: &[ModuleFile], certain: &HashSet<&str>) {
    for ModuleFile { file, is_override, found } in files {
        for hole in &found.holes {
            let mut statements =
                Statements::new(&mut reading.evaluator, reading.declarations, certain);
            if *is_override || !statements.are_harmless(&hole.name, hole.site) {
                reading.fail(Cause::new(file.place(hole.line), &hole.name));
            }
        }
    }
}
