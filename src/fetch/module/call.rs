//! How a unit asks for a baked module, for `--prove` to ask in the same way.

use percent_encoding::percent_decode_str;

use super::remote::Remote;
use super::source::{Dialect, SourceContext};
use crate::module::{ModulePin, is_for_remote_helper, login_parameters};
use crate::net::WrittenUrl;

/// A module call is a source as its unit spells it. It has no login, but may have a URL's unknown
/// parameters, so it is not for printing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleCall {
    pub dialect: Dialect,
    pub source: String,
    /// Only a `module` block has one beside its source.
    pub version: Option<String>,
}

impl ModuleCall {
    /// `source` names `remote`, which `pin` answers. What a variable or an attribute tells
    /// Terragrunt beside the source becomes part of it.
    pub fn new(source: &str, context: &SourceContext, remote: &Remote, pin: &ModulePin) -> Self {
        let mut source = without_login(source);
        let mut version = context.version.map(str::to_owned);
        if context.dialect != Dialect::Terraform {
            if let Some(host) = context.default_host {
                source = source.replacen("tfr:///", &format!("tfr://{host}/"), 1);
            }
            let is_from_registry = matches!(remote, Remote::Registry { .. });
            if version.take().is_some() && is_from_registry && !source.contains('?') {
                source += &format!("?version={}", pin.id.revision);
            }
        }
        Self { dialect: context.dialect, source, version }
    }
}

fn without_login(source: &str) -> String {
    let written = WrittenUrl::new(source);
    let written = written.as_go_reads_it().unwrap_or(written);
    // Over SSH, a user's name is no secret and is part of the spelling.
    let place = source.split('?').next().unwrap_or_default();
    let is_over_ssh = place.split_once("://").is_none_or(|(scheme, _)| scheme.ends_with("ssh"));
    // A remote helper may choose the repository by it.
    let keeps_user = is_over_ssh || is_for_remote_helper(place.trim_start_matches("git::"));
    let text = if keeps_user && !written.has_password() {
        source.to_owned()
    } else {
        written.expose_without_login()
    };
    let Some((place, query)) = text.split_once('?') else { return text };
    let logins = login_parameters(query);
    let mut kept = Vec::new();
    for pair in query.split('&') {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let [name, value] = [name, value].map(|part| percent_decode_str(part).decode_utf8_lossy());
        match (&*name, value.strip_prefix("file:")) {
            ("checksum", Some(list)) if list.starts_with("http") => {
                let list = format!("file:{}", without_login(list));
                let mut pair = url::form_urlencoded::Serializer::new(String::new());
                kept.push(pair.append_pair("checksum", &list).finish());
            }
            // A list on the job's machine is not in the image.
            ("checksum", Some(_)) | ("sshkey", _) => {}
            _ if logins.contains(&name) => {}
            _ => kept.push(pair.to_owned()),
        }
    }
    if kept.is_empty() { place.to_owned() } else { format!("{place}?{}", kept.join("&")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_keeps_its_spelling_and_loses_its_login() {
        for source in [
            "acme/net/any//vpc",
            "github.com/org/net//vpc?ref=v1&depth=1",
            "git@git.example:org/net.git?ref=a%2Fb",
            "deploy@git.example:org/net.git",
            "git::ssh://deploy@git.example:2222/org/net.git//vpc",
            "https://files.example/a.zip?id=7&archive=zip&checksum=sha1:00",
        ] {
            assert_eq!(without_login(source), source);
        }
        for (source, expected) in [
            ("git::https://ci:t0k@n@git.example/net?ref=v1", "git::https://git.example/net?ref=v1"),
            ("git::https://t0ken@git.example/net", "git::https://git.example/net"),
            ("git@git.example:net?sshkey=t0ken&ref=v1", "git@git.example:net?ref=v1"),
            ("https://a.example/a.zip//x?Private_Token=t0ken", "https://a.example/a.zip//x"),
            ("https://a.example/a.zip?se=1&sig=t0ken&id=7", "https://a.example/a.zip?id=7"),
            ("https://a.example/a.zip?checksum=file:/srv/SUMS", "https://a.example/a.zip"),
            (
                "https://a.example/a.zip?checksum=file:https://ci:t0ken@a.example/SUMS",
                "https://a.example/a.zip?checksum=file%3Ahttps%3A%2F%2Fa.example%2FSUMS",
            ),
        ] {
            assert_eq!(without_login(source), expected);
        }
    }
}
