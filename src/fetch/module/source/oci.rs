//! The address of a module in an image registry.

use anyhow::{Context, Result, bail, ensure};

use super::go_url::GoUrl;
use crate::oci::Reference;

/// Reads `oci://HOST/REPOSITORY`, with `?tag=`, with `?digest=`, or for the tag `latest`.
pub fn reference_of(mut url: GoUrl) -> Result<Reference> {
    let (tags, digests) = (url.query.take_all("tag"), url.query.take_all("digest"));
    let selector = match (&tags[..], &digests[..]) {
        ([], []) => String::new(),
        ([tag], []) if !tag.contains(['@', '/']) => format!(":{tag}"),
        ([], [digest]) => format!("@{digest}"),
        _ => bail!("give it one ?tag= or one ?digest="),
    };
    ensure!(url.query.is_empty(), "it accepts no parameter except ?tag= or ?digest=");
    let is_whole = url.scheme == "oci" && !url.host().is_empty() && !url.path.is_empty();
    ensure!(is_whole, "write oci://HOST/REPOSITORY");
    let path = String::from_utf8_lossy(&url.decoded_path()).into_owned();
    ensure!(!path.contains([':', '@']), "write its tag as ?tag=, or its digest as ?digest=");
    // An image's name would take a host without a dot for a part of a path on Docker Hub.
    let named: Reference =
        format!("localhost{path}{selector}").parse().context("its name is not valid")?;
    Ok(Reference { host: url.host().trim_end_matches(":443").to_ascii_lowercase(), ..named })
}
