//! The folder in which teams keep a Dockerfile and a copied `versions.tf` before they have tfbake.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::carried::Carried;
use super::dockerfile::Stage;
use super::variables::{Variables, assign, expand};
use crate::hcl::Places;
use crate::oci::Reference;
use crate::provider::Address;
use crate::resolve::{self, Need};
use crate::scan::Unit;
use crate::support::files;

pub const FOLDER: &str = "docker/offline-runner";

pub struct HandKept {
    pub base: Option<String>,
    /// This is the name that its `build.sh` gives the image, where that is plain to see.
    pub image: Option<String>,
    pub carried: Carried,
}

impl HandKept {
    pub fn find(root: &Path) -> Result<Option<Self>> {
        let read = |name: &str| files::read_text_if_present(&root.join(FOLDER).join(name));
        let dockerfile = read("Dockerfile")?;
        let script = read("build.sh")?;
        let is_there = dockerfile.is_some() || read("versions.tf")?.is_some();
        let (carried, base) = match dockerfile.as_deref().map(Stage::last_of) {
            Some(Ok(stage)) => (Carried::from_stage(&stage, root), stage.base),
            Some(Err(line)) => (Carried::from_syntax_error(line), None),
            None => (Carried::default(), None),
        };
        Ok(is_there.then(|| Self {
            carried,
            base: base.filter(|image| image.parse::<Reference>().is_ok()),
            image: script.as_deref().and_then(image),
        }))
    }
}

/// Returns what the script passes to `-t`, `--tag` or `push`.
fn image(script: &str) -> Option<String> {
    let mut variables = Variables::new();
    for line in script.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let words: Vec<&str> = line
            .split_whitespace()
            .filter(|word| !matches!(*word, "export" | "readonly"))
            .collect();
        if let Some(first) = words.first() {
            assign(first, &mut variables);
        }
        let names = words
            .windows(2)
            .filter(|pair| matches!(pair[0], "-t" | "--tag" | "push"))
            .filter_map(|pair| expand(pair[1], &variables));
        if let Some(name) = names.into_iter().find(|name| {
            name.parse::<Reference>().is_ok_and(|reference| name.starts_with(&reference.host))
        }) {
            return Some(name);
        }
    }
    None
}

/// Returns a line for each provider on which the list and the units disagree.
pub fn drift(listed: &[Unit], units: &[Unit]) -> Vec<String> {
    let listed = resolve::by_address(resolve::needs_of_units(listed));
    let needed = resolve::by_address(resolve::needs_of_units(units));
    let constraints = |needs: &[Need]| {
        needs.iter().map(|need| need.requirement.constraint.or_any()).collect::<BTreeSet<_>>()
    };
    let places = |needs: &[Need]| {
        let origins = needs.iter().flat_map(|need| &need.requirement.origins);
        Places::of(BTreeSet::from_iter(origins.map(|origin| &origin.place))).to_string()
    };
    let either = |needs: &[Need]| Vec::from_iter(constraints(needs)).join(" or ");
    let line = |address: &&Address| match (listed.get(*address), needed.get(*address)) {
        (None, Some(needs)) => {
            Some(format!("missing: {address} {}, needed at {}", either(needs), places(needs)))
        }
        (Some(list), None) => Some(format!(
            "unused: {address} {}; if a state still has it, keep it as a [[provider]]",
            either(list)
        )),
        (Some(list), Some(needs)) if constraints(list) != constraints(needs) => Some(format!(
            "different: {address}: the list has {}, the repository {} at {}",
            either(list),
            either(needs),
            places(needs)
        )),
        _ => None,
    };
    listed
        .keys()
        .chain(needed.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(line)
        .collect()
}
