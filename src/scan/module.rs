//! Which providers one module's files need, once its overrides are applied.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::declarations::{Declarations, Resource};
use super::disk::File;
use super::holes::Statements;
use super::reading::Reading;
use super::{Cause, Place};
use crate::provider::{Address, Constraint, Engine};

pub struct Module {
    /// Local names belong to one module. `None` where the source could not be read.
    declared: HashMap<String, Option<Address>>,
}

impl Module {
    /// `files` has the overrides last, each marked as one.
    pub fn read(reading: &mut Reading, files: &[(Rc<File>, bool)]) -> Self {
        let engine = reading.engine;
        let files: Vec<(&File, bool, &Declarations)> = files
            .iter()
            .map(|(file, is_override)| {
                (&**file, *is_override, Declarations::of(file, engine, &mut reading.evaluator))
            })
            .collect();

        let primary = files.iter().filter(|(_, is_override, _)| !is_override);
        let mut blocks = primary.flat_map(|(file, _, found)| {
            found.requirement_blocks.iter().map(move |line| (file, *line))
        });
        if let (Some((first_file, first)), Some((file, line))) = (blocks.next(), blocks.next()) {
            let reason = format!(
                "a module may have one required_providers block, and there is another at {}",
                first_file.place(first)
            );
            reading.keep::<()>(Err(Cause::new(file.place(line), reason)));
        }

        // A later entry replaces an earlier one whole.
        let entries: BTreeMap<&str, _> = files
            .iter()
            .flat_map(|(file, _, found)| {
                found
                    .requirements
                    .iter()
                    .map(move |entry| (entry.local_name.as_str(), (file, entry)))
            })
            .collect();
        for (file, entry) in entries.values() {
            entry.address.iter().for_each(|address| {
                reading.require(address, &entry.constraint, file.place(entry.line), true)
            });
        }
        let module = Self {
            declared: entries
                .iter()
                .map(|(name, (_, entry))| ((*name).to_owned(), entry.address.clone()))
                .collect(),
        };

        let overrides = || files.iter().enumerate().filter(|(_, (_, is_override, _))| *is_override);
        let mut used = HashSet::new();
        for (index, (file, _, found)) in files.iter().enumerate() {
            let later =
                || overrides().filter(move |(at, _)| *at > index).map(|(_, (_, _, found))| *found);
            let has_new_provider = |resource: &Resource| {
                later()
                    .flat_map(|found| &found.resources)
                    .any(|other| other.is_explicit && other.key == resource.key)
            };
            let is_override = files[index].1;
            let resources = found.resources.iter().filter(|resource| {
                (resource.is_explicit || !is_override) && !has_new_provider(resource)
            });
            let has_block = |key: &str| {
                files
                    .iter()
                    .any(|(_, _, found)| found.resources.iter().any(|resource| resource.key == key))
            };
            let imports = found.imports.iter().filter(|import| {
                engine == Engine::OpenTofu
                    || !(import.is_in_child_module || has_block(&import.resource.key))
            });
            for resource in resources.chain(imports.map(|import| &import.resource)) {
                if used.insert(resource.local_name.as_str()) {
                    module.note_use(reading, &resource.local_name, None, file.place(resource.line));
                }
            }
            for block in &found.providers {
                let mut replacements = later()
                    .flat_map(|found| &found.providers)
                    .filter(|other| other.constraint.is_some());
                let is_replaced = replacements.any(|other| {
                    (&other.local_name, &other.alias) == (&block.local_name, &block.alias)
                });
                let constraint = block.constraint.as_ref().filter(|_| !is_replaced);
                if used.insert(&block.local_name) || constraint.is_some() {
                    module.note_use(reading, &block.local_name, constraint, file.place(block.line));
                }
            }
        }

        used.extend(entries.keys());
        for (file, is_override, found) in &files {
            for hole in &found.holes {
                let mut statements = Statements {
                    evaluator: &mut reading.evaluator,
                    engine,
                    certain: &used,
                    harmless: HashSet::new(),
                };
                if *is_override || !statements.are_harmless(&hole.name, hole.site) {
                    reading.keep::<()>(Err(Cause::new(file.place(hole.line), &hole.name)));
                }
            }
        }
        module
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
                Ok(address) => reading.require(
                    &address,
                    constraint.unwrap_or(&Constraint::default()),
                    place,
                    false,
                ),
                Err(problem) => _ = reading.keep::<()>(Err(Cause::new(place, problem.message))),
            },
        }
    }
}
