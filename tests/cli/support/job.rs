//! A repository and the job that runs in it, to hold tfbake's answer against the real `init`.

use super::run::Said;
use super::{Lab, Run, requiring};

pub const UNIT: &str = "live/u/terragrunt.hcl";

pub fn widget(version: &str) -> String {
    requiring(&[("acme/widget", version)])
}

pub fn tls() -> String {
    requiring(&[("hashicorp/tls", "4.1.0")])
}

/// A `terraform` block with this source, and more lines in it.
pub fn sourcing(source: &str, more: &str) -> String {
    format!("terraform {{\n  source = \"{source}\"\n{more}\n}}\n")
}

pub fn calling(source: &str) -> String {
    format!("module \"m\" {{\n  source = \"{source}\"\n}}\n")
}

/// It runs `terragrunt init` with terraform in `live/u`, unless it is told otherwise.
#[must_use]
pub struct Job {
    pub lab: Lab,
    command: &'static str,
    folder: &'static str,
    engine: &'static str,
    variables: Vec<(&'static str, String)>,
}

impl Job {
    pub fn new() -> Self {
        Self {
            lab: Lab::new(),
            command: "terragrunt init",
            folder: "live/u",
            engine: "terraform",
            variables: Vec::new(),
        }
    }

    pub fn file(self, name: &str, text: impl AsRef<[u8]>) -> Self {
        self.lab.write(name, text);
        self
    }

    /// `TOP` stands for the repository.
    pub fn variable(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.replace("TOP", self.lab.root.to_str().unwrap())));
        self
    }

    pub fn running(self, command: &'static str) -> Self {
        Self { command, ..self }
    }

    /// Terragrunt before 1.1 has autoincludes and a stack's includes only as an experiment.
    pub fn with_stack_dependencies(self) -> Self {
        self.variable("TG_EXPERIMENT", "stack-dependencies")
    }

    pub fn with_tofu(self) -> Self {
        Self { engine: "tofu", ..self }
    }

    pub fn tfbake(&self, args: &str) -> Run {
        let engine = if self.engine == "tofu" { "opentofu" } else { self.engine };
        self.with_variables(self.lab.tfbake(&format!("{args} --engine {engine}")))
    }

    fn with_variables(&self, run: Run) -> Run {
        self.variables.iter().fold(run, |run, (name, value)| run.env(name, value))
    }

    fn real(&self) -> Run {
        let run = self.lab.sh(self.command).within(self.folder);
        self.with_variables(run)
            .env("TF_CLI_CONFIG_FILE", self.lab.path(".terraformrc"))
            .env("TG_TF_PATH", self.engine)
            .env("TG_NON_INTERACTIVE", "true")
    }

    /// The mirror has exactly these packages, as `widget_1.0.0`, and the job starts from it.
    #[track_caller]
    pub fn initialises_with(self, packages: &[&str]) {
        self.tfbake("mirror").ok();
        self.tfbake("check --against provider-mirror").ok();
        let wanted: Vec<String> =
            packages.iter().map(|package| format!("{package}_linux_amd64")).collect();
        assert_eq!(self.lab.mirrored(), wanted);
        self.real().ok();
    }

    /// The job fails with whatever tfbake can mirror. Gives what `check` says beforehand.
    #[track_caller]
    pub fn fails_after_check(self, status: i32) -> Said {
        self.tfbake("mirror --allow-unresolved").ok();
        let said = self.tfbake("check --against provider-mirror").exits(status);
        self.real().exits(1);
        said
    }
}
