//! The module registry protocol, and pages that point to a module.
//!
//! <https://developer.hashicorp.com/terraform/internals/module-registry-protocol>

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use html5gum::{Token, Tokenizer};
use serde_json::Value;

use super::remote::{RegistryClient, WantedVersion};
use crate::fetch::hosts::Hosts;
use crate::module::MODULES_SERVICE;
use crate::net::{Reply, Url};
use crate::provider::{Constraint, Engine, Host, Version};
use crate::support::error::problem;
use crate::support::phrase::listing;

const CHOOSE_A_VERSION: &str = "change the module's version to one that the registry has";

/// The download location of a version is what its registry answers when asked for it.
pub enum DownloadLocation {
    /// This is a module source, of any kind.
    Source(String),
    /// This is an archive in any format, which OpenTofu downloads itself.
    Direct { url: Url, wants_token: bool },
}

fn base_of(hosts: &Hosts, host: &Host, path: &[String; 3]) -> Result<Url> {
    Ok(hosts.service(host, MODULES_SERVICE)?.below(path.iter().map(String::as_str)))
}

/// The newest comes first.
pub fn versions(hosts: &Hosts, host: &Host, path: &[String; 3]) -> Result<Vec<Version>> {
    Ok(listed_versions(hosts, host, path)?.into_keys().rev().collect())
}

/// Each comes with its text in the list.
fn listed_versions(
    hosts: &Hosts,
    host: &Host,
    path: &[String; 3],
) -> Result<BTreeMap<Version, String>> {
    let base = base_of(hosts, host, path)?;
    let hint = "check the module's source; a private registry may also say this to a token that \
                may not read it";
    let reply = hosts.ask(host, &base.below(["versions"]))?;
    let reply = reply.ok_or_else(|| problem!("the registry has no such module").hint(hint))?;
    let listed: Value = reply.json()?;
    let texts = listed["modules"][0]["versions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|entry| entry["version"].as_str());
    let with_text =
        |text: &str| Some((text.trim_start_matches('v').parse().ok()?, text.to_owned()));
    Ok(texts.filter_map(with_text).collect())
}

/// Returns the version that the client takes, and the text by which it asks for that.
fn choose(
    hosts: &Hosts,
    host: &Host,
    path: &[String; 3],
    wanted: &WantedVersion,
    client: RegistryClient,
) -> Result<(Version, String)> {
    if let (WantedVersion::AsWritten(text), Some(version)) = (wanted, wanted.exact()) {
        return Ok((version, text.clone()));
    }
    let constraint = module_constraint(wanted.text())?;
    let listed = listed_versions(hosts, host, path)?;
    let versions = Vec::from_iter(listed.keys().rev().cloned());
    let Some(version) = highest_match(&constraint, &versions) else {
        bail!(
            problem!(
                "no version matches {}; the registry has {}",
                constraint.or_any(),
                listing(&versions)
            )
            .hint(CHOOSE_A_VERSION)
        );
    };
    let text = match client {
        RegistryClient::Engine(_) => version.to_string(),
        RegistryClient::Terragrunt => listed[version].clone(),
    };
    Ok((version.clone(), text))
}

pub fn locate(
    hosts: &Hosts,
    host: &Host,
    path: &[String; 3],
    wanted: &WantedVersion,
    client: RegistryClient,
) -> Result<(Version, DownloadLocation)> {
    let (version, text) = choose(hosts, host, path, wanted, client)?;
    let reply = hosts.ask(host, &base_of(hosts, host, path)?.below([text.as_str(), "download"]))?;
    let reply = reply.ok_or_else(|| match wanted {
        WantedVersion::Matching(_) => {
            problem!("the registry lists version {text} but does not have it")
                .hint("ask the module's publisher, or choose another version")
        }
        WantedVersion::AsWritten(_) => {
            let listed = listed_versions(hosts, host, path).unwrap_or_default();
            let others = listing(listed.values().rev());
            problem!("the registry has no version {text}; it lists [{others}]")
                .hint(CHOOSE_A_VERSION)
        }
    })?;
    let body: Value = reply.json().unwrap_or_default();
    let location = body["location"].as_str();
    if client == RegistryClient::Engine(Engine::OpenTofu)
        && let Some(location) = location
        && let Some(wants_token) = body["use_registry_credentials"].as_bool()
    {
        let url = reply.link(location)?;
        ensure!(
            url.has_tls() || !reply.url.has_tls() || !wants_token,
            "the registry wants its token sent over plain HTTP, to {url}"
        );
        return Ok((version, DownloadLocation::Direct { url, wants_token }));
    }
    let source = pointed_at(&reply, || location.map(str::to_owned))?;
    Ok((version, DownloadLocation::Source(source)))
}

pub fn follow(hosts: &Hosts, url: &Url) -> Result<String> {
    let reply = hosts.page(&url.clone().with_parameter("terraform-get", "1"))?;
    pointed_at(&reply, || in_meta_tag(&reply.body))
}

/// Takes the source from `<meta name="terraform-get" content="…">`, which counts only in the page's
/// head.
fn in_meta_tag(page: &[u8]) -> Option<String> {
    for Ok(token) in Tokenizer::new(page) {
        match token {
            Token::StartTag(tag) if *tag.name == b"meta" => {
                let attribute = |name: &str| {
                    let value = tag.attributes.get(name.as_bytes());
                    value.map(|value| String::from_utf8_lossy(value)).unwrap_or_default()
                };
                if attribute("name") == "terraform-get" && !attribute("content").is_empty() {
                    return Some(attribute("content").into_owned());
                }
            }
            Token::StartTag(tag) if *tag.name == b"body" => break,
            Token::EndTag(tag) if *tag.name == b"head" => break,
            _ => {}
        }
    }
    None
}

fn pointed_at(reply: &Reply, in_body: impl Fn() -> Option<String>) -> Result<String> {
    let source = reply
        .header("x-terraform-get")
        .map(str::to_owned)
        .or_else(in_body)
        .context("the reply does not say where the module is")?;
    let is_relative = ["/", "./", "../"].iter().any(|start| source.starts_with(start));
    Ok(if is_relative { reply.link(&source)?.expose().to_owned() } else { source })
}

/// To a module's constraint, unlike a provider's, 1.0.0+build is 1.0.0.
pub fn highest_match<'a>(constraint: &Constraint, versions: &'a [Version]) -> Option<&'a Version> {
    let names_a_build = constraint.versions().any(|named| *named != named.without_build());
    if names_a_build {
        return constraint.highest(versions);
    }
    versions.iter().filter(|version| constraint.allows(&version.without_build())).max()
}

/// Modules allow a `v` and more spaces, and their `~> 1` has no upper bound.
pub fn module_constraint(text: &str) -> Result<Constraint> {
    let term = |term: &str| {
        let term: String = term.split_whitespace().collect();
        let (operator, version) =
            term.split_at(term.find(|c: char| c.is_ascii_alphanumeric()).unwrap_or(0));
        let operator = if operator == "~>" && !version.contains('.') { ">=" } else { operator };
        format!("{operator}{}", version.trim_start_matches('v'))
    };
    if text.trim().is_empty() {
        return Ok(Constraint::default());
    }
    text.split(',')
        .map(term)
        .collect::<Vec<_>>()
        .join(",")
        .parse()
        .ok()
        .with_context(|| format!("{text:?} is not a version constraint"))
}
