//! The shell script of a proof, and the reading of what it prints.

use crate::modules::ModuleCall;
use crate::provider::unit_lock::{self, Locked, UnitLock};
use crate::provider::{Engine, hcl_string};
use crate::scan::{Requirement, Unit};

const MARK: &str = "tfbake-prove:";

/// Each case's files are written by the lines that follow. `providers schema` starts every provider.
/// A module has passed once it is installed: its top folder may call what no unit reaches.
const PRELUDE: &str = r#"exec 2>&1
export TF_IN_AUTOMATION=1 TF_INPUT=0 TG_NON_INTERACTIVE=true TERRAGRUNT_NON_INTERACTIVE=true
work="${TMPDIR:-/tmp}/tfbake-prove"
begin() { cd / && rm -rf "$work" && mkdir -p "$work" && cd "$work" || exit 1; }
engine() { "$1" init -no-color && "$1" providers schema -json >/dev/null; }
module() { "$1" get -no-color || case $(cat .terraform/modules/modules.json) in *'"Key":"m"'*) ;; *) false ;; esac; }
wrapped() { echo > terragrunt.hcl && TG_TF_PATH=$1 TERRAGRUNT_TFPATH=$1 terragrunt init -no-color; }
try() { "$2" "$3" </dev/null; status=$?; echo; echo "tfbake-prove: $1 $status"; }
"#;

/// A requirement set is what some units have in common, as the files of one module.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RequirementSet {
    pub engine: Engine,
    configuration: String,
    lock: Option<String>,
}

/// A step is one case that the script has tried.
pub struct Step {
    pub subject: Subject,
    pub has_passed: bool,
    pub output: String,
}

/// The subject of a step is what it tries, by its position among those given to `render`.
pub enum Subject {
    Set(usize),
    Module(usize),
    Terragrunt,
}

/// A transcript is the script's output, cut at its marks.
#[derive(Default)]
pub struct Transcript {
    pub steps: Vec<Step>,
    pub has_ended: bool,
    /// What follows the last mark.
    pub rest: String,
}

impl RequirementSet {
    pub fn of(unit: &Unit) -> Self {
        let mut entries = String::new();
        let mut lock = UnitLock::default();
        for (index, Requirement { address, constraint, .. }) in unit.providers.iter().enumerate() {
            entries += &format!("    p{index} = {{ source = {}", hcl_string(&address.to_string()));
            if !constraint.is_any() {
                entries += &format!(", version = {}", hcl_string(&constraint.to_string()));
            }
            entries += " }\n";
            if let Some((locked, _)) = unit.pin(address) {
                lock.0
                    .insert(address.clone(), Locked { constraints: constraint.clone(), ..locked });
            }
        }
        Self {
            engine: unit.engine,
            configuration: format!("terraform {{\n  required_providers {{\n{entries}  }}\n}}\n"),
            lock: (!lock.0.is_empty()).then(|| lock.render(unit.engine)),
        }
    }

    /// Orders the sets by how cheaply they show that terragrunt works, for which one needs a provider.
    pub fn weight(&self) -> impl Ord + use<> {
        (!self.configuration.contains("source"), self.configuration.len())
    }

    fn step(&self, name: &str, function: &str) -> String {
        let mut script = "begin\n".to_owned() + &write("main.tf", &self.configuration);
        if let Some(lock) = &self.lock {
            script += &write(unit_lock::FILE_NAME, lock);
        }
        script + &format!("try {name} {function} {}\n", self.engine.program())
    }
}

/// Every value in the files is on one line inside quotes, so none can end the here-document.
fn write(file: &str, text: &str) -> String {
    format!("cat > {file} <<'END'\n{text}END\n")
}

/// Tries each set and each module with its engine, and one more set with terragrunt if the image has that.
pub fn render<'a>(
    sets: impl Iterator<Item = &'a RequirementSet>,
    modules: impl Iterator<Item = (Engine, &'a ModuleCall)>,
    for_terragrunt: &RequirementSet,
) -> String {
    let mut script = PRELUDE.to_owned();
    for (index, set) in sets.enumerate() {
        script += &set.step(&index.to_string(), "engine");
    }
    for (index, (engine, call)) in modules.enumerate() {
        let configuration = write("main.tf", &call.block("m"));
        script += &format!("begin\n{configuration}try m{index} module {}\n", engine.program());
    }
    script += "if command -v terragrunt >/dev/null; then\n";
    script += &for_terragrunt.step("terragrunt", "wrapped");
    script + &format!("fi\necho '{MARK} end 0'\n")
}

impl Subject {
    fn named(name: &str) -> Self {
        match name.strip_prefix('m').map(str::parse) {
            Some(Ok(index)) => Self::Module(index),
            _ => name.parse().map_or(Self::Terragrunt, Self::Set),
        }
    }
}

impl Transcript {
    pub fn parse(output: &str) -> Self {
        let mut transcript = Self::default();
        for line in output.lines() {
            let mark = line.strip_prefix(MARK).and_then(|rest| rest.trim().split_once(' '));
            match mark {
                None => transcript.rest += &format!("{line}\n"),
                Some(("end", _)) => transcript.has_ended = true,
                Some((name, status)) => transcript.steps.push(Step {
                    subject: Subject::named(name),
                    has_passed: status == "0",
                    output: std::mem::take(&mut transcript.rest),
                }),
            }
        }
        transcript
    }
}
