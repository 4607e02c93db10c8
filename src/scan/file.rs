//! One parsed file of the repository, and the names that Terragrunt gives its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::hcl::syntax::{Block, Body};
use crate::hcl::values::Text;
use crate::hcl::{Cause, Place};

pub const UNIT_FILE: &str = "terragrunt.hcl";
/// Where a folder has both, Terragrunt takes the first.
pub const TERRAGRUNT_FILES: [&str; 2] = ["terragrunt.hcl.json", UNIT_FILE];
pub const STACK_FILE: &str = "terragrunt.stack.hcl";

/// A file is its statements, with what is needed to say where each one stands.
pub struct File {
    pub path: PathBuf,
    name: Arc<str>,
    body: Arc<Body>,
    /// It is set for a generated file, whose lines stand for those that they came from.
    generated: Option<Arc<Text>>,
}

impl File {
    /// `name` is what messages call it.
    pub fn new(path: &Path, name: Arc<str>, body: Arc<Body>) -> Self {
        Self { path: path.to_owned(), name, body, generated: None }
    }

    pub fn generated(path: &Path, text: Arc<Text>, body: Arc<Body>) -> Self {
        Self { path: path.to_owned(), name: Arc::default(), body, generated: Some(text) }
    }

    pub fn without_statements(path: &Path, name: Arc<str>) -> Self {
        Self::new(path, name, Arc::default())
    }

    pub fn body(&self) -> &Arc<Body> {
        &self.body
    }

    pub fn place(&self, line: u32) -> Place {
        let origin = self.generated.as_ref().and_then(|text| text.place_of_line(line));
        origin.unwrap_or_else(|| Place { file: self.name.clone(), line })
    }

    pub fn blocks(&self, kind: &str, labels: usize) -> Result<Vec<Block<'_>>, Cause> {
        self.body
            .blocks(kind, labels)
            .map_err(|flaw| Cause::new(self.place(flaw.line), flaw.reason))
    }
}
