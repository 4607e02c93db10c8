//! Building, proving and pushing a runner image.

mod all_platforms;
mod base_files;
mod base_record;
mod base_tools;
mod docker;
mod gitea;
mod image;
mod launcher_image;
mod no_mirror;
mod plugin_link;
mod proofs;
mod registries;
