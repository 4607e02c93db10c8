//! Serves git modules. A wrapper gives a baked repository's URL the scheme `tfbake://`, for which
//! git then runs a remote helper of ours. No rule of the job's, such as an `insteadOf`, fits that URL.

mod call;
mod offer;
mod remote;
mod submodules;
mod wrapper;

pub use self::remote::serve_remote;
pub use self::wrapper::wrap;

pub const WRAPPER_NAME: &str = "git";
pub const REMOTE_NAME: &str = "git-remote-tfbake";

/// It is followed by a baked source or, for a submodule, by the commit whose pack has it and its
/// own URL.
const SCHEME: &str = "tfbake://";
/// Terragrunt's store fetches this to find a commit, such as a submodule's.
const ALL_REFS: &str = "+refs/*:refs/*";
/// By this the wrapper tells the remote helper which ref its git has been asked for.
const REVISION_VARIABLE: &str = "TFBAKE_LAUNCHER_REF";
