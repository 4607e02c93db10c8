//! A CycloneDX bill of materials. It has no date and no serial number, so one target has one bill.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::mirror::contents::FoundPackage;
use crate::oci::Digest;
use crate::provider::Trust;
use crate::transport::{self, View};

const PURL_TEXT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b':');

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, PURL_TEXT).to_string()
}

/// `image` is the target's own digest, if it is an image.
pub fn sbom(views: &[View], image: Option<Digest>) -> Value {
    let base = views.first().and_then(|view| view.base.as_ref());
    let components: Vec<Value> = base
        .map(|base| container("base", &base.reference.to_string(), base.digest))
        .into_iter()
        .chain(transport::packages(views).into_values().map(package_component))
        .collect();
    let references: Vec<&Value> =
        components.iter().map(|component| &component["bom-ref"]).collect();
    let subject = match image {
        Some(digest) => container("subject", "runner", digest),
        None => json!({ "type": "data", "bom-ref": "subject", "name": "provider-mirror" }),
    };
    let tool =
        json!({ "type": "application", "name": "tfbake", "version": env!("CARGO_PKG_VERSION") });
    json!({
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": { "component": subject, "tools": { "components": [tool] } },
        "dependencies": [{ "ref": "subject", "dependsOn": references }],
        "components": components,
    })
}

fn container(id: &str, name: &str, digest: Digest) -> Value {
    let hashes = [json!({ "alg": "SHA-256", "content": digest.0 })];
    json!({ "type": "container", "bom-ref": id, "name": name, "version": digest, "hashes": hashes })
}

fn package_component(held: &FoundPackage) -> Value {
    let (id, hashes, trust) = (held.package.id(), held.package.hashes(), &held.package.pin.trust);
    let [host, namespace, name] =
        [id.address.host.as_str(), &id.address.namespace, &id.address.name].map(escaped);
    let version = escaped(&id.version.to_string());
    let purl = format!(
        "pkg:generic/{host}/{namespace}/{name}@{version}?arch={}&os={}",
        id.platform.arch, id.platform.os
    );
    let trust_level = match trust {
        _ if !held.is_recorded => "not-recorded",
        Trust::FirstUse => "first-use",
        Trust::KnownHash => "known-hash",
        Trust::Signed { .. } => "signed",
    };
    let properties = [
        ("platform", Some(id.platform.to_string())),
        ("h1", Some(hashes.h1_in(held.layout).to_string())),
        ("original-sha256", hashes.original.map(|hash| hash.to_string())),
        ("trust", Some(trust_level.to_owned())),
        ("signer", if let Trust::Signed { key } = trust { Some(key.0.clone()) } else { None }),
    ];
    let property = |(name, value): (&str, Option<String>)| {
        Some(json!({ "name": format!("tfbake:{name}"), "value": value? }))
    };
    json!({
        "type": "application",
        "bom-ref": purl,
        "purl": purl,
        "name": id.address,
        "version": id.version,
        "hashes": hashes.zh.or(hashes.original).iter().map(|hash| json!({ "alg": "SHA-256", "content": hash })).collect::<Vec<_>>(),
        "properties": properties.into_iter().filter_map(property).collect::<Vec<_>>(),
    })
}
