//! Writes a runner image: which files go into which layer, and what its config says.

mod additions;
mod base;
mod base_files;
mod commands;
mod config;
mod customisation;
mod elf;
mod launcher_binary;
mod launcher_image;
mod launcher_layer;
mod launcher_setting;
mod launcher_supply;
mod layer_options;
mod placement;
mod plugin_link;
mod remembering;
mod reused_layer;
mod runner;
mod settings;
mod site;
mod timestamp;
mod variables;

pub use self::additions::Addition;
pub use self::base::Base;
pub use self::customisation::Customisation;
pub use self::launcher_setting::{LauncherNeed, LauncherSetting, LauncherSource};
pub use self::launcher_supply::{LauncherSupply, ReleasedLaunchers, hash_own_launcher};
pub use self::layer_options::{LayerOptions, MOST_MODULE_LAYERS, Zips};
pub use self::remembering::Remembering;
pub use self::reused_layer::reused_layer;
pub use self::runner::{ArtifactLayer, Runner, combine};
pub use self::settings::{ImageInputs, ImageSettings};
pub use self::site::Site;
pub use self::timestamp::Timestamp;
