//! A directory, an archive, a registry image or a lock, each opened and read as a `Target`.

mod earlier;
mod extract;
mod holdings;
mod location;
mod snapshot;
mod target;
mod vetting;
mod view;

pub use self::earlier::EarlierImages;
pub use self::holdings::{BaseRecord, Catalog, Holdings, Record};
pub use self::location::{Location, PathKind, has_compressed_name, require_no_transport};
pub use self::snapshot::Snapshot;
pub use self::target::{Target, TargetKind};
pub use self::view::View;
