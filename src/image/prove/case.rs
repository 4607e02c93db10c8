//! What a proof tries: for each unit, a few generated files that ask what the unit asks.

use std::collections::BTreeMap;

use crate::fetch::module::{Dialect, ModuleCall};
use crate::provider::unit_lock::{self, Locked, UnitLock};
use crate::provider::{Engine, hcl_string};
use crate::resolve::Need;
use crate::scan::{ConstraintKey, ExtraProvider, Requirement, Setting, ToolConstraint, Unit};

/// This hook leaves a mark and fails, so that the module's backend is never reached.
const STOP_AFTER_DOWNLOAD: &str = r#"  before_hook "proved" {
    commands = ["init"]
    execute  = ["sh", "-c", "echo > \"$0/downloaded\"; exit 1", get_terragrunt_dir()]
  }
"#;

/// A case is a folder's files, and what is run in it. Units that ask the same share one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Case {
    pub action: Action,
    /// These are the files, by name. Each value in them is on one line, inside quotes.
    pub files: BTreeMap<&'static str, String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// Installs the providers, and starts each.
    StartProviders(EngineChoice),
    /// Runs whichever engine Terragrunt picks in the image.
    TerragruntInit,
    /// Installs a `module` block's source.
    GetModule(EngineChoice),
    /// Has Terragrunt download a unit's source.
    DownloadSource,
    /// Has Terragrunt copy the source of a stack's block.
    GenerateStack,
}

/// This is a unit's engine, with the program that a job runs where the image lacks that.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct EngineChoice {
    pub engine: Engine,
    pub fallback: String,
}

impl EngineChoice {
    fn of(unit: &Unit) -> Self {
        let engine = unit.engine;
        let fallback = match &unit.toolchain.binary {
            Some(Setting { text: Some(program), .. }) => program,
            _ if unit.toolchain.is_engine_bound => engine.program(),
            _ => engine.other().program(),
        };
        Self { engine, fallback: fallback.to_owned() }
    }
}

/// Returns the line that names the unit's engine to Terragrunt, which may be empty. It is `None`
/// where `terraform_binary` is not known, or comes with the repository.
fn engine_setting(unit: &Unit) -> Option<String> {
    let Some(Setting { text, .. }) = &unit.toolchain.binary else { return Some(String::new()) };
    let program = text.as_deref().filter(|program| !unit.brings_program(program))?;
    Some(format!("terraform_binary = {}\n", hcl_string(program)))
}

impl Case {
    /// Terragrunt may run another engine than this, so its units' constraints wait for its own case.
    pub fn of_providers(unit: &Unit) -> Self {
        let mut case = Self::requiring(
            Need::all_of(unit),
            unit.engine,
            Action::StartProviders(EngineChoice::of(unit)),
        );
        if !unit.toolchain.has_terragrunt {
            case.add_constraints(&unit.toolchain.constraints);
        }
        case
    }

    pub fn of_extra_provider(extra: &ExtraProvider) -> Self {
        let engine = extra.engine;
        let choice = EngineChoice { engine, fallback: engine.other().program().to_owned() };
        Self::requiring([Need::of_extra(extra)].into_iter(), engine, Action::StartProviders(choice))
    }

    /// Returns `None` where the unit's `terraform_binary` is not known, or comes with the
    /// repository.
    pub fn of_terragrunt(unit: &Unit) -> Option<Self> {
        let settings = engine_setting(unit)?;
        let mut case = Self::requiring(Need::all_of(unit), unit.engine, Action::TerragruntInit);
        case.files.insert("terragrunt.hcl", settings);
        case.add_constraints(&unit.toolchain.constraints);
        Some(case)
    }

    /// Asks the program that the unit asks. No input of the module is given, as none is needed to
    /// download it.
    pub fn of_module(call: &ModuleCall, unit: &Unit) -> Self {
        let mut arguments = format!("  source = {}\n", hcl_string(&call.source));
        if let Some(version) = &call.version {
            arguments += &format!("  version = {}\n", hcl_string(version));
        }
        let (action, files) = match call.dialect {
            Dialect::Terraform => {
                let block = format!("module \"proved\" {{\n{arguments}}}\n");
                (Action::GetModule(EngineChoice::of(unit)), [("main.tf", block)].into())
            }
            Dialect::Terragrunt => {
                let engine = engine_setting(unit).unwrap_or_default();
                let config = format!("{engine}terraform {{\n{arguments}{STOP_AFTER_DOWNLOAD}}}\n");
                // Terragrunt stops early at a source without configuration, which a unit may bring.
                let files = [("terragrunt.hcl", config), ("tfbake-prove.tf", String::new())];
                (Action::DownloadSource, files.into())
            }
            Dialect::Stack => {
                let place = "  path = \"proved\"\n  no_validation = true\n";
                let block = format!("unit \"proved\" {{\n{arguments}{place}}}\n");
                (Action::GenerateStack, [("terragrunt.stack.hcl", block)].into())
            }
        };
        Self { action, files }
    }

    fn requiring<'a>(
        needs: impl Iterator<Item = Need<'a>>,
        engine: Engine,
        action: Action,
    ) -> Self {
        let mut entries = String::new();
        let mut lock = UnitLock::default();
        for (index, need) in needs.enumerate() {
            let Requirement { address, constraint, has_default_host, .. } = need.requirement;
            // With a host that the unit does not write, the wrong engine would pass.
            let source =
                if *has_default_host { address.short(engine) } else { address.to_string() };
            entries += &format!("    p{index} = {{ source = {}", hcl_string(&source));
            if !constraint.is_any() {
                entries += &format!(", version = {}", hcl_string(&constraint.to_string()));
            }
            entries += " }\n";
            if let Some((locked, _)) = need.pin() {
                lock.0
                    .insert(address.clone(), Locked { constraints: constraint.clone(), ..locked });
            }
        }
        let configuration = format!("terraform {{\n  required_providers {{\n{entries}  }}\n}}\n");
        let mut files = BTreeMap::from([("main.tf", configuration)]);
        if !lock.0.is_empty() {
            files.insert(unit_lock::FILE_NAME, lock.render(engine));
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
            Self::StartProviders(choice) | Self::GetModule(choice) => choice.engine.program(),
            Self::TerragruntInit | Self::DownloadSource | Self::GenerateStack => "terragrunt",
        }
    }

    pub fn is_for_a_module(&self) -> bool {
        matches!(self, Self::GetModule(_) | Self::DownloadSource | Self::GenerateStack)
    }
}
