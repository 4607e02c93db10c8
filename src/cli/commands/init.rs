use anyhow::Result;

use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, config, terminal};
use crate::error::problem;
use crate::files;
use crate::image::SHARED_CLI_CONFIG;
use crate::phrase::{count, listing};
use crate::pipeline::init::{self, Carried, NotCarried, Proposal, hand_kept};
use crate::provider::Engine;
use crate::scan::Cause;

/// Looks at the repository and writes a short tfbake.toml; it overwrites nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake init\n\n\
    From a hand-kept docker/offline-runner it takes the base, COPY and ENV, and shows how its versions.tf has drifted.")]
pub struct Args {
    /// Whose rules and default registry apply; give it twice for both [default: what the repository shows]
    #[arg(long, env = "TFBAKE_ENGINE", value_delimiter = ',', ignore_case = true)]
    engine: Vec<Engine>,
    /// Fetch no remote module
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    output: Json,
}

impl Args {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let path = settings.working_folder.join(config::FILE_NAME);
        if settings.config_path.is_some() || path.is_symlink() {
            let existing = settings.shown(settings.config_path.as_ref().unwrap_or(&path));
            return Err(problem!("{existing} exists, and is left as it is")
                .hint("edit it, or remove it to start again")
                .into());
        }
        let engine =
            if self.engine.is_empty() { Engine::ALL.to_vec() } else { self.engine.clone() };
        let repository = Repository { engine, offline: self.offline, ..Repository::default() };
        let (project, services) =
            settings.project(&repository, &Platforms::default(), &Mirroring::default())?;
        let proposal = init::propose(&project, &self.engine, &services)?;
        files::write(&path, proposal.toml().as_bytes())?;
        terminal::report(self.output.json, &proposal, || proposal.text())?;
        Ok(Answer::Yes)
    }
}

impl Proposal {
    fn toml(&self) -> String {
        let list = |items: Vec<String>| toml::Value::from(items).to_string();
        let exclude = if self.exclude.is_empty() {
            String::new()
        } else {
            format!("exclude = {}\n", list(self.exclude.clone()))
        };
        let base = match &self.base {
            Some(base) => format!("base = {}", toml::Value::from(base.as_str())),
            None => "# base = \"registry.example/terraform/terragrunt:v1\"".to_owned(),
        };
        let Carried { add, env, .. } = &self.carried;
        let mut carried = String::new();
        if !add.is_empty() {
            carried += &format!("# From the Dockerfile's COPY.\nadd = {}\n", list(add.clone()));
        }
        if !env.is_empty() {
            carried += &format!(
                "# From the Dockerfile's ENV.\nenv = {}\n",
                toml::Value::from(env.clone())
            );
        }
        format!(
            r#"# Settings for tfbake. Paths are relative to this file.

format = 2

# Where the units are. A unit outside these folders is not seen.
paths = {}
{exclude}
# terraform, opentofu or both: each has its own default registry.
engines = {}

# Add darwin_arm64 or others for people who use the mirror directory.
platforms = ["linux_amd64"]

# Pin remote modules in tfbake.lock and serve them from the image. With "skip", init fetches them.
modules = "bake"

[image]
# An image that has your terraform, tofu or terragrunt.
{base}
# The name of the runner image that `tfbake build` makes.
# tag = "registry.example/terraform/offline-runner:v1"
# A place that a job under any uid can read.
cli_config_path = "{SHARED_CLI_CONFIG}"
{carried}"#,
            list(self.paths.clone()),
            list(self.engines.iter().map(Engine::to_string).collect()),
        )
    }

    fn text(&self) -> String {
        let mut out = format!(
            "Wrote {}: {} in {}, for {}.\n",
            config::FILE_NAME,
            count(self.units, "unit"),
            listing(&self.paths),
            listing(&self.engines)
        );
        if let Some(base) = &self.base {
            out += &format!("The base is {base}, from {}/Dockerfile.\n", hand_kept::FOLDER);
        }
        out += &self.carried.text();
        if let Some(Cause { place, reason, .. }) = &self.first_lack
            && !self.templates.is_empty()
        {
            out += &format!(
                "Under exclude, since they cannot stand alone without a stack's values or a parent's files: {}. \
                Take out any that is no template.\n  For one, {place}: {reason}\n",
                self.templates.join(", ")
            );
        }
        if !self.unseen.is_empty() {
            out += &format!(
                "Not taken for units, and outside paths: {}. Add any that is run by itself to \
                 paths.\n",
                listing(&self.unseen)
            );
        }
        if !self.unresolved.is_empty() {
            out += &format!("Unresolved: {}. `tfbake scan` says why.\n", listing(&self.unresolved));
        }
        out += &match self.drift.as_deref() {
            Some([]) => format!(
                "\nThe list in {} agrees with the repository. It is no longer needed.\n",
                hand_kept::FOLDER
            ),
            Some(lines) => format!(
                "\nThe list in {} has drifted from the repository:\n  {}\n",
                hand_kept::FOLDER,
                lines.join("\n  ")
            ),
            None => String::new(),
        };
        let settings = if self.base.is_some() { "tag" } else { "base and tag" };
        let why = if self.has_hand_kept {
            ", with the image that your runners use now, so that no version moves"
        } else {
            ""
        };
        out + &format!(
            "\nCommit:  tfbake.toml, and tfbake.lock once it is written\nIgnore:  provider-mirror/  .terraformrc  runner.tar\n\
             Before `tfbake build`, set {settings} in tfbake.toml.\n\
             `tfbake mirror --upgrade-base` pins the base and records its tools, for `tfbake check --locked`.\n\n\
             Next{why}:\n  {}\n",
            self.next
        )
    }
}

impl Carried {
    fn text(&self) -> String {
        let mut out = String::new();
        if !self.add.is_empty() || !self.env.is_empty() {
            let add = count(self.add.len(), "COPY source");
            let env = count(self.env.len(), "ENV variable");
            out += &format!("Carried over from the Dockerfile: {add} and {env}.\n");
        }
        if !self.not_carried.is_empty() {
            out += &format!("Not carried over from {}/Dockerfile:\n", hand_kept::FOLDER);
        }
        for NotCarried { line, instruction, reason } in &self.not_carried {
            out += &format!("  line {line}, {instruction}: {reason}\n");
        }
        out
    }
}
