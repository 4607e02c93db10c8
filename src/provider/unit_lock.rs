//! `.terraform.lock.hcl`: the engines' own lock file, one for each unit.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use hcl_edit::Span;
use hcl_edit::structure::{Block, Body, Structure};

use super::{Address, Constraint, Engine, Hash, Version, hcl_string};
use crate::support::files;

pub const FILE_NAME: &str = ".terraform.lock.hcl";

/// A unit lock is the pins of one `.terraform.lock.hcl`.
///
/// <https://developer.hashicorp.com/terraform/language/files/dependency-lock>
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnitLock(pub BTreeMap<Address, Locked>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locked {
    pub version: Version,
    /// This is only a note for people.
    pub constraints: Constraint,
    pub hashes: Vec<Hash>,
}

/// This is a lock file whose pins can be read, even if the engines will not take it.
pub struct Parsed {
    pub pins: UnitLock,
    pub refusal: Option<Refusal>,
}

pub struct Refusal {
    pub line: u32,
    pub reason: String,
}

/// Says why the engines would refuse the file. They want every value just as they would write it.
///
/// <https://github.com/hashicorp/terraform/blob/main/internal/depsfile/locks_file.go>
fn refusal(text: &str, body: &Body) -> Option<Refusal> {
    body.iter().find_map(|structure| {
        let reason = check_strictly(structure).err()?.to_string();
        let start = structure.span().map_or(0, |span| span.start);
        let line = files::line_at(text, start);
        Some(Refusal { line, reason })
    })
}

fn check_strictly(structure: &Structure) -> Result<()> {
    let block = structure.as_block().context("it has an attribute outside any block")?;
    let kind = block.ident.as_str();
    ensure!(matches!(kind, "provider" | "module"), "it has a {kind} block");
    let [label] = &block.labels[..] else { bail!("a {kind} block needs just one label") };
    if kind == "module" {
        return Ok(());
    }
    let address: Address = label.as_str().parse()?;
    ensure!(!address.is_built_in(), "{address} is built in, and cannot be locked");
    require_canonical::<Address>("the address", label.as_str())?;
    for inner in &block.body {
        let attribute =
            inner.as_attribute().with_context(|| format!("{address} has a block in it"))?;
        let text = attribute.value.as_str();
        match (attribute.key.as_str(), text) {
            ("hashes", _) | ("constraints", Some("")) => {}
            ("version", Some(text)) => require_canonical::<Version>("the version", text)?,
            ("constraints", Some(text)) => {
                require_canonical::<Constraint>("the constraints", text)?
            }

            (other, _) => bail!("{address} cannot have this {other}"),
        }
    }
    Ok(())
}

fn require_canonical<T: FromStr + ToString>(what: &str, text: &str) -> Result<()> {
    let Ok(value) = text.parse::<T>() else { bail!("{what} {text:?} cannot be read") };
    let canonical = value.to_string();
    ensure!(canonical == text, "{what} {text:?} must be written {canonical:?}");
    Ok(())
}

impl UnitLock {
    pub fn parse(text: &str) -> Result<Parsed> {
        let text = text.trim_start_matches('\u{feff}');
        let body = match hcl_edit::parser::parse_body(text) {
            Ok(body) => body,
            Err(error) => {
                bail!("syntax error on line {}: {}", error.location().line(), error.message())
            }
        };
        let mut lock = Self::default();
        for block in body.get_blocks("provider") {
            let address: Address = block
                .labels
                .first()
                .context("a provider block has no address")?
                .as_str()
                .parse()?;
            let locked =
                Locked::parse(block).with_context(|| format!("in the block for {address}"))?;
            ensure!(lock.0.insert(address.clone(), locked).is_none(), "{address} is locked twice");
        }
        Ok(Parsed { pins: lock, refusal: refusal(text, &body) })
    }

    /// Returns the entry that `engine` obeys. OpenTofu carries HashiCorp's providers over from a
    /// Terraform lock file, without their hashes.
    pub fn pin(&self, address: &Address, engine: Engine) -> Option<Locked> {
        if let Some(own) = self.0.get(address) {
            return Some(own.clone());
        }
        let carries_over = engine == Engine::OpenTofu
            && address.host == engine.default_host()
            && &*address.namespace == "hashicorp";
        if !carries_over {
            return None;
        }
        let terraforms = self.0.get(&address.on_host(Engine::Terraform.default_host()))?;
        Some(Locked { hashes: Vec::new(), ..terraforms.clone() })
    }

    /// Writes the file byte for byte as `engine` does, so that its next `init` has nothing to
    /// change.
    pub fn render(&self, engine: Engine) -> String {
        let mut text = format!(
            "# This file is maintained automatically by \"{} init\".\n# Manual edits may be lost \
             in future updates.\n",
            engine.program()
        );
        for (address, locked) in &self.0 {
            let _ = writeln!(text, "\nprovider \"{address}\" {{");
            let _ = match locked.constraints.to_string().as_str() {
                "" => writeln!(text, "  version = \"{}\"", locked.version),
                constraints => writeln!(
                    text,
                    "  version     = \"{}\"\n  constraints = {}",
                    locked.version,
                    hcl_string(constraints)
                ),
            };
            let hashes: std::collections::BTreeSet<String> =
                locked.hashes.iter().map(Hash::to_string).collect();
            if !hashes.is_empty() {
                text += "  hashes = [\n";
                text.extend(hashes.iter().map(|hash| format!("    {},\n", hcl_string(hash))));
                text += "  ]\n";
            }
            text += "}\n";
        }
        text
    }
}

impl Locked {
    fn parse(block: &Block) -> Result<Self> {
        let value = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
        let version = value("version")
            .and_then(|value| value.as_str())
            .context("there is no version")?
            .parse()?;
        let constraints =
            value("constraints").and_then(|value| value.as_str()?.parse().ok()).unwrap_or_default();
        let mut hashes = Vec::new();
        if let Some(list) = value("hashes") {
            for hash in list
                .as_array()
                .filter(|list| !list.is_empty())
                .context("hashes must be a list that is not empty")?
            {
                hashes.push(hash.as_str().context("a hash must be a string")?.parse()?);
            }
        }
        Ok(Self { version, constraints, hashes })
    }
}
