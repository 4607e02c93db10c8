//! tfbake: from a Terraform, OpenTofu or Terragrunt repository to a runner image that initialises
//! with no network. `docs/contributing/architecture.md` is the map; each module imports only those
//! below it here.

mod cli;

mod ops;

mod build;

mod project;

mod check;

mod audit;

mod copy;

mod inspect;

mod image;

mod launcher;

mod mirror;

mod resolve;

mod scan;

mod hcl;

mod fetch;

mod cache;

mod lock;

mod artifact;

mod module;

mod tool;

mod provider;

mod oci;

mod net;

mod support;

use std::process::ExitCode;

use crate::support::parallel;

fn main() -> ExitCode {
    if let Some(status) = launcher::run_if_linked() {
        return status;
    }
    let run = std::thread::Builder::new().stack_size(parallel::DEEP_STACK_BYTES).spawn(cli::main);
    run.ok().and_then(|thread| thread.join().ok()).unwrap_or(ExitCode::from(cli::COULD_NOT))
}
