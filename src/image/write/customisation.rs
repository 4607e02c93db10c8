//! What the user adds to the base, and what that makes of its tools.

use std::collections::BTreeMap;

use super::{Addition, LauncherSetting};
use crate::launcher::DEFAULT_PATH;
use crate::oci::PlatformImage;
use crate::tool::Tools;

/// A customisation is the files and variables that the user adds, and the tools that they declare.
#[derive(Clone, Default)]
pub struct Customisation {
    pub additions: Vec<Addition>,
    pub variables: BTreeMap<String, String>,
    /// This is `[image.tools]`, which is believed until `--prove` tries it.
    pub tools: Tools,
    pub launcher: LauncherSetting,
}

impl Customisation {
    /// Returns PATH as it would be without tfbake's own folders.
    pub(super) fn search_path<'a>(&'a self, base: Option<&'a PlatformImage>) -> &'a str {
        let chosen = self.variables.get("PATH").map(String::as_str);
        chosen.or_else(|| base?.variable("PATH")).unwrap_or(DEFAULT_PATH)
    }

    /// Returns what is known of the image's tools, given those of its base.
    pub fn tools_on(&self, base: &Tools) -> Tools {
        let mut tools = base.clone();
        tools.0.retain(|tool, _| {
            let is_added = self.additions.iter().any(|addition| addition.has_file(tool.program()));
            !is_added && !self.variables.contains_key("PATH")
        });
        tools.overlaid_with(&self.tools)
    }
}
