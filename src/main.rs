//! tfbake: from a Terraform, OpenTofu or Terragrunt repository to a runner image that initialises
//! with no network. `docs/architecture.md` is the map; each module imports only those below it here.

mod build;
mod check;
mod cli;
mod copy;
mod fetch;
mod hcl;
mod inspect;
mod module;
mod ops;
mod project;
mod support;
mod tool;

mod audit;

mod image;

mod launcher;

mod mirror;

mod resolve;

mod scan;

mod lock;

mod cache;
mod oci;

mod net;

mod provider;

mod artifact;

use std::process::ExitCode;

use crate::support::parallel;

fn main() -> ExitCode {
    if let Some(status) = launcher::run_if_linked() {
        return status;
    }
    let run = std::thread::Builder::new().stack_size(parallel::DEEP_STACK_BYTES).spawn(cli::main);
    run.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::from(cli::COULD_NOT))
}
