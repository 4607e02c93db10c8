//! Whether an image gets a launcher, and which binary that is.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::oci::Reference;
use crate::scan::Unit;
use crate::support::environment::Environment;
use crate::support::error::problem;
use crate::tool::terragrunt;

/// This is `launcher` under `[image]`.
#[derive(Clone, Default)]
pub struct LauncherSetting {
    /// Where it is `None`, the units decide.
    pub is_wanted: Option<bool>,
    /// These have builds of tfbake to use in place of this one.
    pub sources: Vec<LauncherSource>,
}

#[derive(Clone)]
pub enum LauncherSource {
    File(PathBuf),
    Image(Reference),
}

/// This is why an image is to have a launcher.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LauncherNeed {
    Modules,
    CacheServer,
    Login,
    Setting,
}

impl LauncherNeed {
    /// Returns the unit's strongest need. `variables` are those of its job.
    fn of(unit: &Unit, variables: &Environment) -> Option<Self> {
        if unit.modules.iter().any(|module| !module.pins.is_empty()) {
            Some(Self::Modules)
        } else if unit.toolchain.has_terragrunt && terragrunt::has_cache_server(variables) {
            Some(Self::CacheServer)
        } else {
            unit.may_need_login().then_some(Self::Login)
        }
    }
}

impl LauncherSetting {
    /// Returns the images among the sources, which the lock pins.
    pub fn images(&self) -> impl Iterator<Item = &Reference> {
        self.sources.iter().filter_map(|source| match source {
            LauncherSource::File(_) => None,
            LauncherSource::Image(reference) => Some(reference),
        })
    }

    /// Returns `None` for an image that stays free of it, and so needs no Linux tfbake to be built.
    pub fn need(&self, units: &[Unit], variables: &Environment) -> Result<Option<LauncherNeed>> {
        let need = units.iter().filter_map(|unit| LauncherNeed::of(unit, variables)).min();
        match self.is_wanted {
            None => Ok(need),
            Some(true) => Ok(need.or(Some(LauncherNeed::Setting))),
            Some(false) => {
                ensure!(
                    need != Some(LauncherNeed::Modules),
                    problem!(
                        "launcher is false, and `terraform init` gets baked modules only through \
                         the launcher"
                    )
                    .hint("remove that line from tfbake.toml, or set modules = \"skip\"")
                );
                Ok(None)
            }
        }
    }
}

impl fmt::Display for LauncherNeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Modules => "modules are baked",
            Self::CacheServer => "TG_PROVIDER_CACHE is set",
            Self::Login => "a unit may take a login from the job's CLI config",
            Self::Setting => "you have asked for one",
        })
    }
}

impl fmt::Display for LauncherSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Image(reference) => write!(f, "docker://{reference}"),
        }
    }
}
