//! What of a hand-kept Dockerfile becomes `add` and `env`, and what is left to the user.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use walkdir::WalkDir;

use super::dockerfile::{BuildStep, Stage};
use super::hand_kept::FOLDER;
use super::variables::{Variables, assign, expand};
use crate::fetch::hosts::CONFIG_VARIABLE;
use crate::image::DEFAULT_MIRROR_PATH;
use crate::image::write::Addition;
use crate::support::files;
use crate::support::secrecy::Secrecy;

const OWN_VARIABLES: [&str; 2] = [CONFIG_VARIABLE, "CHECKPOINT_DISABLE"];
const CLI_CONFIG_ENDINGS: [&str; 3] = ["terraformrc", "tofurc", ".tfrc"];
const FOR_THE_BASE: &str = "it belongs in the base";
const OWN: &str = "tfbake makes its own";

/// These are the settings that stand for a Dockerfile's instructions.
#[derive(Default, Serialize)]
pub struct Carried {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub add: Vec<String>,
    #[serde(skip_serializing_if = "Variables::is_empty")]
    pub env: Variables,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_carried: Vec<NotCarried>,
}

/// This is an instruction, or a part of one, for which no setting was written.
#[derive(Serialize)]
pub struct NotCarried {
    pub line: u32,
    /// It leaves out anything that may be a secret.
    pub instruction: String,
    pub reason: &'static str,
}

struct Reader<'a> {
    root: &'a Path,
    /// This is what `$NAME` stands for at the present line.
    variables: Variables,
    working_folder: Option<PathBuf>,
    carried: Carried,
}

impl Carried {
    pub fn from_syntax_error(line: u32) -> Self {
        let instruction = "and all others".to_owned();
        let reason = "the file has a syntax error here";
        Self { not_carried: vec![NotCarried { line, instruction, reason }], ..Self::default() }
    }

    pub fn from_stage(stage: &Stage, root: &Path) -> Self {
        let mut reader = Reader {
            root,
            variables: Variables::new(),
            working_folder: None,
            carried: Self::default(),
        };
        for &(line, ref step) in &stage.steps {
            match step {
                BuildStep::Arg(text) => reader.declare(text, &stage.global_arguments),
                BuildStep::Env(text) => reader.set_variables(line, text),
                BuildStep::Copy { sources, destination, has_options } => {
                    for source in sources {
                        reader.copy(line, source, destination, *has_options);
                    }
                }
                BuildStep::Workdir(folder) => {
                    reader.working_folder = reader.absolute(folder);
                    reader.leave(line, "WORKDIR".to_owned(), FOR_THE_BASE);
                }
                BuildStep::Other(keyword) => reader.leave(line, keyword.clone(), FOR_THE_BASE),
            }
        }
        reader.carried
    }
}

impl Reader<'_> {
    fn leave(&mut self, line: u32, instruction: String, reason: &'static str) {
        self.carried.not_carried.push(NotCarried { line, instruction, reason });
    }

    fn declare(&mut self, text: &str, global_arguments: &Variables) {
        for word in text.split_whitespace() {
            if let Some(value) = global_arguments.get(word) {
                self.variables.insert(word.to_owned(), value.clone());
            }
            assign(word, &mut self.variables);
        }
        // Its value must not reach the settings by way of another variable.
        self.variables.retain(|name, value| Secrecy::of(name, value) != Secrecy::ByName);
    }

    fn set_variables(&mut self, line: u32, text: &str) {
        let Some(pairs) = assignments(text) else {
            return self.leave(line, "ENV".to_owned(), "tfbake cannot read it");
        };
        let has_plain_dollar = text.contains('\'') || text.contains("\\$");
        let before = self.variables.clone();
        for (name, written) in pairs {
            let value = if !written.contains('$') {
                Some(written)
            } else if has_plain_dollar {
                None
            } else {
                expand(&written, &before)
            };
            let reason = match value {
                _ if OWN_VARIABLES.contains(&name.as_str()) => OWN,
                None => "its value is not known here",
                // The settings are committed, and a variable that is left out is listed.
                Some(value) if Secrecy::of(&name, &value) > Secrecy::None => {
                    "it may be a secret, which belongs in the job"
                }
                Some(value) => {
                    self.variables.insert(name.clone(), value.clone());
                    self.carried.env.insert(name, value);
                    continue;
                }
            };
            self.variables.remove(&name);
            self.carried.env.remove(&name);
            self.leave(line, format!("ENV {name}"), reason);
        }
    }

    fn copy(&mut self, line: u32, source: &str, destination: &str, has_options: bool) {
        let mut outcome = self.addition(source, destination);
        if outcome != Err(OWN) && has_options {
            outcome = Err("add has no --from, --chown or --chmod");
        }
        match outcome {
            Ok(addition) => self.carried.add.push(addition),
            Err(reason) => self.leave(line, format!("COPY {source} {destination}"), reason),
        }
    }

    fn addition(&self, source: &str, destination: &str) -> Result<String, &'static str> {
        let to = self.absolute(destination).ok_or("its destination is not known here")?;
        let is_cli_config =
            |name: &str| CLI_CONFIG_ENDINGS.iter().any(|ending| name.ends_with(ending));
        if is_cli_config(source)
            || is_cli_config(destination)
            || to.starts_with(DEFAULT_MIRROR_PATH)
        {
            return Err(OWN);
        }
        let from = self
            .find(source)
            .ok_or("add takes one file or folder of the repository, and no pattern")?;
        let mut names = WalkDir::new(&from).into_iter().flatten();
        if names.any(|entry| entry.file_name().to_string_lossy().starts_with("terraform-provider-"))
        {
            return Err(OWN);
        }
        let slash = if destination.ends_with(['/', '.']) { "/" } else { "" };
        let addition = format!("{}:{}{slash}", files::relative(&from, self.root), to.display());
        addition.parse::<Addition>().map_err(|_| "add cannot write there")?;
        Ok(addition)
    }

    /// The context of the build is the Dockerfile's folder, or the repository.
    fn find(&self, source: &str) -> Option<PathBuf> {
        let source = expand(source, &self.variables)?;
        let source = source.trim_start_matches("./").trim_matches('/');
        let mut places = [self.root.join(FOLDER), self.root.to_owned()]
            .map(|context| context.join(source))
            .into_iter();
        places.find(|path| files::is_contained(source) && path.exists())
    }

    /// A relative path needs a `WORKDIR`, as the base's is not known.
    fn absolute(&self, written: &str) -> Option<PathBuf> {
        let path = expand(written, &self.variables)?;
        let from =
            if path.starts_with('/') { Path::new("/") } else { self.working_folder.as_ref()? };
        Some(files::resolve(from, path))
    }
}

/// Splits `A=b C="d e"`, or the older `A b`, into names and values.
fn assignments(text: &str) -> Option<Vec<(String, String)>> {
    let words = shlex::split(text)?;
    let (first, rest) = words.split_first()?;
    if !first.contains('=') {
        return Some(vec![(first.clone(), rest.join(" "))]);
    }
    let pair = |word: &String| {
        word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    words.iter().map(pair).collect()
}
