//! Gives a program a CLI config that adds the mirror to the job's own settings, and hides none.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::notes;
use super::session::Session;
use super::variables::Variables;
use crate::fetch::hosts::{CONFIG_VARIABLE, ConfigFiles, JoinedConfig};
use crate::mirror::cli_config;
use crate::support::files;

/// A copy with this ending shows whether the job has written to the config since.
const AS_WRITTEN: &str = "as-written";

/// Gives the variable the job's own value again. A config that the job has written to stays in force.
pub fn leave(variables: &mut Variables) {
    let path = Path::new(variables.get(CONFIG_VARIABLE).unwrap_or_default());
    let copy = std::fs::read(path.with_extension(AS_WRITTEN));
    if !copy.is_ok_and(|copy| !files::holds(path, &copy)) {
        variables.restore(CONFIG_VARIABLE);
    }
}

pub fn join_config(config_files: &ConfigFiles, mirror: &Path) -> Result<JoinedConfig> {
    let mut config = JoinedConfig::read(config_files);
    let installation =
        cli_config::render(mirror.to_str().context("the mirror's path is not UTF-8")?);
    config.install_by(&installation, mirror)?;
    Ok(config)
}

impl Session {
    /// Has the program read this config. Its file holds tokens, and goes with the session.
    pub fn use_config(&mut self, config: &JoinedConfig) -> Result<()> {
        config.skipped.iter().for_each(|note| notes::print(note));
        if config.is_as_named() {
            return Ok(());
        }
        let path = self.folder()?.join("terraformrc");
        let text = config.render();
        for path in [&path, &path.with_extension(AS_WRITTEN)] {
            let mut options = std::fs::File::options();
            let file = options.write(true).create_new(true).mode(0o600).open(path);
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if config.is_from_pipe {
            // A launcher further down must read this file, and not the empty pipe.
            self.variables.set(CONFIG_VARIABLE, path);
        } else {
            self.variables.change(CONFIG_VARIABLE, path);
        }
        Ok(())
    }
}
