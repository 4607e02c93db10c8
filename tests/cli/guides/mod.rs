//! `tfbake init`, the help, and the recipes and guides of the manual.

mod air_gap_guide;
mod init;
mod layout;
mod platforms;
pub mod recipes;
