//! HCL's syntax, values and functions, with no disk and no network.

mod cause;
pub mod functions;
pub mod syntax;
pub mod values;

pub use self::cause::{Cause, FailedFetch, Fork, Lack, Place};
