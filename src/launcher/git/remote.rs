//! Git's remote helper for `tfbake://`. It lists one baked ref, and hands git its pack.
//!
//! <https://git-scm.com/docs/gitremote-helpers>

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::offer::{HEAD_BRANCH, Offer};
use super::{ALL_REFS, REVISION_VARIABLE, served_address, submodules};
use crate::launcher::baked_modules::BakedModules;
use crate::launcher::variables::Variables;
use crate::module::{DEFAULT_BRANCH, ModuleId, ObjectFormat};

/// Its arguments are the remote's name and its URL.
pub fn serve_remote(arguments: &[OsString]) -> Result<ExitCode> {
    let address = arguments.last().and_then(|url| served_address(url.to_str()?));
    let address = address.context("only git starts this")?;
    let variables = Variables::of_process();
    let baked = BakedModules::load(&variables)?;
    let offers = match address.split('/').next().unwrap_or_default().parse() {
        Ok(top) => submodules::of_commit(top, &baked)?,
        Err(_) => wanted_ref(&address, &baked, &variables)?,
    };
    let format = offers.first().map(|it| it.commit.format()).or(baked.object_format_of(&address));
    let mut wanted = Vec::new();
    let mut wants_format = false;
    for line in io::stdin().lines() {
        let line = line?;
        let reply = match line.split(' ').collect::<Vec<_>>()[..] {
            ["capabilities"] => "option\nfetch\nobject-format\n\n".to_owned(),
            ["option", "object-format", ..] => {
                wants_format = true;
                "ok\n".to_owned()
            }
            // No option, not even a depth, changes a pack that has no history.
            ["option", ..] => "ok\n".to_owned(),
            // A git before 2.29 does not ask for the format, and would not understand it.
            ["list"] => listing(&offers, format.filter(|_| wants_format)),
            ["fetch", commit, _] => {
                let offer = offers.iter().find(|offer| offer.commit.to_string() == commit);
                wanted
                    .push(offer.with_context(|| {
                        format!("the mirror does not have the commit {commit}")
                    })?);
                continue;
            }
            [""] => {
                if wanted.is_empty() {
                    break;
                }
                let repository = variables.get("GIT_DIR").context("git has named no repository")?;
                let mut handed_over = HashSet::new();
                for offer in wanted.drain(..) {
                    if handed_over.insert(offer.pin) {
                        offer.hand_over(Path::new(repository), &baked, &variables)?;
                    } else {
                        offer.mark_as_shallow(Path::new(repository))?;
                    }
                }
                "\n".to_owned()
            }
            _ => bail!("a baked module can only be fetched"),
        };
        io::stdout().write_all(reply.as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// git takes all that it is offered, so this offers only the ref that the wrapper has named, or
/// else the default branch.
fn wanted_ref<'a>(
    source: &str,
    baked: &'a BakedModules,
    variables: &Variables,
) -> Result<Vec<Offer<'a>>> {
    let revision = variables.get(REVISION_VARIABLE).and_then(|name| name.to_str());
    if revision == Some(ALL_REFS) {
        return submodules::of_source(source, baked, variables);
    }
    let id = ModuleId::of_git(source, revision.unwrap_or(DEFAULT_BRANCH));
    baked.pins.get(&id).into_iter().map(|pin| Offer::of(pin, baked)).collect()
}

fn listing(offers: &[Offer], format: Option<ObjectFormat>) -> String {
    let mut lines = String::new();
    if let Some(format) = format {
        lines += &format!(":object-format {}\n", format.name());
    }
    for Offer { name, commit, .. } in offers {
        if name == HEAD_BRANCH {
            lines += &format!("@{HEAD_BRANCH} HEAD\n");
        }
        lines += &format!("{commit} {name}\n");
    }
    lines + "\n"
}
