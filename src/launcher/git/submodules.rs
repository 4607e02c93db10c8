//! The submodules in the mirror's packs. `git submodule` asks for them by their parent's commit, and
//! Terragrunt's store by their own URLs.

use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::WRAPPER_NAME;
use super::offer::{HEAD_BRANCH, Offer};
use crate::launcher::baked_modules::BakedModules;
use crate::launcher::variables::Variables;
use crate::launcher::{search, session};
use crate::module::pack::Pack;
use crate::module::{Gitmodules, ModuleKind, ModulePin, ObjectId, git_source, submodule_url};

/// In a part of a repository, a submodule is a plain folder.
fn whole_repositories(baked: &BakedModules) -> impl Iterator<Item = &ModulePin> {
    baked.pins.iter().filter(|pin| pin.id.kind == ModuleKind::Git && pin.folders.is_whole())
}

fn offer_of(commit: ObjectId, pin: &ModulePin) -> Offer<'_> {
    Offer { name: format!("refs/tags/commit-{commit}"), commit, pin, is_submodule: true }
}

/// Offers every submodule of a commit, at any depth.
pub fn of_commit(top: ObjectId, baked: &BakedModules) -> Result<Vec<Offer<'_>>> {
    let pin = whole_repositories(baked).find(|pin| pin.commit == Some(top));
    let pin = pin.with_context(|| format!("the mirror does not have the submodules of {top}"))?;
    let mut offers = vec![Offer { name: HEAD_BRANCH.to_owned(), ..offer_of(top, pin) }];
    let commits = Pack::open(pin, &baked.verified_file(pin)?)?.commits();
    offers.extend(commits.into_iter().map(|commit| offer_of(commit, pin)));
    Ok(offers)
}

/// Offers each commit of this source that a baked repository has as a submodule.
pub fn of_source<'a>(
    source: &str,
    baked: &'a BakedModules,
    variables: &Variables,
) -> Result<Vec<Offer<'a>>> {
    let mut offers: Vec<Offer> = Vec::new();
    for pin in whole_repositories(baked) {
        // A damaged pack is found when it is handed over, and must not stop other modules here.
        let Ok(mut pack) = Pack::open(pin, &baked.path_of(pin)) else { continue };
        let commits = pack.commits();
        let mut unseen = commits.clone();
        let mut parents = Vec::from_iter(pin.commit.zip(Some(pin.id.git_url())));
        while let Some((parent, parent_url)) = parents.pop() {
            let Some(file) = pack.id_at(parent, ".gitmodules".as_ref())? else { continue };
            for (folder, written) in gitmodules(&pack.small_file(file)?, variables)?.urls() {
                let commit = pack.id_at(parent, folder.as_ref()).ok().flatten();
                let Some(commit) = commit.filter(|it| commits.contains(it)) else {
                    continue;
                };
                let url = submodule_url(&parent_url, written);
                let is_offered = offers.iter().any(|offer| offer.commit == commit);
                if git_source(&url).as_deref() == Some(source) && !is_offered {
                    offers.push(offer_of(commit, pin));
                }
                parents
                    .extend(unseen.extract_if(.., |it| *it == commit).map(|it| (it, url.clone())));
            }
        }
    }
    Ok(offers)
}

fn gitmodules(text: &[u8], variables: &Variables) -> Result<Gitmodules> {
    let folder =
        variables.get(session::FOLDER_VARIABLE).context("only the launcher starts this")?;
    let mut file = tempfile::tempfile_in(Path::new(folder))?;
    file.write_all(text)?;
    file.rewind()?;
    let mut git = variables.command(&search::real_program(WRAPPER_NAME.as_ref(), variables)?);
    git.args(["config", "--no-includes", "--file", "-", "--null", "--list"]).stdin(file);
    Ok(Gitmodules::parse(&String::from_utf8_lossy(&git.output()?.stdout)))
}
