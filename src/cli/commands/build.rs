use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{check, mirror};
use crate::build::{self, CheckFailed, Goal, Release};
use crate::cli::settings::first_given;
use crate::cli::{Answer, Settings, terminal};
use crate::fetch::hosts::CONFIG_VARIABLE;
use crate::image::write::{Addition, Customisation, ImageSettings, Timestamp};
use crate::image::{BaseName, ContainerEngine, ImagePath};
use crate::inspect::{self, EarlierImages};
use crate::oci::registry::Permission;
use crate::oci::{Digest, MediaTypes, Reference, TagMove, archive};
use crate::project::Project;
use crate::provider::{Address, PackageId, Version};
use crate::support::error::{Problem, problem};
use crate::support::phrase::{count, listing};
use crate::support::platform::Platform;

/// Builds the runner image, checks it, and saves or pushes it
#[derive(clap::Args)]
#[group(id = "image")]
#[command(after_help = "Examples:\n  \
    tfbake build --base registry.example/terragrunt:v9 --tag registry.example/runner:v9\n  \
    PUSH=true tfbake build --locked --no-mirror --prove\n  \
    tfbake build --add ca.pem:/usr/local/share/ca-certificates/site.crt\n\n\
    It first does everything that `tfbake mirror` does. The last line of its output is \
    REPOSITORY@DIGEST. SOURCE_DATE_EPOCH sets the image's date.")]
pub struct Args {
    #[command(flatten)]
    mirror: mirror::Args,
    /// The name of the runner image; can be repeated
    #[arg(long, env = "TFBAKE_TAG", value_name = "REF", value_delimiter = ',')]
    tag: Vec<Reference>,
    /// Push the image; PUSH=true does the same
    #[arg(long, overrides_with = "no_push")]
    push: bool,
    /// Do not push, even if PUSH=true is set
    #[arg(long)]
    no_push: bool,
    /// Write the image to this archive [default: runner.tar, unless it is pushed]
    #[arg(long, value_name = "FILE.tar")]
    output: Option<PathBuf>,
    /// Save or push the image even if it fails the check
    #[arg(long)]
    no_check: bool,
    /// Before saving or pushing, run `terraform init` in the image with no network; needs Docker or
    /// Podman
    #[arg(long)]
    prove: bool,
    /// Write no mirror directory, and reuse the layers that the registry already has
    #[arg(long)]
    no_mirror: bool,
    /// Also put the providers for other systems, such as macOS, into the image
    #[arg(long)]
    all_platforms: bool,
    /// Put a file or a folder into the image; can be repeated
    #[arg(long, value_name = "SOURCE:DESTINATION")]
    add: Vec<Addition>,
    /// Set an environment variable in the image; can be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// The mirror's path in the image [default: /opt/terraform/provider-mirror]
    #[arg(long, value_name = "PATH")]
    mirror_path: Option<ImagePath>,
    /// The CLI config's path in the image [default: /root/.terraformrc, or
    /// /opt/terraform/terraformrc if the base's user is not root]
    #[arg(long, value_name = "PATH")]
    cli_config_path: Option<ImagePath>,
    /// The kind of manifest [default: the base's; docker for scratch]
    #[arg(long, value_name = "FAMILY", ignore_case = true)]
    media_types: Option<MediaTypes>,
    /// Add the launcher, which also puts tfbake on PATH, even if no unit needs it
    #[arg(long)]
    launcher: bool,
    /// With --layout unpacked, compress each layer as one gzip member; some readers need that
    #[arg(long)]
    single_member_gzip: bool,
    /// Fail if neither PATH nor tfbake.toml gives a path, instead of scanning the current folder
    #[arg(long)]
    require_path: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    image: &'a str,
    digest: Digest,
    pushed: bool,
    proved: bool,
    archive: Option<String>,
    tags: Vec<TagMove>,
    dropped: Vec<Dropped<'a>>,
    /// These are the platforms that were asked for, and are not in the image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_behind: Vec<Platform>,
    /// These are the packages whose layers were taken as the registry has them.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    reused: &'a [PackageId],
    built_at: String,
    commit: Option<String>,
    #[serde(flatten)]
    mirror: mirror::Report<'a>,
}

#[derive(Serialize)]
struct Dropped<'a> {
    address: &'a Address,
    version: &'a Version,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let flags = &self.mirror;
        let has_path = !flags.repository.paths.is_empty()
            || !settings.config.paths.is_empty()
            || settings.default_path() != settings.working_folder;
        ensure!(
            has_path || !self.require_path,
            problem!("no path is given, and this folder may hold a stale versions.tf").hint(
                "set paths in tfbake.toml, or give build.sh a path such as TFBAKE_PATH=../../live"
            )
        );
        let (project, services) =
            settings.project(&flags.repository, &flags.platforms, &flags.mirroring)?;
        let release = self.release(settings, &project)?;
        settings.registries.prefer(&release.tags[0]);
        let outcome = build::run(
            &project,
            &settings.lock_options(&flags.mirroring, &project.scope.engines)?,
            &Goal::Image(&release),
            &services,
        );
        let outcome = outcome.map_err(|error| self.with_findings(error, settings))?;

        let published = outcome.published.as_ref().context("a build has an image")?;
        let image = release.tags[0].at(published.digest).to_string();
        let tags = if release.push {
            published.tags.clone()
        } else {
            release
                .tags
                .iter()
                .map(|tag| TagMove { tag: tag.clone(), previous: None, previous_is_unknown: false })
                .collect()
        };
        let mut left_behind = project.platforms.clone();
        left_behind.retain(|platform| !platform.is_linux() && !release.all_platforms);
        let mut mirror = mirror::Report::new(&outcome, &project, settings);
        if !left_behind.is_empty() {
            let names = listing(&left_behind);
            mirror.contents += &format!(" (the image has {names} only with --all-platforms)");
            // Platforms in tfbake.toml stand for good, so only a flag gets a warning.
            if !flags.platforms.platform.is_empty() {
                settings.progress.warn(&format!(
                    "the providers for {names} are not in the image\n\
                     to put them there too, pass --all-platforms"
                ));
            }
        }
        let report = Report {
            left_behind,
            reused: &outcome.reused,
            image: &image,
            digest: published.digest,
            pushed: release.push,
            proved: release.prover.is_some(),
            archive: release.output.as_ref().map(|path| path.display().to_string()),
            tags,
            dropped: published
                .dropped
                .iter()
                .map(|(address, version)| Dropped { address, version })
                .collect(),
            built_at: Timestamp::now().to_string(),
            commit: if flags.output.json { git_commit(settings) } else { None },
            mirror,
        };
        let not_pushed = if release.push {
            ""
        } else {
            "; nothing was pushed (to push, use --push or PUSH=true)"
        };
        let archive = match &report.archive {
            Some(path) => format!("Wrote {path}{not_pushed}\n"),
            None => String::new(),
        };
        let reused = match outcome.reused.len() {
            0 => String::new(),
            number => format!("Reused {} from the registry\n", count(number, "package")),
        };
        terminal::report(flags.output.json, &report, || {
            format!("{}{reused}{archive}{image}\n", report.mirror.text(&project))
        })?;
        Ok(Answer::Yes)
    }

    /// Prints the findings of a failed check as `check` does, and gives the error to end with.
    fn with_findings(&self, error: anyhow::Error, settings: &Settings) -> anyhow::Error {
        let Some(failed @ CheckFailed(report)) = error.downcast_ref() else { return error };
        let text = || check::text(report, "tfbake lock");
        if let Err(error) = terminal::report(self.mirror.output.json, report, text) {
            return error;
        }
        check::annotate(report, "tfbake lock", settings);
        problem!("{failed}, so nothing was saved or tagged")
            .hint("fix the problems above, or pass --no-check to build the image anyway")
            .verdict()
            .into()
    }

    fn pushes(&self, settings: &Settings) -> Result<bool> {
        match settings.environment.get("PUSH").map(str::to_lowercase).as_deref() {
            _ if self.push || self.no_push => Ok(self.push),
            None | Some("false" | "0" | "no" | "off") => Ok(false),
            Some("true") => Ok(true),
            // Whichever was meant, guessing wrong would be costly.
            Some(other) => {
                Err(problem!("PUSH is {other:?}").hint("set PUSH=true or PUSH=false").into())
            }
        }
    }

    fn release(&self, settings: &Settings, project: &Project) -> Result<Release> {
        let no_base = || {
            problem!("there is no base image").hint(
                "pass --base REF (scratch gives an image with only the mirror), or set base \
                 under [image] in tfbake.toml",
            )
        };
        let base = project.runner.bases.of_run.clone().ok_or_else(no_base)?;
        let tags = first_given([&self.tag, &settings.config.image.tag, &[]]);
        ensure!(
            !tags.is_empty(),
            problem!("the image has no name")
                .hint("pass --tag REGISTRY/NAME:TAG, or set tag under [image] in tfbake.toml")
        );
        ensure!(
            tags.iter().all(|tag| tag.digest.is_none()),
            problem!("a tag cannot have a digest")
                .hint("remove the @ and the digest; tfbake computes the digest from the contents")
        );
        ensure!(
            !self.prove || base != BaseName::Scratch,
            problem!("--prove runs the image's own terraform or tofu, and scratch has none")
                .hint("build on a base that has one")
        );

        let push = self.pushes(settings)?;
        let output = self.output.clone().or_else(|| (!push).then(|| "runner.tar".into()));
        if let Some(path) = &output {
            inspect::require_no_transport(&path.to_string_lossy())?;
            archive::require_replaceable(path)?;
        }
        let date = |seconds| {
            Timestamp::from_epoch(seconds).context("SOURCE_DATE_EPOCH is not a number of seconds")
        };
        let configured = &project.runner.image;
        let image = ImageSettings {
            layout: configured.layout,
            mirror_path: self.mirror_path.as_ref().unwrap_or(&configured.mirror_path).clone(),
            cli_config_path: self.cli_config_path.clone().or(configured.cli_config_path.clone()),
            customisation: self.customisation(project)?,
            media_types: self.media_types.or(configured.media_types),
            single_member_gzip: self.single_member_gzip || configured.single_member_gzip,
            created: settings.environment.get("SOURCE_DATE_EPOCH").map(date).transpose()?,
        };
        let prover = if self.prove { Some(self.prover()?) } else { None };
        let all_platforms = self.all_platforms || project.runner.all_platforms;
        let permission = if push { Permission::Push } else { Permission::Pull };
        let earlier = EarlierImages::new(
            &tags,
            permission,
            settings.registries.clone(),
            settings.progress.clone(),
        );
        Ok(Release {
            base,
            tags,
            earlier: earlier.into(),
            image,
            all_platforms,
            has_mirror: !self.no_mirror,
            is_checked: !self.no_check,
            push,
            output,
            prover,
        })
    }

    fn customisation(&self, project: &Project) -> Result<Customisation> {
        let mut customisation = project.runner.image.customisation.clone();
        customisation.additions.extend(self.add.clone());
        if self.launcher {
            customisation.launcher.is_wanted = Some(true);
        }
        let variables = &mut customisation.variables;
        for pair in &self.env {
            let (name, value) = pair.split_once('=').context("--env takes KEY=VALUE")?;
            variables.insert(name.to_owned(), value.to_owned());
        }
        ensure!(
            variables.keys().all(|name| !name.is_empty() && !name.contains('=')),
            "a variable for the image needs a name, without = in it"
        );
        let own_variable = problem!("tfbake sets TF_CLI_CONFIG_FILE in the image itself")
            .hint("choose its value with --cli-config-path");
        ensure!(!variables.contains_key(CONFIG_VARIABLE), own_variable);
        Ok(customisation)
    }

    fn prover(&self) -> Result<ContainerEngine, Problem> {
        ContainerEngine::find(self.mirror.mirroring.container_engine.as_deref()).map_err(|error| {
            problem!("--prove needs a container engine, and {error}")
                .hint("start Docker or Podman, point DOCKER_HOST at one, or remove --prove")
        })
    }
}

/// Returns the commit for the report alone. In the image it would change the digest.
fn git_commit(settings: &Settings) -> Option<String> {
    let output = std::process::Command::new("git")
        .args(["rev-parse", "--verify", "HEAD"])
        .current_dir(&settings.root)
        .output()
        .ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
