//! One function for each command that reads a project or a target. It takes settings, and returns
//! what `cli` prints. `mirror` and `build` are `build::run`, and `scan` is `project::scan_all`.

mod check;
mod copy;
mod diff;
pub mod init;
mod lock_units;
mod outdated;
mod sbom;
mod verify;

pub use self::check::{CheckOutcome, CheckRequest, check};
pub use self::copy::copy;
pub use self::diff::{Comparison, diff};
pub use self::lock_units::{WrittenLocks, lock_units};
pub use self::outdated::{Blocker, Outdated, OutdatedEntry, OutdatedKind, Users, outdated};
pub use self::sbom::sbom;
pub use self::verify::verify;
