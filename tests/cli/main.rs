//! Runs the real binary in scratch folders, against loopback servers and the real programs.

#[macro_use]
mod support;
#[path = "../upstream/mod.rs"]
mod upstream;

mod auditing;
mod baked_tools;
mod checking;
mod faults;
mod guides;
mod images;
mod locks;
mod modules;
mod output;
mod providers;
mod scanning;
mod snapshots;
mod transfer;
