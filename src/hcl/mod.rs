//! HCL's syntax, values and functions, with no disk and no network.

mod cause;
pub mod functions;
mod place;
pub mod syntax;
pub mod values;

pub use self::cause::{Cause, Fork, Lack};
pub use self::place::{Place, Places};
