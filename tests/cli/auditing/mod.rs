//! `verify`, `diff` and `sbom`.

mod audits;
mod diff;
mod later_layers;
mod random_layers;
mod sbom;
