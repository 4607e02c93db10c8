//! The part of the pipeline that each package goes through on its own thread.

use anyhow::{Context, Result, ensure};

use super::obtain::{Obtained, Request, Supply};
use super::release::Started;
use super::{Actions, Project};
use crate::cache::Damaged;
use crate::error::{self, find, problem};
use crate::image::PackageLayer;
use crate::mirror::Mirror;
use crate::parallel;
use crate::progress::Progress;
use crate::provider::{Layout, PackageId};
use crate::resolve::{Need, Selection, blame};

pub struct Stage<'a> {
    pub project: &'a Project,
    pub actions: &'a Actions,
    pub selection: &'a Selection<'a>,
    pub supply: &'a Supply<'a>,
    pub mirror: &'a Mirror,
    pub started: Option<&'a Started<'a>>,
    pub progress: &'a Progress,
}

/// The packages of one layer, or one package that goes to the mirror directory alone.
struct Job {
    ids: Vec<PackageId>,
    runner: Option<usize>,
}

impl Stage<'_> {
    /// Returns the packages in order, and each runner's layers. All failures are reported together.
    pub fn run(&self, mut ids: Vec<PackageId>) -> Result<(Vec<Obtained>, Vec<Vec<PackageLayer>>)> {
        let runners = self.started.map_or(&[][..], |started| &started.runners);
        let mut jobs = Vec::new();
        for (index, runner) in runners.iter().enumerate() {
            let own = ids.extract_if(.., |id| id.platform == runner.platform).collect();
            jobs.extend(runner.group(own).into_iter().map(|ids| Job { ids, runner: Some(index) }));
        }
        jobs.extend(ids.into_iter().map(|id| Job { ids: vec![id], runner: None }));

        // A file that proves damaged while it is copied is fetched again.
        let attempt = |job| {
            self.job(job).or_else(|error| {
                if find::<Damaged>(&error).is_some() { self.job(job) } else { Err(error) }
            })
        };
        let push_base = || {
            self.started.iter().try_for_each(|started| {
                runners.iter().try_for_each(|runner| started.push_early(&runner.base_layers))
            })
        };
        let (results, base) =
            parallel::join(|| error::all(parallel::map(&jobs, attempt)), push_base);
        let (mut obtained, mut layers) =
            (Vec::new(), Vec::from_iter(runners.iter().map(|_| Vec::new())));
        for (job, (packages, layer)) in jobs.iter().zip(error::both(results, base)?.0) {
            obtained.extend(packages);
            job.runner.into_iter().for_each(|runner| layers[runner].extend(layer.clone()));
        }
        obtained.sort_by(|a, b| a.pin.id.cmp(&b.pin.id));
        self.require_unit_locks_hold(&obtained)?;
        Ok((obtained, layers))
    }

    fn job(&self, job: &Job) -> Result<(Vec<Obtained>, Option<PackageLayer>)> {
        let obtained = error::all(job.ids.iter().map(|id| {
            let users = self.selection.users(id);
            self.obtain(id, &users, job.runner.is_some())
                .map_err(|error| blame(&error, &id.to_string(), &users).into())
        }))?;
        let stage = || {
            obtained.iter().try_for_each(|found| match &found.zip {
                Some(zip) if !self.mirror.holds(&found.package)? => {
                    self.mirror.stage(&found.package, zip)
                }
                _ => Ok(()),
            })
        };
        let Some((started, runner)) = self.started.zip(job.runner) else {
            return stage().map(|()| (obtained, None));
        };
        let layer = || {
            let zips = obtained.iter().map(|found| {
                Ok((found.package.clone(), found.zip.clone().context("a layer needs the zip")?))
            });
            let layer = started.runners[runner]
                .package_layer(zips.collect::<Result<_>>()?, self.supply.cache)
                .with_context(|| error::listing(&job.ids))?;
            started.push_early(std::slice::from_ref(&layer.layer.blob)).map(|()| layer)
        };
        let (layer, staged) = parallel::join(layer, stage);
        staged.and(layer).map(|layer| (obtained, Some(layer)))
    }

    fn obtain(&self, id: &PackageId, users: &[Need], needs_zip: bool) -> Result<Obtained> {
        ensure!(
            id.can_be_packed() || self.project.layout == Layout::Unpacked,
            problem!("the engines cannot find a version with capital letters in a packed mirror")
                .hint("use --layout unpacked, or another version")
        );
        self.supply.obtain(Request {
            id,
            users,
            needs_zip,
            asks_source: self.actions.upgrades(&id.address),
        })
    }

    /// A runner that would refuse a package is an error. So is a package that a unit's lock file
    /// knows on no platform; otherwise a gap on a desktop platform is only a warning.
    fn require_unit_locks_hold(&self, obtained: &[Obtained]) -> Result<()> {
        let mut problems = Vec::new();
        for choice in &self.selection.choices {
            let builds: Vec<_> = obtained
                .iter()
                .map(|found| &found.package)
                .filter(|package| {
                    package.id().address == choice.need.requirement.address
                        && package.id().version == choice.version
                })
                .collect();
            let refusals: Vec<_> = builds
                .iter()
                .filter_map(|package| {
                    Some((package.id(), choice.need.refusal_of(package, self.project.layout)?))
                })
                .collect();
            let is_unknown = refusals.len() == builds.len();
            for (id, refusal) in refusals {
                let problem = blame(&refusal.into(), &id.to_string(), &[choice.need]);
                if id.platform.is_linux() || is_unknown {
                    problems.push(problem)
                } else {
                    self.progress.warn(&format!(
                        "{problem}\n{}",
                        problem.hint.as_deref().unwrap_or_default()
                    ))
                }
            }
        }
        error::none(problems)
    }
}
