//! Each kind of thing in a target, as a CycloneDX component.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::go_build::GoModule;
use super::licence::Licence;
use crate::artifact::ArtifactPin;
use crate::fetch::provider::signature;
use crate::inspect::TargetContents;
use crate::module::{ModuleKind, ModulePin};
use crate::oci::Digest;
use crate::provider::{Pin, Trust};
use crate::support::hash::Sha256;
use crate::support::platform::Platform;
use crate::tool::{Installed, Tool, ToolId, ToolPin};

const PURL_TEXT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'~').remove(b'.').remove(b'-').remove(b'_').remove(b':');

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, PURL_TEXT).to_string()
}

fn escaped_path(path: &str) -> String {
    path.split('/').map(escaped).collect::<Vec<_>>().join("/")
}

pub fn container(id: &str, name: &str, digest: Digest) -> Value {
    let hashes = [json!({ "alg": "SHA-256", "content": digest.0 })];
    json!({ "type": "container", "bom-ref": id, "name": name, "version": digest, "hashes": hashes })
}

pub fn artifact(pin: &ArtifactPin, contents: &TargetContents) -> Value {
    match pin {
        ArtifactPin::Package(pin) => package(pin, contents),
        ArtifactPin::Module(pin) => module(pin),
        ArtifactPin::Tool(pin) => baked_tool(pin),
    }
}

fn baked_tool(pin: &ToolPin) -> Value {
    let ToolId { name, version, platform } = &pin.id;
    let purl = format!(
        "pkg:generic/{}@{}?arch={}&os={}",
        escaped(name.as_str()),
        escaped(version.as_str()),
        platform.arch,
        platform.os
    );
    let program = pin.files.get(&pin.id.file_name()).map(|file| file.sha256);
    let mut properties =
        vec![property("platform", platform), property("original-sha256", &pin.sha256)];
    properties.extend(trust_properties(&pin.trust));
    json!({
        "type": "application",
        "bom-ref": pin.path(),
        "purl": purl,
        "name": name,
        "version": version,
        "hashes": [{ "alg": "SHA-256", "content": program }],
        "properties": properties,
    })
}

fn property(name: &str, value: &dyn ToString) -> Value {
    json!({ "name": format!("tfbake:{name}"), "value": value.to_string() })
}

fn trust_properties(trust: &Trust) -> Vec<Value> {
    match trust {
        Trust::FirstUse => vec![property("trust", &"first-use")],
        Trust::KnownHash => vec![property("trust", &"known-hash")],
        Trust::Signed { key } => vec![property("trust", &"signed"), property("signer", &key.0)],
    }
}

fn module(pin: &ModulePin) -> Value {
    let version = match pin.id.revision.as_str() {
        "" => pin.short_hash(),
        revision => revision.to_owned(),
    };
    let address = pin.id.source.split("://").last().unwrap_or_default();
    let path = escaped_path(address);
    let purl = match path.strip_prefix("github.com/") {
        Some(name) if pin.id.kind == ModuleKind::Git => {
            format!("pkg:github/{}", name.to_lowercase())
        }
        _ => format!("pkg:generic/{path}"),
    };
    let mut properties = vec![json!({ "name": "tfbake:module", "value": pin.id.kind })];
    properties.extend(pin.commit.map(|commit| json!({ "name": "tfbake:commit", "value": commit })));
    properties.extend(pin.digest.map(|digest| json!({ "name": "tfbake:digest", "value": digest })));
    for path in pin.folders.iter().filter(|_| !pin.folders.is_whole()) {
        properties.push(json!({ "name": "tfbake:folder", "value": path }));
    }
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

fn package(pin: &Pin, contents: &TargetContents) -> Value {
    let id = &pin.id;
    let [host, namespace, name] =
        [id.address.host.as_str(), &id.address.namespace, &id.address.name].map(escaped);
    let version = escaped(&id.version.to_string());
    let purl = format!(
        "pkg:generic/{host}/{namespace}/{name}@{version}?arch={}&os={}",
        id.platform.arch, id.platform.os
    );
    let hashes = match pin.hashes.zh.or(pin.hashes.original) {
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
        "properties": package_properties(pin, contents),
    })
}

fn package_properties(pin: &Pin, contents: &TargetContents) -> Vec<Value> {
    let id = &pin.id;
    let record = contents.record(id);
    let h1 = pin.hashes.h1_in(record.and_then(|record| record.layout).unwrap_or_default());
    let mut properties = vec![property("platform", &id.platform), property("h1", &h1)];
    properties.extend(pin.hashes.original.map(|original| property("original-sha256", &original)));
    match record.and_then(|record| record.trust.as_ref()) {
        None => properties.push(property("trust", &"not-recorded")),
        Some(trust) => {
            properties.extend(trust_properties(trust));
            let stored = contents.stored_package(id);
            let name = stored.and_then(|(_, it)| signature::signer_name(&it.package));
            properties.extend(name.map(|name| property("signer-name", &name)));
        }
    }
    properties
}

pub fn go_module(GoModule { path, version }: &GoModule) -> Value {
    let mut purl = format!("pkg:golang/{}", escaped_path(path));
    purl.extend(version.as_ref().map(|version| format!("@{}", escaped(version))));
    let mut component = json!({ "type": "library", "bom-ref": purl, "purl": purl, "name": path });
    if let Some(version) = version {
        component["version"] = json!(version);
    }
    component
}

pub fn licence(licence: &Licence) -> Value {
    match licence {
        Licence::Known(id) => json!({ "license": { "id": id } }),
        Licence::Other { file, text } => {
            json!({ "license": { "name": file, "text": { "content": text } } })
        }
    }
}

/// Returns `None` for one that the base lacks.
pub fn tool(tool: Tool, installed: &Installed, platform: &Platform) -> Option<Value> {
    let mut component = json!({ "type": "application", "name": tool });
    let mut purl = format!("pkg:generic/{tool}");
    match installed {
        Installed::Absent => return None,
        Installed::Unnumbered => {}
        Installed::Version(version) => {
            purl += &format!("@{}", escaped(&version.to_string()));
            component["version"] = json!(version);
        }
    }
    purl += &format!("?arch={}&os={}", platform.arch, platform.os);
    component["bom-ref"] = json!(purl);
    component["purl"] = json!(purl);
    Some(component)
}

pub fn file(path: &Path, hash: Sha256) -> Value {
    let name = path.to_string_lossy();
    let hashes = [json!({ "alg": "SHA-256", "content": hash })];
    let reference = format!("file:{name}@{hash}");
    json!({ "type": "file", "bom-ref": reference, "name": name, "hashes": hashes })
}
