//! Whether the CLI config in force leads `init` to the mirror, and to nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};

use super::Runtime;
use super::findings::{Finding, GapKind};
use crate::fetch::hosts::{CliConfig, Installation, InstallationMethod, PLUGIN_CACHE_VARIABLE};
use crate::fetch::module::ReachableHosts;
use crate::provider::{Engine, PackageId};
use crate::support::files;

/// A CLI setup is the CLI config that a job's engine reads, with the folders that it names.
#[derive(Clone, Default)]
pub struct CliSetup {
    /// Messages call it by this name.
    pub name: String,
    /// It is `None` where there is no `provider_installation` block.
    pub installation: Option<Vec<Installation>>,
    pub plugin_cache_dir: Option<String>,
    pub is_for_tofu_alone: bool,
    /// These are the packages of each `filesystem_mirror` that exists, by its path as it is
    /// written.
    pub mirrors: BTreeMap<PathBuf, BTreeSet<PackageId>>,
    /// This is why no provider at all is taken from the mirror, with the fix.
    pub fault: Option<(String, String)>,
}

impl CliSetup {
    pub fn of(name: String, config: &CliConfig) -> Self {
        let CliConfig { installation, plugin_cache_dir, .. } = config;
        Self {
            name,
            installation: installation.clone(),
            plugin_cache_dir: plugin_cache_dir.clone(),
            ..Self::default()
        }
    }

    /// Returns the path of each `filesystem_mirror`, in order.
    pub fn mirror_paths(&self) -> Vec<PathBuf> {
        let path = |entry: &Installation| match &entry.method {
            InstallationMethod::FilesystemMirror(path) => Some(path.clone()),
            _ => None,
        };
        self.installation.iter().flatten().filter_map(path).collect()
    }

    /// `init` asks every method that admits the provider, and fails if one of them does.
    pub(super) fn obstacle(
        &self,
        id: &PackageId,
        engine: Engine,
        reachable: &ReachableHosts,
    ) -> Option<String> {
        if self.is_for_tofu_alone && engine == Engine::Terraform {
            return Some(format!("{} is a .tofurc, which terraform does not read", self.name));
        }
        let mut is_served = false;
        for Installation { method, filter } in self.installation.as_ref()? {
            if !filter.admits(&id.address, &[engine]) {
                continue;
            }
            let fault = match method {
                InstallationMethod::FilesystemMirror(path) => match self.mirrors.get(path) {
                    Some(packages) => {
                        is_served |= packages.contains(id);
                        continue;
                    }
                    None => format!(
                        "a filesystem_mirror for it at {}, which does not exist",
                        path.display()
                    ),
                },
                InstallationMethod::Direct => {
                    "a direct method for it, so `terraform init` asks the registry as well, and \
                     fails"
                        .to_owned()
                }
                InstallationMethod::NetworkMirror(url) if !reachable.contains(&url.authority()) => {
                    format!(
                        "a network_mirror for it, so `terraform init` asks {} as well, which is \
                         not under reachable_hosts",
                        url.authority()
                    )
                }
                // Terraform skips a method that it does not know.
                InstallationMethod::Unsupported(kind)
                    if kind == "oci_mirror" && engine == Engine::OpenTofu =>
                {
                    "an oci_mirror for it, so `terraform init` asks that registry as well"
                        .to_owned()
                }
                InstallationMethod::NetworkMirror(_) | InstallationMethod::Unsupported(_) => {
                    continue;
                }
            };
            return Some(format!("{} has {fault}", self.name));
        }
        (!is_served).then(|| format!("{} excludes it from its filesystem_mirror", self.name))
    }
}

/// Returns what stops every unit that has a provider.
pub fn judge(runtime: &Runtime) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some((detail, fix)) = runtime.cli_setup.as_ref().and_then(|setup| setup.fault.clone()) {
        findings.push(Finding::new(GapKind::CliConfig, "any provider", detail, fix));
    }
    if let Some((setting, folder)) = plugin_cache(runtime)
        && runtime.mirror_paths.contains(&folder)
    {
        findings.push(Finding::new(
            GapKind::PluginCache,
            &folder.display().to_string(),
            format!(
                "{setting} names it, and `terraform init` cannot install a provider from the \
                 mirror to itself"
            ),
            format!("give {setting} another folder, or unset it"),
        ));
    }
    findings
}

/// Returns the plugin cache, with the setting that gives it.
fn plugin_cache(runtime: &Runtime) -> Option<(&'static str, PathBuf)> {
    let variables = &runtime.variables;
    let absolute = |folder: &str| files::resolve(Path::new("/"), folder);
    if let Some(folder) = variables.get(PLUGIN_CACHE_VARIABLE) {
        return Some((PLUGIN_CACHE_VARIABLE, absolute(folder)));
    }
    let written = runtime.cli_setup.as_ref()?.plugin_cache_dir.as_ref()?;
    let variable = Regex::new(r"\$\{?(\w+)\}?").expect("it is valid");
    let expanded = variable.replace_all(written, |found: &Captures| match &found[1] {
        // A container engine sets it where the image does not.
        "HOME" => variables.get("HOME").unwrap_or("/root"),
        name => variables.get(name).unwrap_or_default(),
    });
    Some(("plugin_cache_dir", absolute(&expanded)))
}
