//! Policies and histories for the tables of the tests.

use super::{History, Policy};
use crate::provider::Package;

pub const PLAIN: Policy = Policy { offline: false, require_signature: false, is_upgrade: false };
pub const OFFLINE: Policy = Policy { offline: true, ..PLAIN };
pub const STRICT: Policy = Policy { require_signature: true, ..PLAIN };
pub const UPGRADE: Policy = Policy { is_upgrade: true, ..PLAIN };

pub fn history<'a>(locked: Option<&'a Package>, mirrored: Option<&'a Package>) -> History<'a> {
    History { is_edited: false, locked: locked.map(|package| &package.pin), mirrored }
}
