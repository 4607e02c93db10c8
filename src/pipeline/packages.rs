//! The part of the pipeline that each package goes through on its own thread.

use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use super::obtain::{Demand, Obtained, PackageFinder};
use super::release::Started;
use super::{Actions, Project};
use crate::artifact::{Artifact, ContentHash};
use crate::cache::{Damaged, VerifiedFile};
use crate::error::{self, find, problem};
use crate::image::ArtifactLayer;
use crate::mirror::Mirror;
use crate::parallel;
use crate::phrase::listing;
use crate::policy::Policy;
use crate::progress::Progress;
use crate::provider::{Layout, PackageId};
use crate::resolve::{Selection, blame};

pub struct Stage<'a> {
    pub project: &'a Project,
    pub actions: &'a Actions,
    pub selection: &'a Selection<'a>,
    pub finder: &'a PackageFinder<'a>,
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
    pub fn run(&self, mut ids: Vec<PackageId>) -> Result<(Vec<Obtained>, Vec<Vec<ArtifactLayer>>)> {
        let runners = self.started.map_or(&[][..], |started| &started.runners);
        let mut jobs = Vec::new();
        for (index, runner) in runners.iter().enumerate() {
            let own = ids.extract_if(.., |id| id.platform == runner.platform).collect();
            jobs.extend(
                runner
                    .group(own, PackageId::artifact_id)
                    .into_iter()
                    .map(|ids| Job { ids, runner: Some(index) }),
            );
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
            if let Some(runner) = job.runner {
                layers[runner].extend(layer);
            }
        }
        obtained.sort_by(|a, b| a.pin.id.cmp(&b.pin.id));
        self.require_unit_locks_hold(&obtained)?;
        Ok((obtained, layers))
    }

    fn job(&self, job: &Job) -> Result<(Vec<Obtained>, Option<ArtifactLayer>)> {
        let obtained = error::all(job.ids.iter().map(|id| self.obtain(job, id)))?;
        let stage = || {
            obtained.iter().try_for_each(|found| match &found.zip {
                Some(zip) if !self.mirror.holds(&found.package)? => {
                    self.mirror.stage(&found.package.artifact(self.project.layout), zip)
                }
                _ => Ok(()),
            })
        };
        let zips: Vec<_> = obtained
            .iter()
            .filter_map(|found| {
                Some((found.package.artifact(self.project.layout), found.zip.as_ref()?))
            })
            .collect();
        let (layer, staged) = parallel::join(|| self.push_layer(job, &zips), stage);
        let layer = staged.and(layer)?;
        Ok((obtained, layer))
    }

    /// Makes the job's layer, if it has one, and uploads it. A second time, this finds both done.
    fn push_layer(
        &self,
        job: &Job,
        zips: &[(Artifact, &VerifiedFile)],
    ) -> Result<Option<ArtifactLayer>> {
        let Some((started, runner)) = self.started.zip(job.runner) else { return Ok(None) };
        ensure!(zips.len() == job.ids.len(), "a layer needs every zip");
        let layer = started.runners[runner]
            .artifact_layer(zips, self.finder.cache)
            .with_context(|| listing(&job.ids))?;
        started.push_early(std::slice::from_ref(&layer.layer.blob))?;
        Ok(Some(layer))
    }

    fn obtain(&self, job: &Job, id: &PackageId) -> Result<Obtained> {
        let (users, is_packed) = (self.selection.users(id), self.project.layout == Layout::Packed);
        let blamed = |error: anyhow::Error| blame(error, &id.to_string(), &users);
        if is_packed && !id.can_be_packed() {
            let problem = problem!(
                "the engines cannot find a version with capital letters in a packed mirror"
            );
            return Err(
                blamed(problem.hint("use --layout unpacked, or another version").into()).into()
            );
        }
        // The disk and the registry get their work first, and so are not left to finish alone.
        let failure = OnceLock::new();
        let on_zip_verified = |zip: &VerifiedFile| {
            let artifact = id.zip_artifact(ContentHash::File(zip.hash), zip.size);
            let (pushed, staged) = parallel::join(
                || self.push_layer(job, &[(artifact.clone(), zip)]),
                || self.mirror.stage_if_absent(&artifact, zip),
            );
            if let Err(error) = staged.and(pushed) {
                failure.get_or_init(|| error);
            }
        };
        let obtained = self.finder.obtain(Demand {
            id,
            users: &users,
            needs_zip: job.runner.is_some(),
            policy: Policy {
                is_upgrade: self.actions.upgrades(&id.address),
                ..self.project.policy()
            },
            on_zip_verified: (is_packed && job.ids.len() == 1).then_some(&on_zip_verified),
        });
        let obtained = obtained.map_err(blamed)?;
        failure.into_inner().map_or(Ok(obtained), Err)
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
                    Some((
                        package.id(),
                        choice.need.refusal_of(
                            package.hashes(),
                            &package.id().platform,
                            self.project.layout,
                        )?,
                    ))
                })
                .collect();
            let is_unknown = refusals.len() == builds.len();
            for (id, refusal) in refusals {
                let problem = blame(refusal, &id.to_string(), &[choice.need]);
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
