//! The clients and the cache that all stages of a run share.

use std::sync::Arc;

use crate::cache::Cache;
use crate::fetch::hosts::Hosts;
use crate::oci::registry::Registries;
use crate::support::environment::Environment;
use crate::support::progress::Progress;

#[derive(Clone)]
pub struct Services {
    pub environment: Environment,
    pub progress: Progress,
    pub cache: Cache,
    pub hosts: Arc<Hosts>,
    pub registries: Arc<Registries>,
}
