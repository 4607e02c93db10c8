//! Puts the baked tools on an image's PATH.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::Base;
use super::base_files::BaseFiles;
use crate::artifact::Artifacts;
use crate::image::ImagePath;
use crate::image::layer::{Files, LayerContent};
use crate::lock::Search;
use crate::support::error::problem;
use crate::support::files;
use crate::support::phrase::listing;
use crate::support::platform::Platform;
use crate::tool::{COMMAND_FOLDER, ToolId};

/// A login shell sets PATH anew, and then reads this. In any locale it comes before the launcher's.
const PROFILE: &str = "/etc/profile.d/tfbake-bin.sh";

/// The commands are the names under which one platform's image has its baked tools.
pub struct Commands {
    /// It is in the mirror, so that no file of the base is in the way and none of an earlier runner stays.
    pub folder: String,
    pub names: BTreeSet<String>,
    /// Each of the tools has one.
    pub layers: usize,
}

impl Commands {
    /// Each of the `tools` comes with whether it has the plain name.
    pub fn new(
        tools: &[(ToolId, bool)],
        platform: &Platform,
        mirror_path: &ImagePath,
    ) -> Result<Self> {
        let own = Vec::from_iter(tools.iter().filter(|(id, _)| id.platform == *platform));
        ensure!(
            own.is_empty() || !mirror_path.as_str().contains(':'),
            problem!("the tools are in the mirror, and PATH cannot name a folder that has a colon")
                .hint("choose another --mirror-path")
        );
        Ok(Self {
            folder: format!("{mirror_path}/{COMMAND_FOLDER}"),
            names: own.iter().flat_map(|(id, is_default)| id.commands(*is_default)).collect(),
            layers: own.len(),
        })
    }

    /// Returns the folders of `path`, with the commands' own first if there are any.
    pub fn before<'a>(&'a self, path: &'a str) -> Vec<&'a str> {
        let own = (!self.names.is_empty()).then_some(self.folder.as_str());
        own.into_iter().chain(path.split(':').filter(|folder| *folder != self.folder)).collect()
    }

    /// A base may be a runner, whose tools go with its mirror.
    pub fn require_none_lost(&self, base: &Base, base_files: &BaseFiles) -> Result<()> {
        if !base.search_path().any(|folder| folder == self.folder) {
            return Ok(());
        }
        let mut lost = BTreeSet::new();
        for link in base_files.search(Search::Links, self.folder.as_ref())? {
            let real = base_files.real_path(&link)?;
            lost.extend(real.file_name().map(|it| it.to_string_lossy().into_owned()));
        }
        lost.retain(|name| !self.names.contains(name));
        ensure!(
            lost.is_empty(),
            problem!(
                "the base has {} baked into its mirror, which this build replaces",
                listing(lost)
            )
            .hint("add a [[tool]] for each to tfbake.toml, or build on that runner's own base")
        );
        Ok(())
    }

    pub fn add_links(&self, layer: &mut Files, artifacts: &Artifacts) -> Result<()> {
        let top = Path::new("/");
        for pin in artifacts.tools() {
            let target = files::relative(&top.join(pin.program_path()), &top.join(COMMAND_FOLDER));
            for name in pin.commands() {
                layer
                    .add(&format!("{}/{name}", self.folder), LayerContent::Link(target.clone()))?;
            }
        }
        Ok(())
    }

    pub fn add_profile(&self, layer: &mut Files) -> Result<()> {
        let script = format!("export PATH={}:\"$PATH\"\n", shlex::try_quote(&self.folder)?);
        layer.add(PROFILE, LayerContent::Bytes(script.into()))
    }
}
