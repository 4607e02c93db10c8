//! Reads what the engine itself reads: a unit's module tree, its lock file and its state.

mod backend;
mod baked_backend;
mod declarations;
mod invocation;
mod locate;
mod module;
mod root;
mod state;
mod state_file;
mod tree;

pub use self::declarations::{DeclarationCache, HoleSite, RequiredVersion};
pub use self::invocation::ARGUMENT_VARIABLES;
pub use self::locate::WrittenSource;
pub use self::module::ModuleFile;
pub use self::state_file::{PulledState, installed_for_state};
