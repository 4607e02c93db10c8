//! The host in an address, which may have holes for what a scan cannot know.

use super::{Download, DownloadKind};
use crate::hcl::Place;
use crate::hcl::values::text::has_hole;
use crate::net::WrittenUrl;

const DOCKER_HUB: &str = "docker.io";
/// The job reaches these wherever it runs.
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Returns `None` for an address on the job's own machine.
pub fn download_from(kind: DownloadKind, address: &str, place: &Place) -> Option<Download> {
    let host = match kind {
        DownloadKind::Image => registry_of(address),
        _ if is_path(address) => return None,
        _ => host_of(address),
    };
    let is_own = |host: &String| {
        LOOPBACK.iter().any(|own| host == own || host.starts_with(&format!("{own}:")))
    };
    if host.as_ref().is_some_and(is_own) {
        return None;
    }
    let shown = match kind {
        DownloadKind::Image => address.to_owned(),
        _ => WrittenUrl::new(address).to_string(),
    };
    let address = (host.is_some() && !has_hole(address)).then_some(shown);
    Some(Download { host, address, ..Download::unknown(kind, place.clone()) })
}

pub fn is_path(address: &str) -> bool {
    address.starts_with(['/', '.']) || address.starts_with("file://")
}

/// Tells whether it starts as a URL does, or as `github.com/…`.
pub fn names_a_host(address: &str) -> bool {
    host_of(address).is_some() && !is_path(address)
}

fn host_of(address: &str) -> Option<String> {
    let host = if address.contains("://") || address.starts_with("git@") {
        WrittenUrl::new(address).host()?
    } else {
        let (first, _) = address.split_once('/')?;
        first.contains('.').then(|| first.to_lowercase())?
    };
    (!has_hole(&host)).then_some(host)
}

fn registry_of(image: &str) -> Option<String> {
    let (first, is_host) = match image.split_once('/') {
        Some((first, _)) => (first, first.contains(['.', ':']) || first == LOOPBACK[0]),
        None => (image.split([':', '@']).next()?, false),
    };
    (!has_hole(first)).then(|| if is_host { first.to_lowercase() } else { DOCKER_HUB.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::DownloadKind::{File, Image};
    use super::*;
    use crate::hcl::values::Text;

    #[test]
    fn a_host_is_known_unless_a_hole_may_be_part_of_it() {
        let place = Place { file: "main.tf".into(), line: 1 };
        // A question mark stands for a hole, and a dash for no download at all.
        for (kind, address, expected) in [
            (File, "https://Raw.example/?/crds.yaml", "raw.example"),
            (File, "oci://?:?@ghcr.example:8443/charts", "ghcr.example:8443"),
            (File, "github.com/org/base//x", "github.com"),
            (File, "git@git.example:org/base", "git.example"),
            (File, "https://raw.?/x", "?"),
            (File, "?/x", "?"),
            (File, "stable", "?"),
            (File, "../charts", "-"),
            (File, "http://localhost:8200/v1", "-"),
            (Image, "nginx:?", "docker.io"),
            (Image, "bitnami/redis", "docker.io"),
            (Image, "quay.example:443/?", "quay.example:443"),
            (Image, "?/redis", "?"),
            (Image, "?", "?"),
        ] {
            let found = download_from(kind, &address.replace('?', &Text::hole(0).string), &place);
            let host = found.map_or("-".to_owned(), |it| it.host.unwrap_or("?".to_owned()));
            assert_eq!(host, expected, "{address}");
        }
    }
}
