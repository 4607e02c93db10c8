//! The blocks and attributes that a scan knows. Any other could bring in providers, as `autoinclude`
//! did when it was new, and so leaves its unit unresolved.
//!
//! `docs/reference/scanning.md` lists the harmless ones for users; change both together.

use super::file::File;
use crate::hcl::syntax::Body;
use crate::hcl::values::text::has_hole;
use crate::hcl::{Cause, Place};

/// A schema lists the names that a scan knows in one kind of body.
pub struct Schema {
    /// This says in messages where these names stand.
    holder: &'static str,
    /// A scan follows these.
    read: &'static [&'static str],
    /// These are known to bear on no provider.
    harmless: &'static [&'static str],
}

/// <https://docs.terragrunt.com/reference/hcl/blocks/>
pub const UNIT: Schema = Schema {
    holder: "a Terragrunt configuration",
    read: &[
        "feature",
        "generate",
        "include",
        "inputs",
        "locals",
        "remote_state",
        "terraform",
        "terraform_binary",
        "terraform_version_constraint",
        "terragrunt_version_constraint",
    ],
    harmless: &[
        "catalog",
        "dependencies",
        "dependency",
        "download_dir",
        "engine",
        "errors",
        "exclude",
        "iam_assume_role_duration",
        "iam_assume_role_session_name",
        "iam_role",
        "iam_web_identity_token",
        "prevent_destroy",
        "retry_max_attempts",
        "retry_sleep_interval_sec",
        "retryable_errors",
        "skip",
    ],
};

pub const TERRAFORM_BLOCK: Schema = Schema {
    holder: "the terraform block",
    read: &[
        "exclude_from_copy",
        "extra_arguments",
        "include_in_copy",
        "source",
        "update_source_with_cas",
        "version",
    ],
    harmless: &["after_hook", "before_hook", "copy_terraform_lock_file", "error_hook", "mutable"],
};

pub const GENERATE: Schema = Schema {
    holder: "a generate block",
    read: &["contents", "disable", "disable_signature", "if_disabled", "if_exists", "path"],
    harmless: &["comment_prefix", "hcl_fmt", "mutable"],
};

pub const INCLUDE: Schema = Schema {
    holder: "an include block",
    read: &["expose", "merge_strategy", "path"],
    harmless: &[],
};

pub const STACK: Schema =
    Schema { holder: "a stack file", read: &["include", "locals", "stack", "unit"], harmless: &[] };

pub const STACK_INCLUDE: Schema =
    Schema { holder: "a stack's include block", read: &["path"], harmless: &[] };

/// These are the names of a stack's include or autoinclude.
pub const PART_OF_STACK: Schema =
    Schema { holder: "what a stack includes", read: &["stack", "unit"], harmless: &[] };

pub const COMPONENT: Schema = Schema {
    holder: "a unit or stack block",
    read: &[
        "autoinclude",
        "enabled",
        "expansion",
        "no_dot_terragrunt_stack",
        "no_validation",
        "path",
        "source",
        "update_source_with_cas",
        "values",
    ],
    harmless: &["mutable"],
};

pub const EXPANSION: Schema =
    Schema { holder: "an expansion block", read: &["count", "for_each"], harmless: &[] };

/// These are the names of Terraform and OpenTofu together.
pub const MODULE: Schema = Schema {
    holder: "a module",
    read: &[
        "action",
        "check",
        "data",
        "ephemeral",
        "import",
        "language",
        "locals",
        "module",
        "provider",
        "resource",
        "terraform",
        "variable",
    ],
    harmless: &["moved", "output", "removed"],
};

/// These are the names of the form `terragrunt.*.hcl`.
pub const FILE_NAMES: Schema = Schema {
    holder: "a unit's folder",
    read: &[
        "terragrunt.autoinclude.hcl",
        "terragrunt.autoinclude.stack.hcl",
        "terragrunt.stack.hcl",
        "terragrunt.values.hcl",
    ],
    harmless: &["terragrunt.rendered.hcl"],
};

impl Schema {
    pub fn knows(&self, name: &str) -> bool {
        self.read.contains(&name) || self.harmless.contains(&name)
    }

    pub fn refusal(&self, name: &str, place: Place) -> Cause {
        let holder = self.holder;
        let reason = format!(
            "tfbake does not know {name} in {holder}, and so cannot tell whether it adds \
             providers"
        );
        Cause::new(place, reason).hint("check the spelling; if this syntax is new, upgrade tfbake")
    }

    /// A hole in generated text is no name, and is judged elsewhere.
    pub fn check(&self, file: &File, body: &Body) -> Result<(), Cause> {
        match body.items.iter().find(|item| !self.knows(&item.name) && !has_hole(&item.name)) {
            Some(item) => Err(self.refusal(&item.name, file.place(item.line))),
            None => Ok(()),
        }
    }
}
