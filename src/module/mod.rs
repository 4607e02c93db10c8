//! Baked modules: how one is named and pinned, and the form in which it is stored. Those who fetch
//! modules and the launcher that serves them share this, and nothing else.

mod discovery;
mod folder_writer;
mod gitmodules;
mod id;
pub mod links;
mod object_id;
mod oci_package;
pub mod pack;
mod paths;
mod pins;
#[cfg(test)]
pub mod samples;
mod tally;

pub use self::discovery::{DISCOVERY_PATH, Discovery, MODULES_SERVICE, PROVIDERS_SERVICE};
pub use self::folder_writer::FolderWriter;
pub use self::gitmodules::{Gitmodules, submodule_url};
pub use self::id::{
    DEFAULT_BRANCH, ModuleId, ModuleKind, escaped_alike, git_source, is_for_remote_helper,
    is_ref_name, login_parameters,
};
pub use self::object_id::{ObjectFormat, ObjectId};
pub use self::oci_package::zip_layer;
pub use self::paths::{Position, RepositoryPaths};
pub use self::pins::{ModulePin, ModulePins};
pub use self::tally::Tally;

/// This is where a mirror keeps its modules.
pub const FOLDER: &str = ".tfbake/modules";
