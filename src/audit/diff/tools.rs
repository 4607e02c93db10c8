//! How the tools of two bases differ.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::tool::{Installed, PlatformTools, Tool};

/// A tool change is one tool as each side has it, with `None` for a side that does not know.
#[derive(Serialize)]
pub struct ToolChange {
    tool: Tool,
    before: Option<Installed>,
    after: Option<Installed>,
    platforms: Vec<Platform>,
    #[serde(skip)]
    is_on_every_platform: bool,
}

impl ToolChange {
    /// On one and the same base, to know more is no change.
    pub fn between(old: &PlatformTools, new: &PlatformTools, is_other_base: bool) -> Vec<Self> {
        let all: BTreeSet<&Platform> = old.keys().chain(new.keys()).collect();
        let mut changes = BTreeMap::<_, Vec<Platform>>::new();
        for &platform in &all {
            for tool in Tool::ALL {
                let before = old.get(platform).and_then(|tools| tools.get(tool));
                let after = new.get(platform).and_then(|tools| tools.get(tool));
                let is_news = match (before, after) {
                    (Some(before), Some(after)) => before != after,
                    (Some(known), None) | (None, Some(known)) => {
                        is_other_base && *known != Installed::Absent
                    }
                    (None, None) => false,
                };
                if is_news {
                    changes.entry((tool, before, after)).or_default().push(platform.clone());
                }
            }
        }
        let mut found = Vec::new();
        for ((tool, before, after), platforms) in changes {
            found.push(Self {
                tool,
                before: before.cloned(),
                after: after.cloned(),
                is_on_every_platform: platforms.len() == all.len(),
                platforms,
            });
        }
        found
    }
}

impl fmt::Display for ToolChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |side: &Option<Installed>| match side {
            Some(installed) => installed.to_string(),
            None => "(not recorded)".to_owned(),
        };
        write!(f, "{} {} → {}", self.tool, shown(&self.before), shown(&self.after))?;
        if !self.is_on_every_platform {
            write!(f, " on {}", listing(&self.platforms))?;
        }
        Ok(())
    }
}
