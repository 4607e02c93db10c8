//! The argument of `--upgrade-module`, and the `source` of a `[[module]]`.

use std::fmt;

use super::request::ModuleRequest;
use super::source::{Dialect, ModuleAddress, ModuleSource, SourceContext};
use crate::module::{DEFAULT_BRANCH, ModuleId, ModuleKind};
use crate::net::WrittenUrl;
use crate::provider::Engine;

/// A selector names modules by their source, as the lock has it or as any unit might spell it.
#[derive(Clone)]
pub struct ModuleSelector {
    written: WrittenUrl,
    /// This is what the text means to each program.
    meanings: Vec<ModuleId>,
}

impl ModuleSelector {
    pub fn new(text: &str, engines: &[Engine]) -> Self {
        let mut meanings = Vec::new();
        for &engine in engines {
            for dialect in [Dialect::Terraform, Dialect::Terragrunt] {
                for start in ["", "git::", "git::https://"] {
                    meanings.extend(meaning(&format!("{start}{text}"), dialect, engine));
                }
            }
        }
        Self { written: WrittenUrl::new(text), meanings }
    }

    /// A git source with a `ref` stands for that ref alone.
    pub fn matches(&self, id: &ModuleId) -> bool {
        let is_meant = |meaning: &ModuleId| {
            let names_ref = meaning.kind == ModuleKind::Git && meaning.revision != DEFAULT_BRANCH;
            if names_ref { meaning == id } else { meaning.has_source_of(id) }
        };
        id.source == self.written.expose() || self.meanings.iter().any(is_meant)
    }
}

fn meaning(text: &str, dialect: Dialect, engine: Engine) -> Option<ModuleId> {
    match ModuleSource::parse(text, &SourceContext::without_unit(dialect, engine)).ok()?.address {
        ModuleAddress::Remote(remote) => Some(ModuleRequest::of(&remote)?.id),
        ModuleAddress::Local(_) => None,
    }
}

impl fmt::Display for ModuleSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}
