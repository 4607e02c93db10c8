//! `tfbake init`, the help, and the recipes and guides of the manual.

mod actions_recipes;
mod air_gap_guide;
mod init;
mod layout;
mod manual;
mod migration;
mod platforms;
mod pre_commit;
mod recipes;
mod tutorial;
