//! What `plan` and `apply` download, and no mirror holds: Helm charts, files and the like. They are
//! named, so that a site can get them in another way.

mod address;
mod blocks;
mod manifests;
mod terragrunt;
mod walk;

use serde::Serialize;

pub(super) use self::blocks::BlockKind;
pub(super) use self::walk::{Bodies, DownloadingModule};
use crate::hcl::Place;
use crate::support::phrase::on_one_line;

/// A download is one thing that a job gets from a host after `init`. What a scan cannot know is `None`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Download {
    pub host: Option<String>,
    pub kind: DownloadKind,
    /// This is a chart's repository, an image or a URL. It has no login and no query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DownloadKind {
    Chart,
    File,
    Image,
    Kustomization,
    TflintPlugin,
    TerragruntEngine,
    /// A unit's modules are called more often than a scan follows.
    Unread,
}

impl Download {
    fn unknown(kind: DownloadKind, place: Place) -> Self {
        Self { host: None, kind, address: None, chart: None, version: None, place }
    }

    /// Says what it is, without its host.
    pub fn subject(&self) -> String {
        let noun = match self.kind {
            DownloadKind::Chart => "chart",
            DownloadKind::File => "file",
            DownloadKind::Image => "container image",
            DownloadKind::Kustomization => "kustomization",
            DownloadKind::TflintPlugin => "tflint plugin",
            DownloadKind::TerragruntEngine => "Terragrunt engine",
            DownloadKind::Unread => "whatever is past the limit of a scan",
        };
        let name = if self.kind == DownloadKind::Chart { &self.chart } else { &self.address };
        let words = name.iter().chain(&self.version).map(|word| format!(" {word}"));
        on_one_line(&format!("{noun}{}", String::from_iter(words)))
    }

    /// Names its host after the word "from".
    pub fn origin(&self) -> String {
        self.host.as_deref().map_or("an address that cannot be known".to_owned(), on_one_line)
    }

    /// Returns each text that may have come from a variable.
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.address, &mut self.chart, &mut self.version].into_iter().flatten()
    }
}
