//! The variables that steer Terragrunt's `init`. Each list has the older spelling last.
//!
//! <https://docs.terragrunt.com/reference/cli/commands/run/>

/// These beat a unit's `terraform_binary`.
pub const ENGINE_VARIABLES: [&str; 2] = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"];
