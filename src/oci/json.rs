//! The JSON of manifests and configs. Go takes a key in any letter case, and the last of two, so
//! a document could show one image to tfbake and another to Docker.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_with::{Map, serde_as};

use super::tar_entry::ambiguous;

/// Their keys are the user's, and are taken as they are.
const FREE_MAPS: [&str; 4] = ["annotations", "Labels", "Volumes", "ExposedPorts"];
/// No field that tfbake goes by lies deeper.
const DEPTH: usize = 4;

/// These are an object's members in order, with any that repeat.
#[serde_as]
#[derive(Deserialize)]
struct Members(#[serde_as(as = "Map<_, _>")] Vec<(String, Box<RawValue>)>);

/// `fields` are those that tfbake goes by, as they must be spelt.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], fields: &[&str]) -> Result<T> {
    require_one_reading(serde_json::from_slice(bytes)?, fields, DEPTH)?;
    Ok(serde_json::from_slice(bytes)?)
}

fn require_one_reading(value: &RawValue, fields: &[&str], depth: usize) -> Result<()> {
    let Some(depth) = depth.checked_sub(1) else { return Ok(()) };
    let text = value.get();
    if text.starts_with('[') {
        for item in serde_json::from_str::<Vec<&RawValue>>(text)? {
            require_one_reading(item, fields, depth)?;
        }
    } else if text.starts_with('{') {
        let mut seen = BTreeSet::new();
        for (key, value) in serde_json::from_str::<Members>(text)?.0 {
            // Upper case first, as Go also takes the long s for an s.
            let folded = key.to_uppercase().to_lowercase();
            let is_misspelt = |field: &&str| *field != key && field.eq_ignore_ascii_case(&folded);
            ensure!(
                !fields.iter().any(is_misspelt) && seen.insert(folded),
                ambiguous(format!("it has the key {key:?} twice or in another letter case"))
            );
            if !FREE_MAPS.contains(&key.as_str()) {
                require_one_reading(&value, fields, depth)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_go_would_take_for_another_is_refused() {
        for (text, is_taken) in [
            (r#"{"layers": [{"size": 1}], "annotations": {"a": "", "A": "", "Layers": ""}}"#, true),
            (r#" [{"layers": null}, {"layers": 1}]"#, true),
            (r#"{"layers": [], "layers": []}"#, false),
            (r#"{"Layers": []}"#, false),
            (r#"{"layer\u017f": []}"#, false),
            (r#"{"layers": [{"size": 1, "SIZE": 2}]}"#, false),
        ] {
            let parsed = parse::<serde_json::Value>(text.as_bytes(), &["layers"]);
            assert_eq!(parsed.is_ok(), is_taken, "{text}");
        }
    }
}
