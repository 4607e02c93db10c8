//! Functions that look at files, folders and the environment: Terragrunt's own, and `file` and its kin.

use std::path::{Path, PathBuf};

use super::functions::Args;
use super::scope::Section;
use super::text::Text;
use super::{Bindings, Context, Evaluator, Value, opaque};
use crate::files;
use crate::scan::disk::TERRAGRUNT_FILES;
use crate::scan::{Cause, Place};

fn path_value(path: &Path) -> Value {
    path.to_string_lossy().into_owned().into()
}

impl Evaluator<'_> {
    /// `None` for a function that tfbake does not know.
    pub(super) fn surroundings(
        &mut self,
        context: Context,
        name: &str,
        args: Args,
        place: &Place,
    ) -> Result<Option<Value>, String> {
        let Some(config) = self.config(context.scope) else { return Ok(None) };
        let (folder, beside) = (config.folder.clone(), files::parent(&config.file.path).to_owned());
        let unknown = |reason: String| opaque(Cause::new(place.clone(), reason));
        let repository_root = || {
            files::repository_root(&folder)
                .ok_or_else(|| format!("{} is not in a git repository", self.disk.name(&folder)))
        };
        Ok(Some(match name {
            "get_env" => {
                let variable = args.text(0)?;
                let value = self.variable(&variable, place).or_else(|| args.0.get(1).cloned());
                value.unwrap_or_else(|| {
                    unknown(format!(
                        "get_env(): the variable {variable} is not set, and has no default"
                    ))
                })
            }
            "get_terragrunt_dir" => path_value(&folder),
            "get_original_terragrunt_dir" => path_value(&self.unit_folder),
            "get_parent_terragrunt_dir"
            | "path_relative_to_include"
            | "path_relative_from_include" => {
                let label = args.0.first().map(Value::to_str).transpose()?;
                match (name, self.parent_folder(context.scope, label.as_deref())) {
                    (_, Err(cause)) => opaque(cause),
                    ("get_parent_terragrunt_dir", Ok(parent)) => path_value(&parent),
                    ("path_relative_to_include", Ok(parent)) => {
                        files::relative(&folder, &parent).into()
                    }
                    (_, Ok(parent)) => files::relative(&parent, &folder).into(),
                }
            }
            // A checkout without .git, as in some CI jobs, says nothing about the real run.
            "get_repo_root" => repository_root().map_or_else(unknown, path_value),
            "get_path_to_repo_root" => {
                repository_root().map_or_else(unknown, |root| files::relative(root, &folder).into())
            }
            "get_path_from_repo_root" => {
                repository_root().map_or_else(unknown, |root| files::relative(&folder, root).into())
            }
            "find_in_parent_folders" => {
                let sought = args.0.first().map(Value::to_str).transpose()?;
                let names = sought.as_deref().map_or(TERRAGRUNT_FILES.to_vec(), |name| vec![name]);
                let mut candidates = folder
                    .ancestors()
                    .skip(1)
                    .flat_map(|above| names.iter().map(move |name| files::resolve(above, name)));
                match candidates.find(|path| self.disk.exists(path)) {
                    Some(found) => path_value(&found),
                    None => args.0.get(1).cloned().ok_or_else(|| {
                        format!("no folder above {} has {}", self.disk.name(&folder), names[0])
                    })?,
                }
            }
            "read_terragrunt_config" => {
                let path = files::resolve(&folder, args.text(0)?);
                let path = self.disk.terragrunt_file(&path).unwrap_or(path);
                if !self.disk.exists(&path) {
                    return args
                        .0
                        .get(1)
                        .cloned()
                        .map(Some)
                        .ok_or_else(|| format!("{} does not exist", self.disk.name(&path)));
                }
                self.read_config(&path, place)
                    .map_or_else(opaque, |scope| Value::Lazy(scope, Section::Config))
            }
            "read_tfvars_file" => {
                let variables =
                    self.attributes_of(&self.existing(files::resolve(&folder, args.text(0)?))?);
                variables.map_or_else(opaque, |variables| self.json_text(&variables.into(), place))
            }
            "abspath" => path_value(&files::resolve(&folder, args.text(0)?)),
            "fileexists" => Value::Bool(self.disk.exists(&files::resolve(&beside, args.text(0)?))),
            "file" => {
                let path = self.existing(files::resolve(&beside, args.text(0)?))?;
                match self.disk.text(&path) {
                    Ok(text) => Text::written_at(
                        &text,
                        Place { file: self.disk.name(&path), line: 1 },
                        true,
                    )
                    .into(),
                    Err(cause) => opaque(cause),
                }
            }
            "fileset" => self.file_set(&files::resolve(&beside, args.text(0)?), &args.text(1)?)?,
            _ => return Ok(None),
        }))
    }

    fn existing(&self, path: PathBuf) -> Result<PathBuf, String> {
        if self.disk.exists(&path) {
            Ok(path)
        } else {
            Err(format!("{} does not exist", self.disk.name(&path)))
        }
    }

    fn file_set(&self, folder: &Path, pattern: &str) -> Result<Value, String> {
        let glob = globset::GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .map_err(|error| error.to_string())?
            .compile_matcher();
        let (folder, depth) = (
            self.disk.real(folder),
            if pattern.contains("**") {
                crate::limits::NESTING
            } else {
                pattern.split('/').count()
            },
        );
        let found = walkdir::WalkDir::new(&folder)
            .max_depth(depth)
            .into_iter()
            .flatten()
            .filter(|entry| entry.path().is_file());
        let names: std::collections::BTreeSet<String> = found
            .map(|entry| files::relative(entry.path(), &folder))
            .filter(|name| glob.is_match(name))
            .collect();
        Ok(Value::Set(names.into_iter().map(Value::from).collect()))
    }

    pub(super) fn template_file(&mut self, context: Context, args: Args) -> Result<Value, String> {
        let variables = self.force(args.get(1)?.clone());
        if let Some(cause) = self.doubt(args.get(0)?) {
            return Ok(opaque(cause));
        }
        let beside = self
            .config(context.scope)
            .map_or(self.unit_folder.as_path(), |config| files::parent(&config.file.path));
        let template =
            match self.disk.template(&self.existing(files::resolve(beside, args.text(0)?))?) {
                Ok(template) => template,
                Err(cause) => return Ok(opaque(cause)),
            };
        // With unknown variables the template's own text can still be read.
        let (values, scope) = match &variables {
            Value::Unknown(_) => {
                (&super::Members::new(), self.open_members(context.scope, variables.clone()))
            }
            known => (known.as_object()?, context.scope),
        };
        let bindings = Bindings { values, outer: None };
        let outcome = self
            .evaluate(Context { scope, file: &template.0, bindings: Some(&bindings) }, &template.1);
        outcome.map_err(|cause| format!("{} ({})", cause.reason, cause.place))
    }
}
