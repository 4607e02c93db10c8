//! What a scan finds in a repository.

mod conflicts;
mod conformance;
mod downloads;
mod newer_languages;
mod novelties;
mod provider_sets;
mod scan;
mod stacks;
mod steering;
mod units;
mod unknowns;
