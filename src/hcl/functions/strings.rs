//! Functions on strings and paths.

use unicode_segmentation::UnicodeSegmentation;

use super::{Args, Function, Input, check_length};
use crate::hcl::values::{Answer, Failure, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new("lower", 1..=1, |args| change_case(args, |c| single(c.to_lowercase()))),
    Function::new("upper", 1..=1, |args| change_case(args, upper)),
    Function::new("title", 1..=1, title),
    Function::new("strrev", 1..=1, |args| {
        Ok(args.text(0)?.graphemes(true).rev().collect::<String>().into())
    }),
    Function::new("trimspace", 1..=1, |args| Ok(args.text(0)?.trim().into())).taking(Input::Holes),
    Function::new("chomp", 1..=1, |args| Ok(args.text(0)?.trim_end_matches(['\r', '\n']).into()))
        .taking(Input::Holes),
    Function::new("indent", 2..=2, indent).taking(Input::Holes),
    Function::new("trim", 2..=2, |args| {
        let cut = args.text(1)?;
        Ok(args.text(0)?.trim_matches(|c| cut.contains(c)).into())
    }),
    Function::new("trimprefix", 2..=2, |args| {
        let text = args.text(0)?;
        Ok(text.strip_prefix(&args.text(1)?).unwrap_or(&text).into())
    }),
    Function::new("trimsuffix", 2..=2, |args| {
        let text = args.text(0)?;
        Ok(text.strip_suffix(&args.text(1)?).unwrap_or(&text).into())
    }),
    Function::new("startswith", 2..=2, |args| Ok(args.text(0)?.starts_with(&args.text(1)?).into())),
    Function::new("endswith", 2..=2, |args| Ok(args.text(0)?.ends_with(&args.text(1)?).into())),
    Function::new("strcontains", 2..=2, |args| Ok(args.text(0)?.contains(&args.text(1)?).into())),
    Function::new("substr", 3..=3, substr),
    Function::new("split", 2..=2, |args| match args.text(0)?.as_str() {
        "" => Ok(Value::strings(args.text(1)?.chars())),
        separator => Ok(Value::strings(args.text(1)?.split(separator))),
    }),
    Function::new("basename", 1..=1, |args| Ok(base_name(&args.text(0)?).into())),
    Function::new("dirname", 1..=1, |args| {
        let path = args.text(0)?;
        Ok(clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]).into())
    }),
];

/// Go maps one character to one, and Rust's tables show that only where they do the same.
fn single(mut mapped: impl Iterator<Item = char>) -> Answer<char> {
    match (mapped.next(), mapped.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(Failure::unsure("the case of this letter")),
    }
}

fn upper(c: char) -> Answer<char> {
    if c == 'ß' { Ok(c) } else { single(c.to_uppercase()) }
}

fn change_case(args: Args, change: impl FnMut(char) -> Answer<char>) -> Answer<Value> {
    Ok(args.text(0)?.chars().map(change).collect::<Answer<String>>()?.into())
}

fn title(args: Args) -> Answer<Value> {
    let mut starts_word = true;
    change_case(args, |c| {
        let is_first = starts_word;
        starts_word =
            if c.is_ascii() { !c.is_alphanumeric() && c != '_' } else { c.is_whitespace() };
        match c {
            _ if !is_first => Ok(c),
            // The digraphs and Georgian, whose title case is not their upper case.
            'Ǆ'..='ǌ' | 'Ǳ'..='ǳ' | 'ა'..='ჿ' => {
                Err(Failure::unsure("the case of this letter"))
            }
            _ => upper(c),
        }
    })
}

fn indent(args: Args) -> Answer<Value> {
    let spaces = args.get(0).to_index()?;
    let text = args.text(1)?;
    check_length(spaces.saturating_mul(text.matches('\n').count() + 1))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
}

fn substr(args: Args) -> Answer<Value> {
    let text = args.text(0)?;
    let offset = args.number(1)?.to_i64()?;
    let length = args.number(2)?.to_i64()?;
    let characters: Vec<&str> = text.graphemes(true).collect();
    let start = if offset < 0 { (characters.len() as i64 + offset).max(0) } else { offset };
    // With a negative offset, cty takes a length of 0 for all the rest too.
    let takes_rest = length < 0 || (length == 0 && offset < 0);
    let length = if takes_rest { usize::MAX } else { length as usize };
    Ok(characters.into_iter().skip(start as usize).take(length).collect::<String>().into())
}

/// Does what Go's `filepath.Base` does.
fn base_name(path: &str) -> &str {
    match path.split('/').rfind(|name| !name.is_empty()) {
        Some(name) => name,
        None if path.is_empty() => ".",
        None => "/",
    }
}

/// Does what Go's `filepath.Clean` does.
fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || (parts.pop_if(|last| *last != "..").is_none() && !is_absolute) {
            parts.push(part);
        }
    }
    match (is_absolute, parts.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}
