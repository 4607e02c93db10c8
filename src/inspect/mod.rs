//! A directory, an archive, a registry image or a lock, each opened and read as a `Target`.

mod contents;
mod earlier;
mod extract;
mod location;
mod source;
mod target;
mod view;

pub use self::contents::{BaseRecord, Catalog, TargetContents};
pub use self::earlier::EarlierImages;
pub use self::location::{Location, PathKind, has_compressed_name, require_no_transport};
pub use self::source::TargetSource;
pub use self::target::{ReadLevel, Target, TargetKind};
pub use self::view::View;
