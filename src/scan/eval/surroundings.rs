//! Functions that look at files, folders and the environment: Terragrunt's own, and `file` and its kin.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Context, Evaluation, Evaluator, opaque};
use crate::hcl::functions::{Args, to_json};
use crate::hcl::syntax::Expr;
use crate::hcl::values::{Answer, Failure, Section, Text, Type, Value};
use crate::hcl::{Cause, Lack, Place};
use crate::scan::file::TERRAGRUNT_FILES;
use crate::support::{files, limits};

/// This is one call of such a function, whose first argument is known.
#[derive(Clone, Copy)]
struct FunctionCall<'c> {
    context: Context<'c>,
    expr: &'c Expr,
    name: &'c str,
    args: Args<'c>,
    place: &'c Place,
}

impl FunctionCall<'_> {
    fn unknown(&self, reason: String) -> Value {
        opaque(Cause::new(self.place.clone(), reason))
    }

    fn unsupported(&self) -> Answer<Value> {
        Ok(self.unknown(format!("{}() is not evaluated by a scan", self.name)))
    }
}

fn path_value(path: &Path) -> Value {
    path.to_string_lossy().into_owned().into()
}

/// A relative path starts where the job runs the engine, which is not known.
fn absolute_path(call: FunctionCall) -> Answer<Value> {
    call.args.require(1..=1)?;
    let path = PathBuf::from(call.args.text(0)?);
    if path.is_absolute() { Ok(path_value(&files::resolve(&path, ""))) } else { call.unsupported() }
}

impl Evaluator<'_> {
    pub(super) fn surroundings(
        &mut self,
        context: Context,
        expr: &Expr,
        name: &str,
        args: &[Value],
    ) -> Evaluation {
        // A default, or a template's variables, need not be known.
        let may_be_unknown = |index| index == 1 && name != "fileset";
        let mut needed = args.iter().enumerate().filter(|(index, _)| !may_be_unknown(*index));
        if let Some(cause) = needed.find_map(|(_, arg)| self.why_unknown(arg)) {
            return Ok(opaque(cause));
        }
        let place = context.file.place(expr.line);
        let call = FunctionCall { context, expr, name, args: Args(args), place: &place };
        let answer = match name {
            "file" | "fileexists" | "fileset" | "templatefile" => self.file_function(call),
            _ if self.is_terragrunt(context.scope) => self.terragrunt_function(call),
            "abspath" => absolute_path(call),
            _ => call.unsupported(),
        };
        match answer {
            Err(Failure::Refused(reason)) => {
                let cause = Cause::new(place, format!("{name}(): {reason}"));
                match name {
                    "find_in_parent_folders" => Err(cause.for_lack_of(Lack::ParentFile)),
                    "get_env" => {
                        Err(cause
                            .hint("set the variable as the job does, or give get_env a default"))
                    }
                    _ => Err(cause),
                }
            }
            other => context.conclude(expr.line, other),
        }
    }

    fn terragrunt_function(&mut self, call: FunctionCall) -> Answer<Value> {
        let Some(config) = self.config(call.context.scope) else { return call.unsupported() };
        let folder = config.folder.clone();
        let args = call.args;
        match call.name {
            "get_env" => self.get_env(call),
            "get_terragrunt_dir" => args.require(0..=0).map(|()| path_value(&folder)),
            "get_original_terragrunt_dir" => {
                args.require(0..=0).map(|()| path_value(&self.unit_folder))
            }
            "get_parent_terragrunt_dir"
            | "path_relative_to_include"
            | "path_relative_from_include" => {
                let label = args.0.first().map(Value::to_str).transpose()?;
                Ok(match (call.name, self.parent_folder(call.context.scope, label.as_deref())) {
                    (_, Err(cause)) => opaque(cause),
                    ("get_parent_terragrunt_dir", Ok(parent)) => path_value(&parent),
                    ("path_relative_to_include", Ok(parent)) => {
                        files::relative(&folder, &parent).into()
                    }
                    (_, Ok(parent)) => files::relative(&parent, &folder).into(),
                })
            }
            "get_repo_root" | "get_path_to_repo_root" | "get_path_from_repo_root" => {
                args.require(0..=0)?;
                Ok(match (call.name, files::repository_root(&folder)) {
                    // A checkout without .git, as in some CI jobs, says nothing about the real run.
                    (_, None) => call
                        .unknown(format!("{} is not in a git repository", self.disk.name(&folder))),
                    ("get_repo_root", Some(root)) => path_value(root),
                    ("get_path_to_repo_root", Some(root)) => files::relative(root, &folder).into(),
                    (_, Some(root)) => files::relative(&folder, root).into(),
                })
            }
            "find_in_parent_folders" => self.find_in_parent_folders(call, &folder),
            "read_terragrunt_config" => self.read_terragrunt_config(call, &folder),
            "read_tfvars_file" => {
                args.require(1..=1)?;
                let path = self.file_to_read(&folder, &args.text(0)?)?;
                self.read_tfvars_file(call, &path)
            }
            "mark_as_read" => {
                args.require(1..=1)?;
                self.files_read.push(files::resolve(&folder, args.text(0)?));
                Ok(args.text(0)?.into())
            }
            "abspath" => {
                args.require(1..=1)?;
                Ok(path_value(&files::resolve(&self.unit_folder, args.text(0)?)))
            }
            _ => call.unsupported(),
        }
    }

    fn get_env(&mut self, call: FunctionCall) -> Answer<Value> {
        call.args.require(1..=2)?;
        let name = call.args.text(0)?;
        let default = call.args.0.get(1).map(|default| self.text_argument(default)).transpose()?;
        match self.variable(&name, call.place).or(default) {
            Some(value) if !name.is_empty() => Ok(value),
            _ => Err(format!("the variable {name} is not set, and has no default").into()),
        }
    }

    /// As a string, unless it is unknown.
    fn text_argument(&self, value: &Value) -> Answer<Value> {
        match value {
            Value::Unknown(_) => Ok(value.clone()),
            other => Ok(Value::Text(other.to_text()?)),
        }
    }

    fn find_in_parent_folders(&mut self, call: FunctionCall, folder: &Path) -> Answer<Value> {
        call.args.require(0..=2)?;
        let sought = call.args.0.first().map(Value::to_str).transpose()?.unwrap_or_default();
        let default = call.args.0.get(1).map(|default| self.text_argument(default)).transpose()?;
        let names =
            if sought.is_empty() { TERRAGRUNT_FILES.to_vec() } else { vec![sought.as_str()] };
        for above in folder.ancestors().skip(1) {
            let mut candidates =
                names.iter().map(|name| files::resolve(above, name.trim_start_matches('/')));
            if let Some(found) = candidates.find(|path| self.disk.exists(path)) {
                return Ok(path_value(&found));
            }
        }
        let name = if sought.is_empty() { "terragrunt.hcl" } else { &sought };
        default
            .ok_or_else(|| format!("no folder above {} has {name}", self.disk.name(folder)).into())
    }

    fn read_terragrunt_config(&mut self, call: FunctionCall, folder: &Path) -> Answer<Value> {
        call.args.require(1..=2)?;
        let path = files::resolve(folder, call.args.text(0)?);
        let path = self.disk.terragrunt_file(&path).unwrap_or(path);
        if !self.disk.exists(&path) {
            let default = call.args.0.get(1).cloned();
            return default
                .ok_or_else(|| format!("{} does not exist", self.disk.name(&path)).into());
        }
        self.files_read.push(path.clone());
        let scope = match self.read_config(&path, call.place) {
            Ok(scope) => scope,
            Err(cause) => return Ok(opaque(cause)),
        };
        // Terragrunt evaluates the whole file, so a `try` sees an error in any part of it.
        if self.catches_errors() {
            self.force(Value::Lazy(scope, Section::Locals));
            self.force(Value::Lazy(scope, Section::Config));
            if let Some(error) = &self.scopes[scope.0].error {
                return Err(format!("{} ({})", error.reason, error.place).into());
            }
        }
        Ok(Value::Lazy(scope, Section::Config))
    }

    fn read_tfvars_file(&mut self, call: FunctionCall, path: &Path) -> Answer<Value> {
        if path.to_string_lossy().ends_with("json") {
            return self.file_text(path);
        }
        let variables = self.attributes_of(path).map_or_else(opaque, Value::from);
        match self.settle(&variables, call.place) {
            (_, Some(cause)) => Ok(opaque(cause)),
            (variables, None) => Ok(to_json(&variables)?.into()),
        }
    }

    fn file_function(&mut self, call: FunctionCall) -> Answer<Value> {
        let Some(base) = self.base_folder(call.context.scope) else { return call.unsupported() };
        call.args.require(if matches!(call.name, "file" | "fileexists") {
            1..=1
        } else {
            2..=2
        })?;
        let written = call.args.text(0)?;
        if written.starts_with('~') {
            return Err(Failure::unsure("a path in the home folder of the job"));
        }
        match call.name {
            "file" => {
                let path = self.file_to_read(&base, &written)?;
                self.file_text(&path)
            }
            "fileexists" if !self.disk.exists(&files::resolve(&base, &written)) => Ok(false.into()),
            "fileexists" => self.existing_file(&base, &written).map(|_| true.into()),
            "fileset" => self.file_set(&files::resolve(&base, written), &call.args.text(1)?),
            _ => {
                let path = self.file_to_read(&base, &written)?;
                self.template_file(call, &path)
            }
        }
    }

    fn file_to_read(&mut self, base: &Path, written: &str) -> Answer<PathBuf> {
        let path = self.existing_file(base, written)?;
        self.files_read.push(path.clone());
        Ok(path)
    }

    fn existing_file(&self, base: &Path, written: &str) -> Answer<PathBuf> {
        let path = files::resolve(base, written);
        if !self.disk.exists(&path) {
            return Err(format!("{} does not exist", self.disk.name(&path)).into());
        }
        if self.disk.list(&path).is_ok() {
            return Err(format!("{} is a folder", self.disk.name(&path)).into());
        }
        Ok(path)
    }

    fn file_text(&mut self, path: &Path) -> Answer<Value> {
        let start = self.disk.start(path);
        Ok(self
            .disk
            .text(path)
            .map_or_else(opaque, |text| Text::written_at(&text, start, true).into()))
    }

    fn file_set(&self, folder: &Path, pattern: &str) -> Answer<Value> {
        let pattern = pattern.trim_start_matches("./");
        if pattern.contains(['\\', '!'])
            || pattern.split('/').any(|part| matches!(part, "" | "." | ".."))
        {
            return Err(Failure::unsure("this pattern"));
        }
        let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build();
        let glob = glob.map_err(|_| Failure::unsure("this pattern"))?.compile_matcher();
        let folder = self.disk.real(folder);
        let depth =
            if pattern.contains("**") { limits::NESTING } else { pattern.split('/').count() };
        let mut names = BTreeSet::new();
        for entry in walkdir::WalkDir::new(&folder).min_depth(1).max_depth(depth).follow_links(true)
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    names.insert(files::relative(entry.path(), &folder));
                }
                Err(error) if error.loop_ancestor().is_some() => {
                    return Err(Failure::unsure("a cycle of links"));
                }
                _ => {}
            }
        }
        names.retain(|name| glob.is_match(name));
        Ok(Value::Set(Type::String, names.into_iter().map(Value::from).collect()))
    }

    fn template_file(&mut self, call: FunctionCall, path: &Path) -> Answer<Value> {
        let variables = self.force(call.args.0[1].clone());
        let template = match self.disk.template(path) {
            Ok(template) => template,
            Err(cause) => return Ok(opaque(cause)),
        };
        let (file, expr) = &*template;
        // With unknown variables the template's own text can still be read.
        if !matches!(variables, Value::Unknown(_)) {
            let given = variables.as_members()?;
            if self.catches_errors()
                && let Some(missing) =
                    expr.free_names().into_iter().find(|name| !given.contains_key(*name))
            {
                return Err(format!("the template uses {missing}, which it is not given").into());
            }
        }
        let scope = self.open_template(
            call.context.scope,
            variables,
            self.fork_at(call.context, call.expr),
        );
        let outcome = self.evaluate(Context::new(scope, file), expr);
        if let Some(error) = self.scopes[scope.0].error.take() {
            self.scopes[call.context.scope.0].error.get_or_insert(error);
        }
        outcome.map_err(|cause| format!("{} ({})", cause.reason, cause.place).into())
    }
}
