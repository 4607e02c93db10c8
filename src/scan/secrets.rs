//! Keeps the values of variables out of messages, and tokens out of the lock.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

use super::Download;
use super::reading::UnitFindings;
use crate::hcl::Cause;
use crate::module::ModulePin;
use crate::support::secrecy::Secrecy;

/// A shorter value is no secret, and hiding it would garble messages.
const SHORTEST_SECRET: usize = 6;
/// These are the variables that a reading has met: each value, with its name.
pub type VariableValues = BTreeSet<(String, String)>;

pub fn guard(findings: &mut UnitFindings, variables: &VariableValues) {
    for (value, name) in variables.iter().filter(|(value, _)| value.len() >= SHORTEST_SECRET) {
        if Secrecy::of(name, value) == Secrecy::ByName {
            refuse_in_pins(findings, value, name);
        }
        hide(findings, value, name);
    }
}

/// Drops each part of a download that would show one of these values of the modules' variables.
pub fn withhold(download: &mut Download, sensitive: &BTreeSet<String>) {
    let values = sensitive.iter().filter(|value| value.len() >= SHORTEST_SECRET);
    for value in values.map(|value| value.to_lowercase()) {
        let Download { host, address, chart, version, .. } = download;
        for part in [host, address, chart, version] {
            part.take_if(|text| text.to_lowercase().contains(&value));
        }
    }
}

/// A pin leaves out a login, but would keep a token that is part of a path.
fn refuse_in_pins(findings: &mut UnitFindings, value: &str, name: &str) {
    let shows_it = |pin: &ModulePin| {
        let id = format!("{} {}", pin.id, Vec::from_iter(pin.paths().iter()).join(" "));
        id.contains(value) || percent_decode_str(&id).decode_utf8_lossy().contains(value)
    };
    for module in findings.modules.iter().filter(|module| module.pins.iter().any(shows_it)) {
        let reason = format!(
            "cannot bake this module: the lock would show ${name}, which is part of its \
             address"
        );
        let hint = "pass it as the URL's login; if it is not a secret, rename the variable instead";
        findings.unresolved.push(Cause::refusal_to_bake(module.place.clone(), reason, hint));
    }
}

/// Puts `${NAME}` wherever a message would show the value.
fn hide(findings: &mut UnitFindings, value: &str, name: &str) {
    let in_query: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let spellings = [value.to_owned(), value.escape_debug().to_string(), in_query];
    let hide = |text: &str| {
        let mut text = text.to_owned();
        for spelling in &spellings {
            text = text.replace(spelling, &format!("${{{name}}}"));
        }
        text
    };
    for cause in &mut findings.unresolved {
        cause.reason = hide(&cause.reason);
        cause.hint = cause.hint.as_deref().map(hide);
    }
    for module in &mut findings.modules {
        module.source = hide(&module.source);
        module.name = hide(&module.name);
        module.lack = module.lack.as_deref().map(hide);
    }
    for mut download in std::mem::take(&mut findings.downloads) {
        download.texts().for_each(|text| *text = hide(text));
        if Secrecy::of(name, value) == Secrecy::ByName {
            download.host =
                download.host.map(|host| hide(&host.replace(&value.to_lowercase(), value)));
        }
        if download.place.module().is_some() {
            download.place.file = hide(&download.place.file).into();
        }
        findings.downloads.insert(download);
    }
    let origins = findings
        .providers
        .values_mut()
        .flat_map(|requirement| &mut requirement.origins)
        .map(|origin| &mut origin.place);
    let causes = findings.unresolved.iter_mut().map(|cause| &mut cause.place);
    // A local file's name is the repository's own, and must stay one that can be opened.
    for place in origins
        .chain(causes)
        .chain(findings.modules.iter_mut().map(|module| &mut module.place))
        .chain(findings.toolchain.constraints.iter_mut().map(|found| &mut found.setting.place))
        .chain(findings.toolchain.features.iter_mut().map(|(_, place)| place))
        .filter(|place| place.module().is_some())
    {
        place.file = hide(&place.file).into();
    }
}
