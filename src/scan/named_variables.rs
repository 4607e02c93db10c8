//! The variables that a Terragrunt file reads by name, also in the parts that a scan does not evaluate.

use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

/// Each name comes with its line.
pub type NamedVariables = Arc<[(String, u32)]>;

static CALL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)get_env\(\s*\\?"(\w+)"#).expect("it is valid"));

pub fn find(text: &[u8]) -> NamedVariables {
    if memchr::memmem::find(text, b"get_env").is_none() {
        return Arc::default();
    }
    let mut found = Vec::new();
    for (line, number) in text.split(|byte| *byte == b'\n').zip(1..) {
        if !matches!(line.trim_ascii_start(), [b'#', ..] | [b'/', b'/', ..]) {
            let names =
                CALL.captures_iter(line).map(|call| String::from_utf8_lossy(&call[1]).into());
            found.extend(names.map(|name| (name, number)));
        }
    }
    found.into()
}
