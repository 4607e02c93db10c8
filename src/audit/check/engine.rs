//! Which engine a unit's job runs, and whether the runner has it.

use super::{Finding, GapKind, Runtime};
use crate::provider::Engine;
use crate::scan::{Setting, Unit};
use crate::tools::terragrunt::{self, ENGINE_VARIABLES};
use crate::tools::{Installed, Tool};

/// From this version on, Terragrunt takes tofu where it finds both engines.
const PREFERS_TOFU: [u64; 3] = [0, 57, 12];

/// A pick is the program that a job runs as its engine.
pub struct Pick {
    /// `None` where its name does not tell.
    pub engine: Option<Engine>,
    /// Whether it is the program on PATH, of which the runtime knows.
    pub is_on_path: bool,
    pub chooser: Chooser,
}

/// The chooser is what decides a pick.
pub enum Chooser {
    Job,
    Variable(&'static str),
    TerraformBinary,
    Terragrunt,
}

pub fn pick(unit: &Unit, runtime: &Runtime) -> Pick {
    let named = |program: Option<&str>, chooser| {
        let engine = program.and_then(Engine::of_program);
        let is_on_path = program
            .zip(engine)
            .is_some_and(|(program, engine)| runtime.is_on_path(program, engine.into()));
        Pick { engine, is_on_path, chooser }
    };
    if !unit.toolchain.has_terragrunt {
        let is_replaced = runtime.has(unit.engine.into()) == Some(false)
            && runtime.has(unit.engine.other().into()) == Some(true);
        let engine = if is_replaced { unit.engine.other() } else { unit.engine };
        return named(Some(engine.program()), Chooser::Job);
    }
    if let Some((name, program)) = terragrunt::first_set(ENGINE_VARIABLES, &runtime.variables) {
        return named(Some(program), Chooser::Variable(name));
    }
    if let Some(Setting { text, .. }) = &unit.toolchain.binary {
        return named(text.as_deref(), Chooser::TerraformBinary);
    }
    let preferred = match runtime.tools.get(Tool::Terragrunt) {
        Some(Installed::Version(version)) if version.numbers < PREFERS_TOFU => Engine::Terraform,
        _ => Engine::OpenTofu,
    };
    let engine = match runtime.has(preferred.into()) {
        Some(true) => preferred,
        Some(false) => preferred.other(),
        None => unit.engine,
    };
    named(Some(engine.program()), Chooser::Terragrunt)
}

/// Why the job cannot start with this pick. `remake` is how the target is made again.
pub fn judge(unit: &Unit, pick: &Pick, runtime: &Runtime, remake: &str) -> Option<Finding> {
    if unit.toolchain.has_terragrunt && runtime.has(Tool::Terragrunt) == Some(false) {
        return Some(missing(Tool::Terragrunt));
    }
    let engine = pick.engine?;
    let wanted = unit.engine.program();
    let is_wrong = engine != unit.engine && unit.toolchain.is_engine_bound;
    let lacks = |engine: Engine| runtime.has(engine.into()) == Some(false);
    if !is_wrong {
        return (pick.is_on_path && lacks(engine)).then(|| missing(engine.into()));
    }
    let (why, cure) = match pick.chooser {
        Chooser::Job => return Some(missing(unit.engine.into())),
        _ if lacks(unit.engine) => return Some(missing(unit.engine.into())),
        Chooser::Variable(name) => (format!("{name} names it"), format!("set {name} to {wanted}")),
        Chooser::TerraformBinary => {
            ("terraform_binary names it".to_owned(), format!("set terraform_binary to {wanted}"))
        }
        Chooser::Terragrunt => (
            "it is Terragrunt's own choice".to_owned(),
            format!("set {} to {wanted} in the job, or {remake}", ENGINE_VARIABLES[0]),
        ),
    };
    let other = engine.program();
    Some(Finding::new(
        GapKind::Engine,
        &format!("terragrunt runs {other}, and this is a check for {wanted}"),
        format!("{why}, and {other} asks for other providers or modules than {wanted} does"),
        format!("{cure}; or add {engine} to engines in tfbake.toml"),
    ))
}

fn missing(tool: Tool) -> Finding {
    let or_other = match tool {
        Tool::Terraform | Tool::Tofu => ", or name the other engine in tfbake.toml",
        Tool::Terragrunt | Tool::Git => "",
    };
    Finding::new(
        GapKind::MissingTool,
        tool.program(),
        "the runner has no such program on its PATH".to_owned(),
        format!(
            "build on a base that has it{or_other}; if it is installed later, give its version \
             under [image.tools]"
        ),
    )
}
