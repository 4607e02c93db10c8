//! Whether `init` will start.

mod annotations;
mod check;
mod gate;
mod inside;
mod pulled_state;
mod runner_settings;
mod terragrunt_engine;
mod tool_versions;
mod verdict;
