//! A unit's `terraform.source`, and the variables that replace it.

use std::path::Path;

use anyhow::Result;

use super::copy::{self, CopyFilter};
use super::{CONFIGURATION, Located};
use crate::fetch::module::{Dialect, split_subfolder};
use crate::hcl::values::ScopeId;
use crate::hcl::{Cause, Fork, Place};
use crate::scan::eval::{Decision, Merge};
use crate::scan::reading::Reading;
use crate::scan::terraform::WrittenSource;
use crate::support::files;

const SOURCE_VARIABLES: [&str; 2] = ["TG_SOURCE", "TERRAGRUNT_SOURCE"];
const MAP_VARIABLES: [&str; 2] = ["TG_SOURCE_MAP", "TERRAGRUNT_SOURCE_MAP"];

impl Reading<'_> {
    /// Returns the module that is copied, and where it is named. Returns `None` where the unit is
    /// its own source.
    pub fn unit_source(
        &mut self,
        scope: ScopeId,
        folder: &Path,
        start: &Place,
    ) -> Result<Option<(Located, Place)>, Cause> {
        let setting = self.evaluator.terraform_setting(scope, "source")?;
        let place = setting.as_ref().map_or(start, |(place, _)| place).clone();
        let own = setting
            .map(|(_, source)| self.evaluator.known_text(&source, "terraform.source", &place))
            .transpose()?;
        let own = own.filter(|source| !source.is_empty());
        if let Some(replacement) = self.evaluator.steering(&SOURCE_VARIABLES, &place) {
            let replacement = self.evaluator.known_text(&replacement, "the source", &place)?;
            return Ok(Some((
                self.replaced_source(&replacement, own.as_deref(), folder, &place)?,
                place,
            )));
        }
        let Some(own) = own else { return Ok(None) };
        let source = self.mapped(&own, &place)?;
        let version = self.evaluator.terraform_setting(scope, "version")?;
        let version = version
            .map(|(at, version)| self.evaluator.known_text(&version, "terraform.version", &at))
            .transpose()?;
        let written = WrittenSource {
            source: &source,
            // A version is for the registry, and says nothing of what replaces that.
            version: version.as_deref().filter(|_| source == own || source.starts_with("tfr:")),
            dialect: Dialect::Terragrunt,
            place: &place,
        };
        // Such a source is rewritten as the stack copies the unit, and so starts at the template.
        let rewritten = self.evaluator.terraform_setting(scope, "update_source_with_cas")?;
        let from = match rewritten {
            Some((_, value)) if matches!(value.to_bool(), Ok(true)) => {
                self.evaluator.disk.real(folder)
            }
            _ => folder.to_owned(),
        };
        let excerpt = self.evaluator.disk.excerpt_behind(folder).filter(|_| from != folder);
        Ok(Some((self.locate(written, &from, excerpt.as_ref())?, place)))
    }

    /// For one unit, `TG_SOURCE` is its module. Under `run --all` it is the folder that has the
    /// module. Whichever of the two holds configuration is what the job can mean.
    fn replaced_source(
        &mut self,
        replacement: &str,
        own: Option<&str>,
        folder: &Path,
        place: &Place,
    ) -> Result<Located, Cause> {
        let written = WrittenSource {
            source: replacement,
            version: None,
            dialect: Dialect::Terragrunt,
            place,
        };
        let alone = self.locate(written, folder, None)?;
        let Some(module) = own.and_then(module_path) else { return Ok(alone) };
        let among_all = Located { folder: files::resolve(&alone.folder, module), ..alone.clone() };
        let has_configuration = |located: &Located| {
            let listing = self.evaluator.disk.list(&located.folder).unwrap_or_default();
            listing.keys().any(|name| CONFIGURATION.stem(name, self.engine).is_some())
        };
        let is_run_alone = match (has_configuration(&alone), has_configuration(&among_all)) {
            (_, false) => true,
            (false, true) => false,
            (true, true) => {
                let cause = Cause::new(
                    place.clone(),
                    "TG_SOURCE names another module under run --all than for one unit",
                );
                match self.evaluator.decide(Fork::default().then("run --all"), cause) {
                    Decision::Made(way) => way,
                    Decision::Open(cause) => return Err(cause),
                }
            }
        };
        Ok(if is_run_alone { alone } else { among_all })
    }

    /// Returns the source under `TG_SOURCE_MAP`, whose keys are sources without their folder and
    /// query.
    pub fn mapped(&mut self, source: &str, place: &Place) -> Result<String, Cause> {
        let Some(map) = self.evaluator.steering(&MAP_VARIABLES, place) else {
            return Ok(source.to_owned());
        };
        let map = self.evaluator.known_text(&map, "the source", place)?;
        let (package, _) = split(source);
        let mut pairs = map.split(',').filter_map(|pair| pair.split_once('='));
        let Some((_, replacement)) = pairs.rfind(|(key, _)| key.trim() == package) else {
            return Ok(source.to_owned());
        };
        let module = module_path(source)
            .ok_or_else(|| Cause::new(place.clone(), "TG_SOURCE_MAP needs a source with a path"))?;
        let replacement = replacement.trim();
        let (path, query) =
            replacement.split_at(replacement.find('?').unwrap_or(replacement.len()));
        Ok(format!("{}//{module}{query}", path.trim_end_matches('/')))
    }

    pub fn copy_filter(&mut self, scope: ScopeId) -> Result<CopyFilter, Cause> {
        Ok(CopyFilter {
            included: self.copy_patterns(scope, "include_in_copy")?,
            excluded: self.copy_patterns(scope, "exclude_from_copy")?,
        })
    }

    /// A deep merge joins these lists. A shallow one keeps only those of the included file, if that
    /// has a `terraform` block at all.
    fn copy_patterns(&mut self, scope: ScopeId, name: &str) -> Result<globset::GlobSet, Cause> {
        let mut lists = Vec::new();
        for layer in self.evaluator.layers(scope)? {
            if layer.merge == Merge::Shallow && !layer.blocks("terraform", 0)?.is_empty() {
                lists.clear();
            }
            lists.extend(self.evaluator.own_terraform_setting(&layer, name)?);
        }
        let mut patterns = Vec::new();
        for (place, list) in &lists {
            patterns.extend(self.evaluator.known_texts(list, name, place)?);
        }
        match (copy::globs(&patterns), lists.first()) {
            (None, Some((place, _))) => Err(Cause::new(
                place.clone(),
                format!("{name} has a pattern that a scan cannot read"),
            )),
            (globs, _) => Ok(globs.unwrap_or_default()),
        }
    }
}

/// Returns the parts before and after `//`, without the query.
fn split(source: &str) -> (&str, &str) {
    split_subfolder(source.split('?').next().unwrap_or_default())
}

/// Returns what Terragrunt looks for in a replacement: the part after `//`, or else the last name
/// of the source up to its first dot.
fn module_path(source: &str) -> Option<&str> {
    match split(source) {
        (package, "") => package.trim_end_matches('/').rsplit_once('/')?.1.split('.').next(),
        (_, folder) => Some(folder),
    }
}
