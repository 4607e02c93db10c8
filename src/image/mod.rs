//! The runner image. `write` makes one and `read` finds the mirror in one; the files here are what
//! the two share.

mod base_name;
mod claim;
mod container;
mod delta;
pub mod labels;
mod layer;
mod listing;
mod patched;
mod path;
pub mod prove;
pub mod read;
mod roles;
pub mod write;

pub use self::base_name::BaseName;
pub use self::claim::LayerClaim;
pub use self::container::ContainerEngine;
pub use self::delta::Delta;
pub use self::listing::{files_of, files_on_base, hashed_files_of};
pub use self::path::{DEFAULT_MIRROR_PATH, DEFAULT_PLUGIN_LINK, ImagePath, SHARED_CLI_CONFIG};
pub use self::roles::LayerRole;
