//! Variables as a Dockerfile and a shell script write them.

use std::collections::BTreeMap;

pub type Variables = BTreeMap<String, String>;

/// Substitutes `$NAME`, `${NAME}` and `${NAME:-default}`. Returns `None` where a value is not
/// known.
pub fn expand(text: &str, variables: &Variables) -> Option<String> {
    let Some((before, rest)) = text.split_once('$') else {
        return Some(text.replace(['"', '\''], ""));
    };
    let (expression, after) = match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => rest.split_at(
            rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()),
        ),
    };
    let (name, default) = expression
        .split_once(":-")
        .map_or((expression, None), |(name, default)| (name, Some(default)));
    let value = variables.get(name).cloned().or_else(|| expand(default?, variables))?;
    Some(expand(before, variables)? + &value + &expand(after, variables)?)
}

pub fn assign(assignment: &str, variables: &mut Variables) {
    if let Some((name, value)) = assignment.split_once('=')
        && let Some(value) = expand(value, variables)
    {
        variables.insert(name.to_owned(), value);
    }
}
