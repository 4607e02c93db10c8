//! `tfbake.lock`, the units' own lock files, and the stored formats.

mod forged_pins;
mod formats;
mod frozen_locks;
pub mod layer_pins;
mod lock_alone;
mod shared_locks;
mod team;
mod unit_locks;
mod unreadable;
