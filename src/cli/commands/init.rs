use anyhow::Result;

use crate::cli::flags::{Json, Mirroring, Platforms, Repository};
use crate::cli::{Answer, Settings, config, terminal};
use crate::hcl::Cause;
use crate::ops::init::{self, Carried, NotCarried, Proposal, ProposedTool, gitignore, hand_kept};
use crate::provider::Engine;
use crate::support::error::problem;
use crate::support::layout;
use crate::support::phrase::{count, listing, on_one_line};
use crate::support::transaction::Transaction;

/// Writes a tfbake.toml for this repository, and adds the generated files to .gitignore
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfbake init\n\n\
    If docker/offline-runner has a Dockerfile, it takes the base, COPY and ENV from there. It also \
    shows how the versions.tf in that folder differs from the repository.")]
pub struct Args {
    /// Scan for terraform or opentofu; give it twice for both [default: what the repository uses]
    #[arg(long, env = "TFBAKE_ENGINE", value_delimiter = ',', ignore_case = true)]
    engine: Vec<Engine>,
    /// Do not fetch remote modules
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
            return Err(problem!("{existing} already exists, and was not changed")
                .hint("edit it, or remove it to start again")
                .into());
        }
        let project_for = |engine: Vec<Engine>| {
            let repository = Repository { engine, offline: self.offline, ..Repository::default() };
            settings.project(&repository, &Platforms::default(), &Mirroring::default())
        };
        let mut engines = self.engine;
        if engines.is_empty() {
            let (project, services) = project_for(Engine::ALL.to_vec())?;
            engines = init::engines_in_use(&project, &services)?;
        }
        let (project, services) = project_for(engines)?;
        let proposal = init::propose(&project, &services)?;

        let mut transaction = Transaction::default();
        transaction.write(&path, proposal.toml().as_bytes())?;
        let ignored = gitignore::extend(&settings.working_folder, &mut transaction)?;
        transaction.commit()?;
        terminal::report(self.output.json, &proposal, || proposal.text(&ignored))?;
        Ok(Answer::Yes)
    }
}

impl Proposal {
    fn toml(&self) -> String {
        let list = |items: Vec<String>| toml::Value::from(items).to_string();
        let exclude = if self.exclude.is_empty() {
            "# exclude = [\"examples\"]".to_owned()
        } else {
            format!("exclude = {}", list(self.exclude.clone()))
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
        let tools: String = self.tools.iter().map(ProposedTool::toml).collect();
        format!(
            r#"# Settings for tfbake. Paths are relative to this file.

# Every unit below this folder counts, except those listed here.
{exclude}

# terraform, opentofu or both: each has its own default registry.
engines = {}

# The image is built for each linux platform. Others, such as darwin_arm64, are for the mirror directory.
platforms = {}

# Remote modules are baked, and a run stops at one on a branch. "bake" takes branches too.
# "skip" says that runners fetch their modules.
# modules = "bake"

[image]
# An image that has your terraform, tofu or terragrunt; with [[tool]], a shell and git are enough.
{base}
# The name of the runner image that `tfbake build` makes.
# tag = "registry.example/terraform/offline-runner:v1"
{carried}{tools}"#,
            list(self.engines.iter().map(Engine::to_string).collect()),
            list(self.platforms.iter().map(ToString::to_string).collect()),
        )
    }

    /// `ignored` is what was added to `.gitignore`.
    fn text(&self, ignored: &[&str]) -> String {
        let mut out = format!(
            "Wrote {}: {}, for {}.\n",
            config::FILE_NAME,
            count(self.units, "unit"),
            listing(&self.engines)
        );
        if !ignored.is_empty() {
            out += &format!("Added to {}: {}\n", gitignore::FILE_NAME, listing(ignored));
        }
        if let Some(base) = &self.base {
            out += &format!("The base is {base}, from {}/Dockerfile.\n", hand_kept::FOLDER);
        }
        if let [_, own] = &self.platforms[..] {
            let effect = if own.is_linux() { "the image" } else { "the mirror directory" };
            out += &format!(
                "This machine's {own} is one of the platforms, so {effect} has its providers \
                     too.\n"
            );
        }
        out += &self.carried.text();
        for ProposedTool { name, places, .. } in &self.tools {
            out += &format!("A [[tool]] bakes {name}, as named at {}.\n", listing(places));
        }
        if let Some(Cause { place, reason, .. }) = &self.first_lack
            && !self.templates.is_empty()
        {
            out += &format!(
                "These look like templates, as they need a stack's values or a parent file, so \
                 they are under exclude: {}.\n\
                 Remove any that is not a template.\n  For example, {place}: {reason}\n",
                self.templates.join(", ")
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
                "\nThe list in {} differs from the repository:\n  {}\n",
                hand_kept::FOLDER,
                lines.join("\n  ")
            ),
            None => String::new(),
        };
        let settings = if self.base.is_some() { "tag" } else { "base and tag" };
        let why = if self.has_hand_kept {
            "Give it the image that your runners use now, so that no version changes.\n"
        } else {
            ""
        };
        out += &format!(
            "\nSet {settings} in tfbake.toml. Then run the command below, and commit tfbake.toml \
             and tfbake.lock.\n{why}"
        );
        format!("{}\n  {}\n", layout::paragraph(0, &out), self.next)
    }
}

impl ProposedTool {
    fn toml(&self) -> String {
        let places = on_one_line(&listing(&self.places));
        let version = if self.versions.is_empty() {
            format!("# Its version comes from {places}.")
        } else {
            let versions = toml::Value::from(self.versions.clone());
            format!(
                "# These disagree: {places}. The first version has the plain name.\nversion = {versions}"
            )
        };
        format!("\n[[tool]]\nname = \"{}\"\n{version}\n", self.name)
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
