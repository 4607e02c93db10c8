//! Which engine a unit's job runs, and whether the runner has it.

use std::collections::BTreeSet;

use super::Runtime;
use super::baked_tools::bake;
use super::findings::{Finding, GapKind, Unchecked};
use crate::provider::Engine;
use crate::scan::{Setting, Unit};
use crate::tool::terragrunt::{self, ENGINE_VARIABLES};
use crate::tool::{Installed, Tool};

/// From this version on, Terragrunt takes tofu where it finds both engines.
const PREFERS_TOFU: [u64; 3] = [0, 57, 12];
/// From this version on, it reads the variables that start with `TG_`.
const READS_TG_VARIABLES: [u64; 3] = [0, 73, 0];
/// Before this version, `terraform_binary` beats a variable that names Terragrunt's own default.
const VARIABLE_ALWAYS_WINS: [u64; 3] = [0, 83, 0];

pub const PROVE: &str = "build with --prove, which tests the program if it is in the image";

/// A pick is the program that a job runs as its engine.
pub struct Pick {
    /// It is `None` where its name does not tell.
    pub engine: Option<Engine>,
    /// It tells whether it is the program on PATH, of which the runtime knows.
    pub is_on_path: bool,
    /// This is its name or path, where that is other than `terraform` or `tofu`. An unknown one is
    /// empty.
    pub own_program: Option<String>,
    pub chooser: Chooser,
}

pub enum Chooser {
    /// The job, or Terragrunt, takes what it finds.
    Default,
    Variable(&'static str),
    TerraformBinary,
}

impl Chooser {
    /// Returns the setting by which the pick is changed.
    fn setting(&self) -> &'static str {
        match self {
            Self::Default => ENGINE_VARIABLES[0],
            Self::Variable(name) => name,
            Self::TerraformBinary => "terraform_binary",
        }
    }
}

pub fn pick(unit: &Unit, runtime: &Runtime) -> Pick {
    let named = |program: Option<&str>, chooser| {
        let engine = program.and_then(Engine::of_program);
        let is_on_path = program
            .zip(engine)
            .is_some_and(|(program, engine)| runtime.is_on_path(program, engine.into()));
        let is_usual = engine.is_some_and(|engine| program == Some(engine.program()));
        let own_program = (!is_usual).then(|| program.unwrap_or_default().to_owned());
        Pick { engine, is_on_path, own_program, chooser }
    };
    if !unit.toolchain.has_terragrunt {
        let is_replaced = runtime.has(unit.engine.into()) == Some(false)
            && runtime.has(unit.engine.other().into()) == Some(true);
        let engine = if is_replaced { unit.engine.other() } else { unit.engine };
        return named(Some(engine.program()), Chooser::Default);
    }
    let is_before = |numbers| match runtime.tools.get(Tool::Terragrunt) {
        Some(Installed::Version(version)) => version.numbers < numbers,
        _ => false,
    };
    let preferred = if is_before(PREFERS_TOFU) { Engine::Terraform } else { Engine::OpenTofu };
    let default = match runtime.has(preferred.into()) {
        Some(true) => preferred,
        Some(false) => preferred.other(),
        None => unit.engine,
    };
    let [_, older] = ENGINE_VARIABLES;
    let names = if is_before(READS_TG_VARIABLES) { [older; 2] } else { ENGINE_VARIABLES };
    let variable = terragrunt::first_set(names, &runtime.variables);
    let binary = unit.toolchain.binary.as_ref();
    let is_overruled = |program| {
        binary.is_some() && is_before(VARIABLE_ALWAYS_WINS) && program == default.program()
    };
    match (variable, binary) {
        (Some((name, program)), _) if !is_overruled(program) => {
            named(Some(program), Chooser::Variable(name))
        }
        (_, Some(Setting { text, .. })) => named(text.as_deref(), Chooser::TerraformBinary),
        _ => named(Some(default.program()), Chooser::Default),
    }
}

/// Returns those of the picks' own programs that the runner must have, and that are not baked.
pub fn own_programs(units: &[Unit], runtime: &Runtime) -> BTreeSet<String> {
    let of_unit = |unit: &Unit| {
        let program = pick(unit, runtime).own_program?;
        let is_open = !program.is_empty() && runtime.baked_as(&program).is_none();
        (is_open && !unit.brings_program(&program)).then_some(program)
    };
    units.iter().filter_map(of_unit).collect()
}

/// Returns what stays open about a pick that `judge` has passed.
pub fn unchecked(
    unit: &Unit,
    pick: &Pick,
    runtime: &Runtime,
    engines: &[Engine],
) -> Option<Unchecked> {
    let is_unknown = |tool: Tool| runtime.has(tool).is_none();
    if runtime.has_unread_base
        && unit.toolchain.has_terragrunt
        && (is_unknown(Tool::Terragrunt) || pick.engine.is_some_and(|it| is_unknown(it.into())))
    {
        return Some(Unchecked::new(
            "whether the base has terragrunt and its engine, because a build does not download \
             the base",
            "run `tfbake mirror --upgrade-base` where Docker or Podman can run the base, or bake \
             them with [[tool]]",
        ));
    }
    let is_left_to_terragrunt =
        unit.toolchain.has_terragrunt && matches!(pick.chooser, Chooser::Default);
    let is_at_stake = unit.toolchain.is_engine_bound && !engines.contains(&unit.engine.other());
    if is_left_to_terragrunt && is_at_stake && runtime.has(Tool::Tofu).is_none() {
        let fix = format!(
            "set {} in the image, or give the unit a terraform_binary",
            ENGINE_VARIABLES[0]
        );
        return Some(Unchecked::new(
            "which engine Terragrunt picks; it prefers tofu if that is installed",
            &fix,
        ));
    }
    let program = pick.own_program.as_ref()?;
    let setting = pick.chooser.setting();
    let is_known =
        runtime.own_programs.contains_key(program) || runtime.baked_as(program).is_some();
    let reason = if !is_known {
        format!("whether the runner has the program that {setting} names")
    } else if pick.engine.is_none() && unit.toolchain.is_engine_bound {
        format!("whether the program that {setting} names is terraform or tofu")
    } else {
        return None;
    };
    Some(Unchecked::new(&reason, PROVE))
}

/// Returns why the job cannot start with this pick.
pub fn judge(unit: &Unit, pick: &Pick, runtime: &Runtime) -> Option<Finding> {
    if unit.toolchain.has_terragrunt && runtime.has(Tool::Terragrunt) == Some(false) {
        return Some(missing(Tool::Terragrunt, runtime));
    }
    if let Some(program) = &pick.own_program
        && runtime.own_programs.get(program) == Some(&false)
    {
        let setting = pick.chooser.setting();
        let detail = format!("{setting} names it, and the runner has no such program");
        let fix = format!("fix {setting}, or build on a base that has it");
        return Some(Finding::new(GapKind::MissingTool, program, detail, fix));
    }
    let engine = pick.engine?;
    let wanted = unit.engine.program();
    let is_wrong = engine != unit.engine && unit.toolchain.is_engine_bound;
    let lacks = |engine: Engine| runtime.has(engine.into()) == Some(false);
    if !is_wrong {
        return (pick.is_on_path && lacks(engine)).then(|| missing(engine.into(), runtime));
    }
    if lacks(unit.engine) {
        return Some(missing(unit.engine.into(), runtime));
    }
    let setting = pick.chooser.setting();
    let why = match pick.chooser {
        Chooser::Variable(_) | Chooser::TerraformBinary => format!("{setting} names it"),
        Chooser::Default => format!(
            "Terragrunt chooses it by default (a new image sets {setting}, unless some unit's \
             terraform_binary names another program)"
        ),
    };
    let other = engine.program();
    Some(Finding::new(
        GapKind::Engine,
        &format!("terragrunt runs {other}, and the project is for {wanted}"),
        format!("{why}, and {other} asks for other providers or modules than {wanted} does"),
        format!("set {setting} to {wanted}, or add {engine} to engines in tfbake.toml"),
    ))
}

fn missing(tool: Tool, runtime: &Runtime) -> Finding {
    let or_other = match tool {
        Tool::Terraform | Tool::Tofu => ", or name the other engine in tfbake.toml",
        Tool::Terragrunt | Tool::Git => "",
    };
    Finding::new(
        GapKind::MissingTool,
        tool.program(),
        "the runner has no such program on its PATH".to_owned(),
        format!(
            "build on a base that has it{or_other}\n\
             if it is installed later, set its version under [image.tools]\n\
             or {}",
            bake(tool, None, runtime)
        ),
    )
}
