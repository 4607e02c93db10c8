//! HCL 1, the syntax of the CLI config. An HCL 2 parser refuses valid files of it: quoted keys,
//! commas between attributes, several blocks on a line. JSON reads as a special case.

use crate::support::limits;

/// A node is one value of an HCL 1 document.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Text(String),
    /// This is a number, a boolean or `null`, as it was written.
    Word(String),
    List(Vec<Node>),
    /// Its members are in order, with any that repeat. `a "b" { … }` is the same as `a = { b = { …
    /// } }`.
    Object(Vec<(String, Node)>),
}

impl Node {
    /// Returns the entries of an object, or of each object in a list, which is how JSON repeats a
    /// block.
    pub fn entries(&self) -> Vec<(&str, &Node)> {
        match self {
            Self::Text(_) | Self::Word(_) => Vec::new(),
            Self::List(items) => items.iter().flat_map(Self::entries).collect(),
            Self::Object(entries) => {
                entries.iter().map(|(key, node)| (key.as_str(), node)).collect()
            }
        }
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl DoubleEndedIterator<Item = &'a Node> {
        self.entries()
            .into_iter()
            .filter(move |(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, node)| node)
    }

    pub fn text<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).next_back()?.as_text()
    }

    pub fn texts<'a>(&'a self, key: &'a str) -> Vec<&'a str> {
        self.all(key).flat_map(Self::items).filter_map(Self::as_text).collect()
    }

    /// Returns the items of a list; anything else is its own only item.
    pub fn items(&self) -> &[Node] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    /// Tells whether it has a word that is no number and no boolean, which the engines refuse.
    pub fn has_bare_text(&self) -> bool {
        match self {
            Self::Text(_) => false,
            Self::Word(word) => {
                !matches!(&**word, "true" | "false" | "null") && word.parse::<f64>().is_err()
            }
            Self::List(items) => items.iter().any(Self::has_bare_text),
            Self::Object(entries) => entries.iter().any(|(_, value)| value.has_bare_text()),
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) | Self::Word(text) = self { Some(text) } else { None }
    }
}

/// A syntax error names its line but never shows it, as it may hold a token.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("syntax error on line {line}: expected {expected}")]
pub struct SyntaxError {
    line: usize,
    expected: &'static str,
}

pub fn parse(text: &str) -> Result<Node, SyntaxError> {
    let mut parser = Parser { text, rest: text };
    let root =
        if parser.eat('{') { parser.object(Some('}'), 0)? } else { parser.object(None, 0)? };
    if parser.peek().is_some() { Err(parser.expected("the end of the file")) } else { Ok(root) }
}

/// HCL 1 has no templates, but takes a `${` for the start of one.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace("${", "\\u0024{")
}

/// Writes the members of an object. The engines take some blocks in no other spelling.
pub fn write_body(object: &Node, depth: usize) -> String {
    let mut text = String::new();
    for (key, value) in object.entries() {
        let is_name = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
        let start = "  ".repeat(depth) + &if is_name { key.to_owned() } else { quoted(key) };
        let is_object = |item: &Node| matches!(item, Node::Object(_));
        let is_block = key != "services" && value.items().first().is_some_and(is_object);
        if is_block {
            text.extend(value.items().iter().map(|it| format!("{start} {}\n", write(it, depth))));
        } else if *value != Node::Word("null".to_owned()) {
            text += &format!("{start} = {}\n", write(value, depth));
        }
    }
    text
}

pub fn write(value: &Node, depth: usize) -> String {
    match value {
        Node::Text(text) => quoted(text),
        Node::Word(word) => word.clone(),
        Node::List(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|it| write(it, depth))).join(", "))
        }
        Node::Object(_) => format!("{{\n{}{}}}", write_body(value, depth + 1), "  ".repeat(depth)),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn expected(&self, expected: &'static str) -> SyntaxError {
        SyntaxError {
            line: self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1,
            expected,
        }
    }

    fn peek(&mut self) -> Option<char> {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.as_bytes() {
                [b'#', ..] | [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return self.rest.chars().next(),
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn eat(&mut self, mark: char) -> bool {
        let is_next = self.peek() == Some(mark);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn object(&mut self, end: Option<char>, depth: usize) -> Result<Node, SyntaxError> {
        let mut entries = Vec::new();
        while !end.map_or(self.peek().is_none(), |end| self.eat(end)) {
            entries.push(self.entry(depth + 1)?);
            self.eat(',');
        }
        Ok(Node::Object(entries))
    }

    fn entry(&mut self, depth: usize) -> Result<(String, Node), SyntaxError> {
        let key = self.word("a name")?;
        let has_value =
            self.eat('=') || self.eat(':') || self.peek() == Some('{') || depth > limits::NESTING;
        Ok((
            key,
            if has_value { self.value(depth)? } else { Node::Object(vec![self.entry(depth + 1)?]) },
        ))
    }

    fn value(&mut self, depth: usize) -> Result<Node, SyntaxError> {
        if depth > limits::NESTING {
            Err(self.expected("less deep nesting"))
        } else if self.eat('{') {
            self.object(Some('}'), depth)
        } else if self.eat('[') {
            let mut items = Vec::new();
            while !self.eat(']') {
                items.push(self.value(depth + 1)?);
                self.eat(',');
            }
            Ok(Node::List(items))
        } else if let Some(heredoc) = self.rest.strip_prefix("<<") {
            let (marker, body) = heredoc.split_once('\n').unwrap_or_default();
            let is_end = |line: &str| line.trim() == marker.trim_start_matches('-').trim();
            let length: usize =
                body.split_inclusive('\n').take_while(|line| !is_end(line)).map(str::len).sum();
            self.rest = body[length..].split_once('\n').unwrap_or_default().1;
            Ok(Node::Text(body[..length].to_owned()))
        } else if self.peek() == Some('"') {
            self.word("a value").map(Node::Text)
        } else {
            self.word("a value").map(Node::Word)
        }
    }

    fn word(&mut self, expected: &'static str) -> Result<String, SyntaxError> {
        if self.peek() == Some('"') {
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            let text = strings
                .next()
                .and_then(Result::ok)
                .ok_or_else(|| self.expected("a closed string with valid escapes"))?;
            self.rest = &self.rest[strings.byte_offset()..];
            return Ok(text);
        }
        let rest =
            self.rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.+".contains(c));
        let word = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        if word.is_empty() { Err(self.expected(expected)) } else { Ok(word.to_owned()) }
    }
}

#[cfg(test)]
mod tests {
    use super::{parse, write_body};

    #[test]
    fn every_spelling_reads_like_the_json() {
        let json = parse(r#"{"host": {"a.example": {"services": {"providers.v1": "x", "n": 1}}}}"#)
            .unwrap();
        for text in [
            "host \"a.example\" {\n  services = {\n    \"providers.v1\" = \"x\"\n    n = 1\n  }\n}\n",
            "# note\n\"host\" a.example { /* note */ services { \"providers.v1\" = \"x\", n = 1, } } // note",
        ] {
            assert_eq!(parse(text).unwrap(), json);
        }
    }

    #[test]
    fn what_is_written_reads_the_same() {
        let json = r#"{"a b": {"on": true, "n": 1, "t": "true", "x": "${\"\\\n\u00e9", "l": ["", 2]},
            "services": {"login.v1": {"ports": []}}}"#;
        let root = parse(json).unwrap();
        assert_eq!(parse(&write_body(&root, 0)).unwrap(), root);
    }

    #[test]
    fn errors_name_the_line_and_show_none_of_it() {
        let error = parse("credentials \"a\" {\n  token = \"s3cret\n}\n").unwrap_err().to_string();
        assert!(error.contains("line 2") && !error.contains("s3cret"), "{error}");
        assert!(
            parse(&"a ".repeat(100_000)).is_err()
                && parse(&format!("a = {}", "[".repeat(100_000))).is_err()
        );
    }
}
