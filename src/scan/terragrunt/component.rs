//! A stack's `unit` and `stack` blocks, which Terragrunt calls its components.

use std::path::PathBuf;
use std::sync::Arc;

use crate::hcl::Place;
use crate::hcl::syntax::Body;
use crate::scan::carried::Excerpt;
use crate::scan::eval::Instance;
use crate::scan::file::{File, STACK_FILE, UNIT_FILE};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ComponentKind {
    Unit,
    Stack,
}

/// A component is one `unit` or `stack` block of a stack file.
///
/// <https://terragrunt.gruntwork.io/docs/features/stacks/>
#[derive(Clone)]
pub struct Component {
    pub kind: ComponentKind,
    pub label: String,
    pub place: Place,
    /// This is the stack whose locals and values the block sees.
    pub stack_file: PathBuf,
    /// This is the file that the block is written in, which may be one that the stack includes.
    pub file: Arc<File>,
    pub body: Arc<Body>,
    pub instance: Instance,
}

/// A generator is a component, with the folder that it copies.
pub struct Generator {
    pub source: PathBuf,
    pub excerpt: Option<Arc<Excerpt>>,
    pub component: Component,
}

impl ComponentKind {
    pub const ALL: [Self; 2] = [Self::Unit, Self::Stack];

    pub fn block(self) -> &'static str {
        match self {
            Self::Unit => "unit",
            Self::Stack => "stack",
        }
    }

    /// Returns what Terragrunt expects to find in the copy.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Unit => UNIT_FILE,
            Self::Stack => STACK_FILE,
        }
    }

    /// Returns the file that the component's `autoinclude` block is written to.
    pub fn autoinclude_name(self) -> &'static str {
        match self {
            Self::Unit => "terragrunt.autoinclude.hcl",
            Self::Stack => "terragrunt.autoinclude.stack.hcl",
        }
    }
}
