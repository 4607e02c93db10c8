//! The versions that a repository names for its programs, in the files of tfenv and its kin, asdf and
//! mise.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use toml::Spanned;

use crate::hcl::Place;
use crate::support::error::{Problem, problem};
use crate::support::files;
use crate::support::parallel::OnceMap;
use crate::tool::{Tool, VersionRule};

const OF_ONE_TOOL: [(&str, Tool); 6] = [
    (".terraform-version", Tool::Terraform),
    (".tfswitchrc", Tool::Terraform),
    (".opentofu-version", Tool::Tofu),
    (".tofu-version", Tool::Tofu),
    (".terragrunt-version", Tool::Terragrunt),
    (".tgswitchrc", Tool::Terragrunt),
];
/// The first wins. One that has no ending is a folder of such files.
///
/// <https://mise.jdx.dev/configuration.html>
const OF_MISE: [&str; 8] = [
    ".mise.toml",
    "mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".mise/conf.d",
    ".config/mise.toml",
    ".config/mise/config.toml",
    ".config/mise/conf.d",
];
const OF_ASDF: &str = ".tool-versions";

/// A version line is what one file says of one program.
#[derive(Clone)]
pub struct VersionLine {
    text: String,
    pub place: Place,
}

/// This is a program, its version as it is written, and the number of the line.
type Statement = (Tool, String, u32);
type Lines = BTreeMap<Tool, VersionLine>;

/// These are the version files of one repository. Each folder is read once.
pub struct VersionFiles {
    /// No file above this folder counts, as it would be one machine's own.
    top: PathBuf,
    working_folder: PathBuf,
    read: OnceMap<PathBuf, Result<Arc<Lines>, Problem>>,
}

#[derive(Deserialize)]
struct MiseConfig {
    #[serde(default)]
    tools: BTreeMap<Spanned<String>, toml::Value>,
}

impl VersionLine {
    /// The error does not quote the line, which may be anything.
    pub fn rule(&self) -> Result<VersionRule, Problem> {
        VersionRule::of_version_file(&self.text).ok_or_else(|| {
            problem!("{} names no version that tfbake knows how to read", self.place)
        })
    }
}

impl VersionFiles {
    /// `root` is the project's folder.
    pub fn new(root: &Path, working_folder: &Path) -> Self {
        let top = files::repository_root(root).unwrap_or(root).to_owned();
        Self { top, working_folder: working_folder.to_owned(), read: OnceMap::default() }
    }

    /// Returns what the nearest file that names the program says, in this folder or above it.
    pub fn nearest(&self, folder: &Path, tool: Tool) -> Result<Option<VersionLine>> {
        for above in self.folders_from(folder) {
            if let Some(line) = self.in_folder(above)?.get(&tool) {
                return Ok(Some(line.clone()));
            }
        }
        Ok(None)
    }

    /// Returns the folder, and those above it whose files count.
    pub fn folders_from<'f>(&self, folder: &'f Path) -> Vec<&'f Path> {
        let top = if folder.starts_with(&self.top) {
            &self.top
        } else {
            files::repository_root(folder).unwrap_or(folder)
        };
        folder.ancestors().take_while(|above| above.starts_with(top)).collect()
    }

    pub fn in_folder(&self, folder: &Path) -> Result<Arc<Lines>> {
        self.read.try_get(folder.to_owned(), || self.read_folder(folder).map(Arc::new))
    }

    fn read_folder(&self, folder: &Path) -> Result<Lines> {
        // Most folders have none of these, which one listing shows.
        let entries = Vec::from_iter(files::entries(folder).iter().map(|entry| entry.file_name()));
        let may_have = |name: &&str| entries.iter().any(|entry| Path::new(name).starts_with(entry));
        let mut lines = Lines::new();
        let mut read = |path: PathBuf, parse: &dyn Fn(&str) -> Result<Vec<Statement>>| {
            if !path.is_file() {
                return Ok(());
            }
            let file: Arc<str> = files::relative(&path, &self.working_folder).into();
            let found = files::read_text(&path).map_err(Into::into).and_then(|text| parse(&text));
            for (tool, text, line) in found.with_context(|| format!("cannot read {file}"))? {
                let place = Place { file: file.clone(), line };
                lines.entry(tool).or_insert(VersionLine { text, place });
            }
            anyhow::Ok(())
        };
        for (name, tool) in OF_ONE_TOOL.into_iter().filter(|(name, _)| may_have(name)) {
            read(folder.join(name), &|text| Ok(in_own_file(tool, text)))?;
        }
        for path in
            OF_MISE.into_iter().filter(may_have).flat_map(|name| mise_files(&folder.join(name)))
        {
            read(path, &in_mise_file)?;
        }
        if may_have(&OF_ASDF) {
            read(folder.join(OF_ASDF), &|text| Ok(in_asdf_file(text)))?;
        }
        Ok(lines)
    }
}

/// Returns the lines that have more than a comment, each with its number.
fn uncommented(text: &str) -> impl Iterator<Item = (&str, u32)> {
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    lines.zip(1..).filter(|(line, _)| !line.is_empty())
}

fn in_own_file(tool: Tool, text: &str) -> Vec<Statement> {
    uncommented(text).take(1).map(|(version, line)| (tool, version.to_owned(), line)).collect()
}

/// The last line for a program wins, and of its versions the first.
fn in_asdf_file(text: &str) -> Vec<Statement> {
    let entry = |(statement, line): (&str, u32)| {
        let mut words = statement.split_whitespace();
        Some((tool_named(words.next()?)?, words.next().unwrap_or_default().to_owned(), line))
    };
    let mut found = Vec::from_iter(uncommented(text).filter_map(entry));
    found.reverse();
    found
}

/// Of the files in a folder, the last wins.
fn mise_files(path: &Path) -> Vec<PathBuf> {
    let mut paths = vec![path.to_owned()];
    paths.extend(files::entries(path).iter().map(|entry| entry.path()));
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "toml"));
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// An error does not quote its line, as the file's `[env]` may hold a secret.
fn in_mise_file(text: &str) -> Result<Vec<Statement>> {
    let config: MiseConfig = toml::from_str(text).map_err(|error| {
        let line = files::line_at(text, error.span().map_or(0, |span| span.start));
        anyhow!("line {line}: {}", error.message())
    })?;
    let entry = |(name, value): (&Spanned<String>, &toml::Value)| {
        let first = value.get(0).unwrap_or(value);
        let version = first.get("version").or(first.get("prefix")).unwrap_or(first).as_str();
        let line = files::line_at(text, name.span().start);
        Some((tool_named(name.get_ref())?, version.unwrap_or_default().to_owned(), line))
    };
    Ok(config.tools.iter().filter_map(entry).collect())
}

/// mise may put a backend and an owner before the name, and options after it, as in
/// `ubi:opentofu/opentofu[exe=tofu]`.
fn tool_named(name: &str) -> Option<Tool> {
    Tool::named(name.split('[').next()?.rsplit([':', '/']).next()?)
}
