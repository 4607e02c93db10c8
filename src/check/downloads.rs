//! What the units' jobs download after `init`, by host.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::scan::{Download, Unit};

/// A shared download is one with all the units that make it.
#[derive(Serialize)]
pub struct SharedDownload {
    #[serde(flatten)]
    pub download: Download,
    units: BTreeSet<String>,
}

/// Returns them in the order of their hosts.
pub fn of_units(units: &[Unit]) -> Vec<SharedDownload> {
    let mut shared = BTreeMap::<&Download, BTreeSet<String>>::new();
    for unit in units {
        for download in &unit.downloads {
            shared.entry(download).or_default().insert(unit.path.clone());
        }
    }
    shared
        .into_iter()
        .map(|(download, units)| SharedDownload { download: download.clone(), units })
        .collect()
}

/// Returns one for each host.
pub fn warnings(downloads: &[SharedDownload]) -> Vec<String> {
    let warning = |of_host: &[SharedDownload]| {
        let first = &of_host[0].download;
        let mut text = format!("after `terraform init`, a job downloads from {}:", first.origin());
        for SharedDownload { download, .. } in of_host {
            text += &format!("\n{} at {}", download.subject(), download.place);
        }
        text + match first.host {
            Some(_) => {
                "\n\
                 tfbake does not bake this; put it on a host that jobs can reach, and add that \
                 host to reachable_hosts"
            }
            None => {
                "\n\
                 write the host's name in the file; if jobs can reach it, add the unit to \
                 allow_unknown_downloads instead"
            }
        }
    };
    downloads.chunk_by(|a, b| a.download.host == b.download.host).map(warning).collect()
}
