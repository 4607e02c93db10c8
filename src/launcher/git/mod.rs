//! Serves git modules. A wrapper gives a baked repository's URL the scheme `tfbake://`, for which
//! git then runs a remote helper of ours. No rule of the job's, such as an `insteadOf`, fits that URL.

mod call;
mod offer;
mod remote;
mod submodules;
mod wrapper;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

pub use self::remote::serve_remote;
pub use self::wrapper::wrap;
use crate::module::escaped_alike;

pub const WRAPPER_NAME: &str = "git";
pub const REMOTE_NAME: &str = "git-remote-tfbake";

/// It is followed by a baked source or, for a submodule, by the commit whose pack has it and its
/// own URL.
const SCHEME: &str = "tfbake://";
/// Terragrunt's store fetches this to find a commit, such as a submodule's.
const ALL_REFS: &str = "+refs/*:refs/*";
/// By this the wrapper tells the remote helper which ref its git has been asked for.
const REVISION_VARIABLE: &str = "TFBAKE_LAUNCHER_REF";

/// Git would quote a URL with these in a clone's config, from which it is read back.
const QUOTED_IN_CONFIG: &AsciiSet = &CONTROLS.add(b';').add(b'"').add(b'\\');

fn served_url(source: &str) -> String {
    format!("{SCHEME}{}", utf8_percent_encode(source, QUOTED_IN_CONFIG))
}

/// Returns what follows the scheme, with a source as it is pinned.
fn served_address(url: &str) -> Option<String> {
    url.strip_prefix(SCHEME).map(escaped_alike)
}
