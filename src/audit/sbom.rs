//! A CycloneDX bill of materials. It has no date and no serial number, so one target has one bill.
//!
//! <https://cyclonedx.org/docs/1.6/json/>

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::baked::{ModuleKind, ModulePin};
use crate::oci::Digest;
use crate::provider::{PackageId, Trust};
use crate::transport::{Holdings, Record};

const PURL_TEXT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b':');

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, PURL_TEXT).to_string()
}

/// `image` is the target's own digest, if it is an image.
pub fn sbom(holdings: &Holdings, image: Option<Digest>) -> Value {
    let mut components = Vec::new();
    if let Some(base) = holdings.base.pin() {
        components.push(container("base", &base.reference.to_string(), base.digest));
    }
    for (id, record) in holdings.records() {
        components.push(package_component(id, record));
    }
    components.extend(holdings.modules.iter().map(module_component));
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

fn module_component(pin: &ModulePin) -> Value {
    let version = match pin.id.revision.as_str() {
        "" => pin.short_hash(),
        revision => revision.to_owned(),
    };
    let address = pin.id.source.split("://").last().unwrap_or_default();
    let path = address.split('/').map(escaped).collect::<Vec<_>>().join("/");
    let purl = match path.strip_prefix("github.com/") {
        Some(name) if pin.id.kind == ModuleKind::Git => {
            format!("pkg:github/{}", name.to_lowercase())
        }
        _ => format!("pkg:generic/{path}"),
    };
    let mut properties = vec![json!({ "name": "tfbake:module", "value": pin.id.kind })];
    properties.extend(pin.commit.map(|commit| json!({ "name": "tfbake:commit", "value": commit })));
    json!({
        "type": "library",
        "bom-ref": pin.path(),
        "purl": format!("{purl}@{}", escaped(&version)),
        "name": pin.id.source,
        "version": version,
        "hashes": [{ "alg": "SHA-256", "content": pin.sha256 }],
        "properties": properties,
    })
}

fn package_component(id: &PackageId, record: &Record) -> Value {
    let [host, namespace, name] =
        [id.address.host.as_str(), &id.address.namespace, &id.address.name].map(escaped);
    let version = escaped(&id.version.to_string());
    let purl = format!(
        "pkg:generic/{host}/{namespace}/{name}@{version}?arch={}&os={}",
        id.platform.arch, id.platform.os
    );
    let hashes = match record.hashes.zh.or(record.hashes.original) {
        Some(hash) => json!([{ "alg": "SHA-256", "content": hash }]),
        None => json!([]),
    };
    json!({
        "type": "application",
        "bom-ref": purl,
        "purl": purl,
        "name": id.address,
        "version": id.version,
        "hashes": hashes,
        "properties": package_properties(id, record),
    })
}

fn package_properties(id: &PackageId, record: &Record) -> Vec<Value> {
    let mut properties = Vec::new();
    let mut add = |name: &str, value: &dyn ToString| {
        properties.push(json!({ "name": format!("tfbake:{name}"), "value": value.to_string() }));
    };
    add("platform", &id.platform);
    add("h1", &record.hashes.h1_in(record.layout.unwrap_or_default()));
    if let Some(original) = record.hashes.original {
        add("original-sha256", &original);
    }
    match &record.trust {
        None => add("trust", &"not-recorded"),
        Some(Trust::FirstUse) => add("trust", &"first-use"),
        Some(Trust::KnownHash) => add("trust", &"known-hash"),
        Some(Trust::Signed { key }) => {
            add("trust", &"signed");
            add("signer", &key.0);
        }
    }
    properties
}
