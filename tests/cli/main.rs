//! Runs the real binary in scratch folders, against loopback servers and the real programs.

#[macro_use]
mod support;
#[path = "../upstream/mod.rs"]
mod upstream;

mod air_gap;
mod audits;
mod bad_machine;
mod bad_network;
mod bad_packages;
mod baked_git;
mod baked_http;
mod baked_images;
mod base_files;
mod base_tools;
mod check;
mod conformance;
mod docker;
mod formats;
mod gate;
mod git_sources;
mod gitea;
mod http_sources;
mod image;
mod implied_folders;
mod init;
mod inside;
mod launcher;
mod mirror;
mod module_audits;
mod module_pins;
mod module_registries;
mod novelties;
mod partial_index;
mod proofs;
mod provider_sets;
mod proxies;
mod recipes;
mod redirects;
mod registries;
mod remote_modules;
mod runner_settings;
mod scan;
mod secrets;
mod signatures;
mod snapshots;
mod sources;
mod stacks;
mod steering;
mod team;
mod terragrunt_engine;
mod tool_versions;
mod unit_locks;
mod units;
mod unknowns;
mod versions;
