//! `format` and `formatlist`: <https://developer.hashicorp.com/terraform/language/functions/format>.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use num_traits::Signed;
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::encodings::{quote, to_json};
use super::{Args, Function, Input, MANY, check_length};
use crate::hcl::values::{Answer, Failure, Number, Value, text};

pub const FUNCTIONS: &[Function] = &[
    Function::new("format", 1..=MANY, |args| {
        Ok(format(args.get(0).to_text()?.known()?, &args.0[1..])?.into())
    })
    .taking(Input::Holes),
    Function::new("formatlist", 1..=MANY, format_list),
];

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?<flags>[-0#+ ]*)(?<width>[1-9][0-9]{0,2})?(\.(?<precision>[0-9]{1,2}))?(\[(?<index>[1-9][0-9]{0,3})\])?(?<letter>[a-zA-Z])";
    Regex::new(pattern).expect("a valid pattern")
});

/// This is one `%` sequence.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    letter: &'a str,
}

fn format(pattern: &str, args: &[Value]) -> Answer<String> {
    if args.iter().any(|arg| matches!(arg, Value::Null(ty) if !ty.is_primitive())) {
        return Err(Failure::unsure("a bare null, on which the engines differ"));
    }
    let mut out = String::new();
    let mut rest = pattern;
    let mut position = 0;
    let mut highest_used = 0;
    while let Some((literal, after)) = rest.split_once('%') {
        out += literal;
        if let Some(after) = after.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let found = VERB.captures(after).ok_or_else(|| Failure::unsure("this format"))?;
        rest = &after[found[0].len()..];
        let number = |name| found.name(name).and_then(|digits| digits.as_str().parse().ok());
        position = number("index").unwrap_or(position + 1);
        highest_used = position.max(highest_used);
        let verb = Verb {
            flags: &found["flags"],
            width: number("width").unwrap_or(0),
            precision: number("precision"),
            letter: &found["letter"],
        };
        out += &verb.apply(args.get(position - 1).ok_or("too few arguments")?)?;
        check_length(out.len())?;
    }
    if highest_used < args.len() {
        return Err("too many arguments".into());
    }
    Ok(out + rest)
}

impl Verb<'_> {
    fn apply(&self, arg: &Value) -> Answer<String> {
        match (self.letter, arg) {
            ("q", Value::Text(hole)) if text::has_hole(&hole.string) => {
                self.of_hole(quote(&hole.string))
            }
            (_, Value::Text(hole)) if text::has_hole(&hole.string) => {
                self.of_hole(hole.string.clone())
            }
            ("v", Value::Text(text)) if !self.has('#') => Ok(self.pad(&text.string)),
            ("v", Value::Number(number)) if !self.has('#') => {
                Ok(self.pad(&without_exponent(number)?))
            }
            ("v", _) => Ok(self.pad(&to_json(arg)?)),
            ("t", _) => Ok(arg.to_bool()?.to_string()),
            ("s", _) => Ok(self.pad(&self.cut(&arg.to_str()?))),
            ("q", _) => Ok(self.pad(&quote(&self.cut(&arg.to_str()?)))),
            ("d" | "b" | "o" | "x" | "X" | "f", _) => self.of_number(&arg.to_number()?),
            ("e" | "E" | "g" | "G", _) => Err(Failure::unsure("a format with an exponent")),
            _ => Err("there is no such verb".into()),
        }
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    /// What is cut off a text with a hole is not known.
    fn of_hole(&self, text: String) -> Answer<String> {
        match self.precision {
            Some(_) => Err(Failure::unsure("a part of an unknown value")),
            None => Ok(text),
        }
    }

    fn cut(&self, text: &str) -> String {
        match self.precision {
            Some(length @ 1..) => text.graphemes(true).take(length).collect(),
            _ => text.to_owned(),
        }
    }

    fn pad(&self, text: &str) -> String {
        let missing = self.width.saturating_sub(text.graphemes(true).count());
        let padding = if self.has('0') { "0" } else { " " }.repeat(missing);
        if self.has('-') { format!("{text}{padding}") } else { padding + text }
    }

    fn of_number(&self, number: &Number) -> Answer<String> {
        let is_whole = self.letter != "f";
        if self.has('#')
            || (self.has('0') && self.has('-'))
            || (is_whole && self.precision.is_some())
        {
            return Err(Failure::unsure("this format"));
        }
        let digits = match self.letter {
            "f" => number.fixed(self.precision.unwrap_or(6)),
            "b" => format!("{:b}", number.to_whole()?.abs()),
            "o" => format!("{:o}", number.to_whole()?.abs()),
            "x" => format!("{:x}", number.to_whole()?.abs()),
            "X" => format!("{:X}", number.to_whole()?.abs()),
            _ => number.to_whole()?.abs().to_string(),
        };
        let sign = match (self.has('+'), self.has(' ')) {
            _ if number.is_negative() => "-",
            (true, true) => return Err(Failure::unsure("this format")),
            (true, false) => "+",
            (false, true) => " ",
            (false, false) => "",
        };
        if self.has('0') {
            return Ok(format!("{sign}{digits:0>0$}", self.width.saturating_sub(sign.len())));
        }
        Ok(self.pad(&format!("{sign}{digits}")))
    }
}

/// `%v` turns to an exponent from a million up, and below a ten-thousandth.
fn without_exponent(number: &Number) -> Answer<String> {
    let text = number.to_string();
    let digits = text.trim_start_matches('-');
    if digits.find('.').unwrap_or(digits.len()) > 6 || digits.starts_with("0.0000") {
        return Err(Failure::unsure("a format with an exponent"));
    }
    Ok(text)
}

fn format_list(args: Args) -> Answer<Value> {
    let pattern = args.text(0)?;
    let args = &args.0[1..];
    if args.iter().any(Value::is_null) {
        return Err(Failure::unsure("a null, on which the engines differ"));
    }
    let lengths: BTreeSet<usize> =
        args.iter().flat_map(Value::as_items).map(<[Value]>::len).collect();
    if lengths.len() > 1 {
        return Err("the lists must have one length".into());
    }
    let mut lines = Vec::new();
    let mut bytes = 0;
    for round in 0..lengths.first().copied().unwrap_or(1) {
        let of_round = |arg: &Value| arg.as_items().map_or(arg, |items| &items[round]).clone();
        let line = format(&pattern, &Vec::from_iter(args.iter().map(of_round)))?;
        bytes += line.len();
        check_length(bytes)?;
        lines.push(line);
    }
    Ok(Value::strings(lines))
}
