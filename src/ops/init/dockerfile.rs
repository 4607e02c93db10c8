//! The last stage of a Dockerfile, as far as it tells what the image is made of.
//!
//! <https://docs.docker.com/reference/dockerfile/>

use std::collections::BTreeMap;

use anyhow::Result;
use parse_dockerfile::{CopyInstruction, FromInstruction, Instruction, Source};

use super::variables::{Variables, assign, expand};
use crate::support::files;

/// A stage has the steps of the stages that it is built on, before its own.
#[derive(Clone, Default)]
pub struct Stage {
    /// It is `None` where a variable leaves it open.
    pub base: Option<String>,
    /// Each comes with its line.
    pub steps: Vec<(u32, BuildStep)>,
    /// These are declared before the first `FROM`.
    pub global_arguments: Variables,
}

#[derive(Clone)]
pub enum BuildStep {
    Arg(String),
    Env(String),
    Workdir(String),
    /// `has_options` is set for any option except `--link`, which changes no file.
    Copy {
        sources: Vec<String>,
        destination: String,
        has_options: bool,
    },
    /// This is any other instruction, by its keyword.
    Other(String),
}

impl Stage {
    /// Fails with the line of a syntax error.
    pub fn last_of(text: &str) -> Result<Self, u32> {
        let dockerfile =
            parse_dockerfile::parse(text).map_err(|error| error.line().max(1) as u32)?;
        let mut global_arguments = Variables::new();
        for pair in dockerfile.global_args().flat_map(|arg| arg.arguments.value.split_whitespace())
        {
            assign(pair, &mut global_arguments);
        }
        let mut named = BTreeMap::<String, Self>::new();
        let mut last = Self::default();
        for stage in dockerfile.stages() {
            let FromInstruction { image, as_, .. } = stage.from;
            let base = expand(&image.value, &global_arguments);
            let parent = base.as_ref().and_then(|image| named.get(&image.to_lowercase()));
            last = parent.cloned().unwrap_or(Self { base, ..Self::default() });
            last.steps.extend(stage.instructions.iter().filter_map(|it| step_of(it, text)));
            if let Some((_, name)) = as_ {
                named.insert(name.value.to_lowercase(), last.clone());
            }
        }
        Ok(Self { global_arguments, ..last })
    }
}

fn step_of(instruction: &Instruction, text: &str) -> Option<(u32, BuildStep)> {
    let (keyword, step) = match instruction {
        Instruction::Arg(it) => (&it.arg, Some(BuildStep::Arg(it.arguments.value.to_string()))),
        Instruction::Env(it) => (&it.env, Some(BuildStep::Env(it.arguments.value.to_string()))),
        Instruction::Workdir(it) => {
            (&it.workdir, Some(BuildStep::Workdir(it.arguments.value.to_string())))
        }
        Instruction::Copy(it) => (&it.copy, Some(copy_step(it))),
        Instruction::Add(it) => (&it.add, None),
        Instruction::Cmd(it) => (&it.cmd, None),
        Instruction::Entrypoint(it) => (&it.entrypoint, None),
        Instruction::Expose(it) => (&it.expose, None),
        Instruction::Healthcheck(it) => (&it.healthcheck, None),
        Instruction::Label(it) => (&it.label, None),
        Instruction::Maintainer(it) => (&it.maintainer, None),
        Instruction::Onbuild(it) => (&it.onbuild, None),
        Instruction::Run(it) => (&it.run, None),
        Instruction::Shell(it) => (&it.shell, None),
        Instruction::Stopsignal(it) => (&it.stopsignal, None),
        Instruction::User(it) => (&it.user, None),
        Instruction::Volume(it) => (&it.volume, None),
        _ => return None,
    };
    let other = || BuildStep::Other(text[keyword.span.clone()].to_uppercase());
    Some((files::line_at(text, keyword.span.start), step.unwrap_or_else(other)))
}

fn copy_step(copy: &CopyInstruction) -> BuildStep {
    let name = |source: &Source| match source {
        Source::Path(path) => path.value.to_string(),
        _ => "<<".to_owned(),
    };
    BuildStep::Copy {
        sources: copy.src.iter().map(name).collect(),
        destination: copy.dest.value.to_string(),
        has_options: copy.options.iter().any(|flag| flag.name.value != "link"),
    }
}
