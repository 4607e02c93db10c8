//! Git's remote helper for `tfbake://`. It lists the baked refs, and hands git their packs.
//!
//! <https://git-scm.com/docs/gitremote-helpers>

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::{SCHEME, WRAPPER_NAME};
use crate::launcher::baked_modules::BakedModules;
use crate::launcher::search;
use crate::launcher::variables::Variables;
use crate::module::pack::Pack;
use crate::module::{DEFAULT_BRANCH, ModuleKind, ModulePin, ObjectId};
use crate::support::files;

/// It is not `main`, which would then be answered although it was never pinned.
const HEAD_BRANCH: &str = "refs/heads/tfbake-head";

/// An offered ref is a commit under a name, with the pin whose pack has it.
struct OfferedRef<'a> {
    name: String,
    commit: ObjectId,
    pin: &'a ModulePin,
    is_submodule: bool,
}

/// Its arguments are the remote's name and its URL.
pub fn serve_remote(arguments: &[OsString]) -> Result<ExitCode> {
    let address = arguments.last().and_then(|url| url.to_str()?.strip_prefix(SCHEME));
    let variables = Variables::of_process();
    let baked = BakedModules::load(&variables)?;
    let refs = offered_refs(address.context("only git starts this")?, &baked)?;
    let mut wanted = Vec::new();
    for line in io::stdin().lines() {
        let line = line?;
        let reply = match line.split(' ').collect::<Vec<_>>()[..] {
            ["capabilities"] => "option\nfetch\n\n".to_owned(),
            // No option, not even a depth, changes a pack that has no history.
            ["option", ..] => "ok\n".to_owned(),
            ["list"] => listing(&refs),
            ["fetch", commit, _] => {
                let offered = refs.iter().find(|offered| offered.commit.to_string() == commit);
                wanted.push(
                    offered.with_context(|| format!("the mirror lacks the commit {commit}"))?,
                );
                continue;
            }
            [""] if wanted.is_empty() => break,
            [""] => {
                hand_over(&std::mem::take(&mut wanted), &baked, &variables)?;
                "\n".to_owned()
            }
            _ => bail!("a baked module can only be fetched"),
        };
        io::stdout().write_all(reply.as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Each is a tag, since git finds a tag by any name that a source may give, such as `origin/main`.
fn offered_refs<'a>(address: &str, baked: &'a BakedModules) -> Result<Vec<OfferedRef<'a>>> {
    let by_id = |commit: ObjectId| format!("refs/tags/commit-{commit}");
    let mut refs = Vec::new();
    if let Some(Ok(top)) = address.split('/').next().map(str::parse::<ObjectId>) {
        let mut pins = baked.pins.iter().filter(|pin| pin.id.kind == ModuleKind::Git);
        let pin = pins.find(|pin| pin.commit == Some(top));
        let pin = pin.with_context(|| format!("the mirror lacks the submodules of {top}"))?;
        refs.push(OfferedRef {
            name: HEAD_BRANCH.to_owned(),
            commit: top,
            pin,
            is_submodule: true,
        });
        for commit in Pack::open(&baked.verified_file(pin)?)?.commits() {
            refs.push(OfferedRef { name: by_id(commit), commit, pin, is_submodule: true });
        }
        return Ok(refs);
    }
    for pin in baked.pins.of_source(ModuleKind::Git, address) {
        let commit = pin.commit.context("a git module's pin has a commit")?;
        let name = match pin.id.revision.as_str() {
            DEFAULT_BRANCH => HEAD_BRANCH.to_owned(),
            _ if pin.names_its_commit() => by_id(commit),
            revision => format!("refs/tags/{revision}"),
        };
        refs.push(OfferedRef { name, commit, pin, is_submodule: false });
    }
    Ok(refs)
}

fn listing(refs: &[OfferedRef]) -> String {
    let mut lines = String::new();
    for OfferedRef { name, commit, .. } in refs {
        if name == HEAD_BRANCH {
            lines.insert_str(0, &format!("@{HEAD_BRANCH} HEAD\n"));
        }
        lines += &format!("{commit} {name}\n");
    }
    lines + "\n"
}

fn hand_over(wanted: &[&OfferedRef], baked: &BakedModules, variables: &Variables) -> Result<()> {
    let git = search::real_program(WRAPPER_NAME.as_ref(), variables)?;
    let repository = variables.get("GIT_DIR").context("git has named no repository")?;
    let scratch = tempfile::tempdir_in(repository)?;
    let mut handed = BTreeSet::new();
    for OfferedRef { pin, is_submodule, .. } in wanted {
        if handed.insert(pin.sha256) {
            let mut path = baked.verified_file(pin)?;
            if !is_submodule {
                path = without_submodules(path, scratch.path())?;
            }
            let pack = files::open(&path)?;
            let mut index = variables.command(&git);
            let status =
                index.args(["index-pack", "--stdin"]).stdin(pack).stdout(Stdio::null()).status()?;
            ensure!(status.success(), "git refuses the pack of {}", pin.id);
        }
    }
    // This file tells git that a commit's parents are absent on purpose.
    let mut shallow =
        File::options().create(true).append(true).open(Path::new(repository).join("shallow"))?;
    for commit in wanted.iter().map(|offered| offered.commit).collect::<BTreeSet<_>>() {
        writeln!(shallow, "{commit}")?;
    }
    Ok(())
}

/// Terragrunt's store would take a submodule's commit for a file, and lose the folder.
fn without_submodules(path: PathBuf, scratch: &Path) -> Result<PathBuf> {
    let mut pack = Pack::open(&path)?;
    if pack.commits().len() == 1 {
        return Ok(path);
    }
    let alone = scratch.join(path.file_name().unwrap_or_default());
    pack.write_without_submodules(&alone)?;
    Ok(alone)
}
