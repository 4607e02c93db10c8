//! What a proof tries: for each unit, a few generated files that ask what the unit asks.

use std::collections::BTreeMap;

use crate::modules::ModuleCall;
use crate::provider::unit_lock::{self, Locked, UnitLock};
use crate::provider::{Engine, hcl_string};
use crate::scan::{ConstraintKey, Requirement, Setting, ToolConstraint, Unit};

/// A case is a folder's files, and what is run in it. Units that ask the same share one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Case {
    pub action: Action,
    /// By name. Each value in them is on one line, inside quotes.
    pub files: BTreeMap<&'static str, String>,
}

/// An action is what a case runs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// Installs the providers and starts each, with the program `fallback` where the image lacks `engine`.
    StartProviders {
        engine: Engine,
        fallback: String,
    },
    /// With whichever engine Terragrunt picks in the image.
    TerragruntInit,
    GetModule(Engine),
}

impl Case {
    /// Terragrunt may run another engine than this, so its units' constraints wait for its own case.
    pub fn of_providers(unit: &Unit) -> Self {
        let engine = unit.engine;
        let fallback = match &unit.toolchain.binary {
            Some(Setting { text: Some(program), .. }) => program,
            _ if unit.toolchain.is_engine_bound => engine.program(),
            _ => engine.other().program(),
        };
        let mut case =
            Self::requiring(unit, Action::StartProviders { engine, fallback: fallback.to_owned() });
        if !unit.toolchain.has_terragrunt {
            case.add_constraints(&unit.toolchain.constraints);
        }
        case
    }

    /// `None` where the unit's `terraform_binary` is not known, or comes with the repository.
    pub fn of_terragrunt(unit: &Unit) -> Option<Self> {
        let mut settings = String::new();
        if let Some(Setting { text, .. }) = &unit.toolchain.binary {
            let program = text.as_deref()?;
            if unit.brings_program(program) {
                return None;
            }
            settings = format!("terraform_binary = {}\n", hcl_string(program));
        }
        let mut case = Self::requiring(unit, Action::TerragruntInit);
        case.files.insert("terragrunt.hcl", settings);
        case.add_constraints(&unit.toolchain.constraints);
        Some(case)
    }

    pub fn of_module(call: &ModuleCall, engine: Engine) -> Self {
        Self { action: Action::GetModule(engine), files: [("main.tf", call.block("m"))].into() }
    }

    fn requiring(unit: &Unit, action: Action) -> Self {
        let mut entries = String::new();
        let mut lock = UnitLock::default();
        for (index, requirement) in unit.providers.iter().enumerate() {
            let Requirement { address, constraint, has_default_host, .. } = requirement;
            // With a host that the unit does not write, the wrong engine would pass.
            let source =
                if *has_default_host { address.short(unit.engine) } else { address.to_string() };
            entries += &format!("    p{index} = {{ source = {}", hcl_string(&source));
            if !constraint.is_any() {
                entries += &format!(", version = {}", hcl_string(&constraint.to_string()));
            }
            entries += " }\n";
            if let Some((locked, _)) = unit.pin(address) {
                lock.0
                    .insert(address.clone(), Locked { constraints: constraint.clone(), ..locked });
            }
        }
        let configuration = format!("terraform {{\n  required_providers {{\n{entries}  }}\n}}\n");
        let mut files = BTreeMap::from([("main.tf", configuration)]);
        if !lock.0.is_empty() {
            files.insert(unit_lock::FILE_NAME, lock.render(unit.engine));
        }
        Self { action, files }
    }

    fn add_constraints(&mut self, constraints: &[ToolConstraint]) {
        let mut texts = BTreeMap::<ConstraintKey, Vec<&str>>::new();
        for ToolConstraint { key, setting } in constraints {
            if let Some(text) = &setting.text {
                texts.entry(*key).or_default().push(text);
            }
        }
        for (key, mut texts) in texts {
            texts.sort();
            texts.dedup();
            let value = hcl_string(&texts.join(", "));
            let in_block = format!("terraform {{\n  required_version = {value}\n}}\n");
            let (file, statement) = match key {
                ConstraintKey::RequiredVersion => ("main.tf", in_block),
                ConstraintKey::RequiredVersionInTofuFile | ConstraintKey::CompatibleWith => {
                    ("version.tofu", in_block)
                }
                ConstraintKey::TerraformVersionConstraint
                | ConstraintKey::TerragruntVersionConstraint => {
                    ("terragrunt.hcl", format!("{} = {value}\n", key.name()))
                }
            };
            *self.files.entry(file).or_default() += &statement;
        }
    }
}

impl Action {
    pub fn program(&self) -> &'static str {
        match self {
            Self::StartProviders { engine, .. } | Self::GetModule(engine) => engine.program(),
            Self::TerragruntInit => "terragrunt",
        }
    }
}
