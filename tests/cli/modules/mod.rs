//! Reading, baking and serving remote modules.

mod baked_git;
mod baked_hosts;
mod baked_http;
mod baked_images;
mod branches;
mod cache_server;
mod carried_folders;
mod carried_paths;
mod further_calls;
mod git_habits;
mod git_processes;
mod git_sources;
mod http_sources;
mod job_settings;
mod launcher;
mod launcher_layer;
mod launcher_processes;
mod module_audits;
mod module_diffs;
mod module_limits;
mod module_pins;
mod module_registries;
mod older_terragrunts;
mod remote_modules;
mod spellings;
