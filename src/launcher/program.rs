//! Starts a real program with what it needs of the mirror.

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;

use anyhow::Result;

use super::baked_modules::{BakedModules, mirror_folder};
use super::call::Call;
use super::session::Session;
use super::variables::Variables;
use super::{exec, helper, join_config, parts, search};
use crate::fetch::hosts::{ConfigFiles, JoinedConfig};
use crate::provider::Engine;
use crate::tool::{Tool, terragrunt};

pub fn launch(program: &OsStr, arguments: &[OsString], mut session: Session) -> Result<ExitCode> {
    helper::require_not_in_inputs(&Variables::of_process())?;
    let real = search::real_program(program, &session.variables)?;
    let call = Call { tool: search::tool_at(&real), arguments };
    let environment = session.variables.environment();
    // An engine that another program starts by PATH gets its own files then.
    let engines =
        call.tool.and_then(Tool::engine).map_or(Engine::ALL.into(), |engine| vec![engine]);
    let files = ConfigFiles::of(&environment, &engines);
    let mut config = join_config(&files, &mirror_folder(&session.variables))?;
    if call.installs_modules() {
        offer_modules(&call, &mut session, &mut config)?;
    } else if call.tool.is_none() {
        // Under `tfbake exec`, a script may run an engine by its path.
        let baked = BakedModules::load(&session.variables)?;
        session.start_helper(&baked, &[])?;
        session.lead_to_helper(&mut config, &baked, true);
    }
    session.use_config(&config)?;
    session.run(&real, arguments)
}

fn offer_modules(call: &Call, session: &mut Session, config: &mut JoinedConfig) -> Result<()> {
    let baked = &BakedModules::load(&session.variables)?;
    let is_terragrunt = call.tool == Some(Tool::Terragrunt);
    let mut cached_registries = Vec::new();
    if is_terragrunt && !config.installs_directly() {
        let flags = terragrunt::cache_flags_as_variables(call.arguments);
        cached_registries =
            terragrunt::cached_registries(&session.variables.environment().with(&flags));
    }
    session.start_helper(baked, &cached_registries)?;
    // Terragrunt's cache server copies the config into a file that all users can read.
    session.lead_to_helper(config, baked, !is_terragrunt);
    session.use_helper_as_proxy()?;
    if !baked.pins.is_empty() || session.has_helper() {
        session.ensure_temporary_folder()?;
        // Also with no git module: git keeps the job's own proxy, and a missing module is named.
        session.wrap_git()?;
    }

    let open_choice = exec::engine_to_choose(&session.variables).filter(|_| is_terragrunt);
    // A pin that is whole today may have been a part at the last run.
    let may_have_parts = baked.pins.iter().any(|pin| pin.commit.is_some());
    if open_choice.is_none() && !may_have_parts {
        return Ok(());
    }
    let units = call.units(baked, &session.folder()?.join("units"), &session.variables);
    if may_have_parts {
        parts::mind(call, &units, baked, &session.variables);
    }
    if let Some(engine) = open_choice {
        exec::choose_engine(engine, &units, &mut session.variables);
    }
    Ok(())
}
