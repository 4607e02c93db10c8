//! `.terraform.lock.hcl`: the engines' own lock file, one for each unit.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use anyhow::{Context, Result, bail, ensure};
use hcl::edit::structure::Block;

use super::{Address, Engine, Hash, Version, hcl_string};

pub const FILE_NAME: &str = ".terraform.lock.hcl";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnitLock(pub BTreeMap<Address, Locked>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locked {
    pub version: Version,
    /// Only a note for people; kept as text.
    pub constraints: String,
    pub hashes: Vec<Hash>,
}

impl UnitLock {
    pub fn parse(text: &str) -> Result<Self> {
        let body = match hcl::edit::parser::parse_body(text.trim_start_matches('\u{feff}')) {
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
        Ok(lock)
    }

    /// The entry that `engine` obeys. OpenTofu carries HashiCorp's providers over from a Terraform
    /// lock file, without their hashes.
    pub fn pin(&self, address: &Address, engine: Engine) -> Option<Locked> {
        let carries_over = engine == Engine::OpenTofu
            && address.host == engine.default_host()
            && &*address.namespace == "hashicorp";
        self.0.get(address).cloned().or_else(|| {
            let terraforms = self
                .0
                .get(&address.on_host(Engine::Terraform.default_host()))
                .filter(|_| carries_over)?;
            Some(Locked { hashes: Vec::new(), ..terraforms.clone() })
        })
    }

    /// Byte for byte as `engine` writes it, so that its next `init` has nothing to change.
    pub fn render(&self, engine: Engine) -> String {
        let mut text = format!(
            "# This file is maintained automatically by \"{} init\".\n# Manual edits may be lost in future updates.\n",
            engine.program()
        );
        for (address, locked) in &self.0 {
            let _ = writeln!(text, "\nprovider \"{address}\" {{");
            let _ = match locked.constraints.as_str() {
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
            value("constraints").and_then(|value| value.as_str()).unwrap_or_default().to_owned();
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
