//! Functions that take a regular expression, whose syntax is Go's: <https://pkg.go.dev/regexp/syntax>.
//! It is translated piece by piece, and a piece that is not known here makes the result unknown.

use std::collections::BTreeSet;

use regex::{Captures, Regex};

use super::{Args, Function, check_length};
use crate::hcl::values::{Answer, Failure, Members, Type, Value};

/// This is Go's own limit.
const MOST_REPEATS: u64 = 1000;

pub const FUNCTIONS: &[Function] = &[
    Function::new("regex", 2..=2, |args| {
        let pattern = compile_for_groups(&args.text(0)?)?;
        let subject = args.text(1)?;
        let found = pattern.captures(&subject).ok_or("the pattern does not match")?;
        Ok(groups(&pattern, Some(&found)))
    }),
    Function::new("regexall", 2..=2, |args| {
        let pattern = compile_for_groups(&args.text(0)?)?;
        let subject = args.text(1)?;
        let matches = pattern.captures_iter(&subject).map(|found| groups(&pattern, Some(&found)));
        Ok(Value::List(groups(&pattern, None).type_of(), matches.collect()))
    }),
    Function::new("replace", 3..=3, replace),
];

fn compile_for_groups(pattern: &str) -> Answer<Regex> {
    let pattern = compile(pattern)?;
    let are_named: BTreeSet<bool> =
        pattern.capture_names().skip(1).map(|name| name.is_some()).collect();
    if are_named.len() > 1 {
        return Err("the pattern has both named and unnamed groups".into());
    }
    Ok(pattern)
}

/// Returns a string without groups, an object for named groups, a tuple for others.
fn groups(pattern: &Regex, found: Option<&Captures>) -> Value {
    let group = |index| match found.and_then(|found| found.get(index)) {
        Some(group) => group.as_str().into(),
        None => Value::Null(Type::String),
    };
    let names = pattern.capture_names().enumerate();
    let named: Members =
        names.filter_map(|(index, name)| Some((name?.to_owned(), group(index)))).collect();
    match pattern.captures_len() {
        1 => group(0),
        count if named.is_empty() => Value::tuple((1..count).map(group)),
        _ => named.into(),
    }
}

fn replace(args: Args) -> Answer<Value> {
    let subject = args.text(0)?;
    let sought = args.text(1)?;
    let replacement = args.text(2)?;
    let Some(pattern) = sought.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        check_length(subject.matches(&sought).count().saturating_mul(replacement.len()))?;
        return Ok(subject.replace(&sought, &replacement).into());
    };
    let mut out = String::new();
    let mut copied = 0;
    for found in compile(pattern)?.captures_iter(&subject) {
        out += &subject[copied..found.get_match().start()];
        copied = found.get_match().end();
        expand(&replacement, &found, &mut out)?;
    }
    Ok((out + &subject[copied..]).into())
}

/// Does what Go's `Expand` does: `$name` and `${name}` stand for groups, and any other `$` for
/// itself.
fn expand(replacement: &str, found: &Captures, out: &mut String) -> Answer<()> {
    let mut rest = replacement;
    while let Some((literal, after)) = rest.split_once('$') {
        *out += literal;
        let inner = after.strip_prefix('{').unwrap_or(after);
        let length = inner.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inner.len());
        let (name, after_name) = inner.split_at(length);
        let end =
            if after.starts_with('{') { after_name.strip_prefix('}') } else { Some(after_name) };
        match end {
            Some(end) if !name.is_empty() => {
                let group = match name.parse::<usize>() {
                    Ok(index) if index.to_string() == name => found.get(index),
                    _ => found.name(name),
                };
                *out += group.map_or("", |group| group.as_str());
                rest = end;
            }
            _ => {
                out.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        check_length(out.len())?;
    }
    *out += rest;
    check_length(out.len())
}

fn compile(pattern: &str) -> Answer<Regex> {
    let translated = Translator { rest: pattern, out: String::new() }.translate()?;
    Regex::new(&translated).map_err(|_| unknown_syntax())
}

fn unknown_syntax() -> Failure {
    Failure::unsure("this regular expression")
}

fn invalid() -> Failure {
    "the regular expression is not valid".into()
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

/// This is what the last piece was, which decides whether it may be repeated.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Nothing,
    Atom,
    Group,
    Repetition,
    /// This is another piece, such as a change of flags, after which the two libraries may differ.
    Other,
}

enum Escaped {
    Character(char),
    /// It is in the regex crate's syntax.
    Class(String),
}

impl Translator<'_> {
    fn translate(mut self) -> Answer<String> {
        let mut last = Last::Nothing;
        let mut open_groups = 0_usize;
        // Go limits the product of nested counts, which is at most these two multiplied.
        let mut highest_count = 1;
        let mut counts_of_groups = 1_u64;
        while !self.rest.is_empty() {
            if let Some(count) = self.repetition()? {
                match last {
                    Last::Nothing | Last::Repetition => return Err(invalid()),
                    Last::Other => return Err(unknown_syntax()),
                    Last::Atom => highest_count = count.max(highest_count),
                    Last::Group => counts_of_groups *= count.max(1),
                }
                if highest_count * counts_of_groups > MOST_REPEATS {
                    return Err(unknown_syntax());
                }
                last = Last::Repetition;
                continue;
            }
            last = match self.next()? {
                '(' => {
                    let opened = self.group()?;
                    open_groups += usize::from(opened == Last::Nothing);
                    opened
                }
                ')' => {
                    open_groups = open_groups.checked_sub(1).ok_or_else(invalid)?;
                    self.write(")", Last::Group)
                }
                '|' => self.write("|", Last::Nothing),
                '[' => self.class()?,
                '\\' => self.escape()?,
                special @ ('.' | '^' | '$') => self.write(&special.to_string(), Last::Atom),
                other => self.write(&literal(other), Last::Atom),
            };
        }
        if open_groups > 0 { Err(invalid()) } else { Ok(self.out) }
    }

    fn next(&mut self) -> Answer<char> {
        let next = self.rest.chars().next().ok_or_else(invalid)?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let after = self.rest.strip_prefix(prefix);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn write(&mut self, piece: &str, kind: Last) -> Last {
        self.out += piece;
        kind
    }

    /// Copies `*`, `+`, `?` or a count, and gives the highest number in it. A brace that starts no
    /// count is an ordinary character.
    fn repetition(&mut self) -> Answer<Option<u64>> {
        let (length, highest) = match (self.rest.as_bytes()[0], counts(self.rest)) {
            (b'*' | b'+' | b'?', _) => (1, 1),
            (_, Some((length, least, most))) if least <= most && most <= MOST_REPEATS => {
                (length, most)
            }
            (_, Some(_)) => return Err(invalid()),
            (_, None) => return Ok(None),
        };
        self.out += &self.rest[..length];
        self.rest = &self.rest[length..];
        if self.eat("?") {
            self.out.push('?');
        }
        Ok(Some(highest))
    }

    /// Reads what follows `(`. Gives `Nothing` where a group was opened.
    fn group(&mut self) -> Answer<Last> {
        if !self.eat("?") {
            return Ok(self.write("(", Last::Nothing));
        }
        if ["=", "!", "<=", "<!", "#", ">"].iter().any(|start| self.rest.starts_with(start)) {
            return Err(invalid());
        }
        let is_named = self.eat("P<") || self.eat("<");
        let belongs = |c: char| {
            if is_named { c.is_ascii_alphanumeric() || c == '_' } else { "imsU-".contains(c) }
        };
        let (word, rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).ok_or_else(invalid)?);
        self.rest = rest;
        match (is_named, self.next()?) {
            (true, '>') => Ok(self.write(&format!("(?P<{word}>"), Last::Nothing)),
            (false, ':') => Ok(self.write(&format!("(?{word}:"), Last::Nothing)),
            (false, ')') => Ok(self.write(&format!("(?{word})"), Last::Other)),
            _ => Err(invalid()),
        }
    }

    /// Reads what follows a backslash outside a class.
    fn escape(&mut self) -> Answer<Last> {
        for (go, rust) in [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)")] {
            if self.eat(go) {
                return Ok(self.write(rust, Last::Atom));
            }
        }
        if self.eat("Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            let kind = if quoted.is_empty() { Last::Other } else { Last::Atom };
            return Ok(self.write(&String::from_iter(quoted.chars().map(literal)), kind));
        }
        match self.escaped()? {
            Escaped::Character(c) => Ok(self.write(&literal(c), Last::Atom)),
            Escaped::Class(class) => Ok(self.write(&class, Last::Atom)),
        }
    }

    /// Go's `\d`, `\s` and `\w` are ASCII, and its `\<` is the character.
    fn escaped(&mut self) -> Answer<Escaped> {
        let class = |class: &str| Ok(Escaped::Class(class.to_owned()));
        match self.next()? {
            'd' => class("[0-9]"),
            'D' => class("[^0-9]"),
            's' => class(r"[\t\n\f\r ]"),
            'S' => class(r"[^\t\n\f\r ]"),
            'w' => class("[0-9A-Za-z_]"),
            'W' => class("[^0-9A-Za-z_]"),
            sign @ ('p' | 'P') => {
                let names = [
                    "L",
                    "N",
                    "{L}",
                    "{Lu}",
                    "{Ll}",
                    "{N}",
                    "{Nd}",
                    "{Latin}",
                    "{Cyrillic}",
                    "{Greek}",
                    "{Han}",
                ];
                let name =
                    names.into_iter().find(|name| self.eat(name)).ok_or_else(unknown_syntax)?;
                class(&format!(r"\{sign}{name}"))
            }
            'a' => Ok(Escaped::Character('\x07')),
            'f' => Ok(Escaped::Character('\x0c')),
            'n' => Ok(Escaped::Character('\n')),
            'r' => Ok(Escaped::Character('\r')),
            't' => Ok(Escaped::Character('\t')),
            'v' => Ok(Escaped::Character('\x0b')),
            'x' => {
                let digits = [self.next()?, self.next()?].map(|digit| digit.to_digit(16));
                let [Some(high), Some(low)] = digits else { return Err(unknown_syntax()) };
                Ok(Escaped::Character(char::from((high * 16 + low) as u8)))
            }
            '1'..='7' if !self.rest.starts_with(|c: char| c.is_digit(8)) => Err(invalid()),
            '0'..='7' | 'B' | 'C' => Err(unknown_syntax()),
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => Ok(Escaped::Character(c)),
            _ => Err(invalid()),
        }
    }

    /// Reads what follows `[`. In Go, `[`, `&&` and `--` mean nothing special in a class.
    fn class(&mut self) -> Answer<Last> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out += opening;
        let mut is_first = true;
        while is_first || !self.eat("]") {
            is_first = false;
            if let Some((name, rest)) =
                self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]"))
            {
                let names = "alnum alpha ascii blank cntrl digit graph lower print punct space \
                             upper word xdigit";
                if !names.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                    return Err(invalid());
                }
                self.out += &format!("[:{name}:]");
                self.rest = rest;
                continue;
            }
            let piece = match self.in_class()? {
                Escaped::Class(class) => class,
                Escaped::Character(low) if !self.rest.starts_with("-]") && self.eat("-") => {
                    match self.in_class()? {
                        Escaped::Character(high) if low <= high => {
                            format!("{}-{}", literal(low), literal(high))
                        }
                        _ => return Err(invalid()),
                    }
                }
                Escaped::Character(c) => literal(c),
            };
            self.out += &piece;
        }
        Ok(self.write("]", Last::Atom))
    }

    fn in_class(&mut self) -> Answer<Escaped> {
        match self.next()? {
            '\\' => self.escaped(),
            c => Ok(Escaped::Character(c)),
        }
    }
}

fn literal(c: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(c))
}

/// Returns the length and the two numbers of a leading `{n}`, `{n,}` or `{n,m}`.
fn counts(text: &str) -> Option<(usize, u64, u64)> {
    let number =
        |digits: &str| digits.parse().ok().filter(|number: &u64| number.to_string() == digits);
    let (inner, _) = text.strip_prefix('{')?.split_once('}')?;
    let (least, most) = match inner.split_once(',') {
        Some((least, "")) => (least, least),
        Some(bounds) => bounds,
        None => (inner, inner),
    };
    Some((inner.len() + "{}".len(), number(least)?, number(most)?))
}
