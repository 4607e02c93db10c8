//! The system's folders for a program's data, in which the engines look for providers where no
//! CLI config has a `provider_installation`.
//!
//! <https://developer.hashicorp.com/terraform/cli/config/config-file#implied-local-mirror-directories>

use std::path::{Path, PathBuf};

use crate::support::environment::Environment;

pub const VARIABLE: &str = "XDG_DATA_DIRS";
/// This is what counts where the variable is not set.
pub const DEFAULT: &str = "/usr/local/share:/usr/share";
/// This is the providers' folder below each of them.
pub const PLUGINS: &str = "terraform/plugins";

/// Returns the providers' folders for a job that runs on this machine.
pub fn on_this_system(environment: &Environment) -> Vec<PathBuf> {
    if cfg!(target_os = "macos") {
        let support = "Library/Application Support/io.terraform/plugins";
        let of_user = environment.path("HOME").map(|home| home.join(support));
        return of_user.into_iter().chain([Path::new("/").join(support)]).collect();
    }
    on_linux(environment)
}

pub fn on_linux(environment: &Environment) -> Vec<PathBuf> {
    let in_home = environment.path("HOME").map(|home| home.join(".local/share"));
    let mut folders = Vec::from_iter(environment.path("XDG_DATA_HOME").or(in_home));
    folders.extend(std::env::split_paths(environment.get(VARIABLE).unwrap_or(DEFAULT)));
    folders.retain(|folder| folder.is_absolute());
    folders.iter().map(|folder| folder.join(PLUGINS)).collect()
}
