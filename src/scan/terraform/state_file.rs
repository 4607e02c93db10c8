//! The providers that a state names.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::provider::{Address, Engine};
use crate::support::error::problem;
use crate::support::files;

const FORMAT: u32 = 4;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// A pulled state is all that is kept of what `state pull` has printed.
pub struct PulledState {
    /// This is the name as the user wrote it.
    pub name: String,
    pub providers: BTreeSet<Address>,
}

/// All else in the file, its secrets too, is skipped as it is read.
#[derive(Deserialize)]
struct State {
    version: Option<u32>,
    encrypted_data: Option<IgnoredAny>,
    #[serde(default)]
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    provider: Option<String>,
    /// OpenTofu names the provider here where it has `for_each`.
    instances: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
struct Instance {
    provider: Option<String>,
}

impl PulledState {
    /// The path may be a pipe, with the states of many units one after another.
    pub fn read(path: &Path) -> Result<Self> {
        let name =
            if path == "-" { "(standard input)".to_owned() } else { path.display().to_string() };
        let mut reader = BufReader::new(files::open(&files::or_standard_input(path))?);
        if reader.fill_buf().with_context(|| format!("cannot read {name}"))?.starts_with(BOM) {
            reader.consume(BOM.len());
        }
        let all: Vec<_> = states(reader).collect::<Result<_, _>>().map_err(|reason| {
            problem!("cannot use the state {name}: {reason}")
                .hint("give the output of `terraform state pull`, as UTF-8")
        })?;
        Ok(Self { name, providers: all.into_iter().flatten().collect() })
    }
}

/// OpenTofu takes a provider of Terraform's registry from its own, unless the configuration names
/// it with that host.
pub fn installed_for_state(address: &Address, is_named: bool, engine: Engine) -> Address {
    if address.host == Engine::Terraform.default_host() && !is_named {
        return address.on_host(engine.default_host());
    }
    address.clone()
}

/// The engines read a file's first state alone.
pub fn providers(json: impl Read) -> Result<BTreeSet<Address>, String> {
    states(json).next().unwrap_or(Ok(BTreeSet::new()))
}

/// Returns the providers of each of the states that follow one another.
fn states(json: impl Read) -> impl Iterator<Item = Result<BTreeSet<Address>, String>> {
    serde_json::Deserializer::from_reader(json).into_iter().map(|state| {
        // The error's own text could quote a secret.
        providers_of(state.map_err(|error| format!("it is not valid on line {}", error.line()))?)
    })
}

fn providers_of(state: State) -> Result<BTreeSet<Address>, String> {
    if state.encrypted_data.is_some() {
        return Err("it is encrypted".to_owned());
    }
    if state.version != Some(FORMAT) {
        return Err(format!("tfbake reads only version {FORMAT} of its format"));
    }
    let mut references = BTreeSet::new();
    for resource in state.resources.into_iter().flatten() {
        references.extend(resource.provider);
        references.extend(
            resource.instances.into_iter().flatten().filter_map(|instance| instance.provider),
        );
    }
    let address = |reference: &String| {
        let written =
            reference.split_once("provider[\"").and_then(|(_, rest)| rest.split('"').next());
        written.and_then(|written| written.parse().ok()).ok_or_else(|| {
            "it names a provider as Terraform 0.12 did; `terraform state replace-provider` fixes \
             that"
                .to_owned()
        })
    };
    references.iter().map(address).collect()
}
