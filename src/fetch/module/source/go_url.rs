//! A URL as Go's `net/url` reads and writes it. The programs pass each source through that, so it
//! decides which spellings they refuse, and what git or a server is asked for.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const ESCAPED_IN_QUERY: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// Go never escapes these in a path.
const PATH_MARKS: &str = "-_.~$&+,/:;=@";
/// It leaves these as they were written, unless something else in the path needs an escape.
const TOLERATED_MARKS: &str = "!'()*[]%";
const HOST_MARKS: &str = "-_.~!$&'()*+,;=:[]<>\"";

/// It may hold a secret, and so has no `Display`.
#[derive(Clone, Default)]
pub struct GoUrl {
    /// It is in lower case, and empty for a path.
    pub scheme: String,
    /// This is `USER:PASSWORD@HOST:PORT`, where the URL has a `//` for it.
    pub authority: Option<String>,
    /// It is escaped, except in an opaque URL.
    pub path: String,
    pub query: Query,
    /// It tells whether a `?` with nothing after it was written, which Go keeps.
    pub has_bare_mark: bool,
    pub fragment: String,
}

/// A query is the parameters that Go can read. It writes them in the order of their names.
#[derive(Clone, Default)]
pub struct Query {
    values: BTreeMap<Vec<u8>, Vec<Vec<u8>>>,
    /// It tells whether Go has skipped a parameter, for a `;` or a stray `%`.
    has_unreadable: bool,
}

impl GoUrl {
    pub fn parse(text: &str) -> Result<Self> {
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        ensure!(!text.contains(|c: char| c.is_ascii_control()), "it has a control character");
        let (scheme, rest) = split_scheme(text);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let has_bare_mark = query.is_empty() && text.ends_with('?');
        let mut url = Self {
            scheme: scheme.to_ascii_lowercase(),
            authority: None,
            path: rest.to_owned(),
            query: Query::parse(query),
            has_bare_mark,
            fragment: fragment.to_owned(),
        };
        require_valid_escapes(fragment)?;
        if url.is_opaque() {
            return Ok(url);
        }
        let mut path = rest;
        if let Some(rest) = rest.strip_prefix("//") {
            let authority;
            (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            url.authority = Some(authority.to_owned());
            require_valid_escapes(authority)?;
            require_valid_host(url.host())?;
        }
        require_valid_escapes(path)?;
        let is_as_written = |c: char| {
            c.is_ascii_alphanumeric() || PATH_MARKS.contains(c) || TOLERATED_MARKS.contains(c)
        };
        url.path = path.to_owned();
        if !path.chars().all(is_as_written) {
            url.path = escape_path(&url.decoded_path());
        }
        Ok(url)
    }

    /// Tells whether it is such as `work:org/net`, in which Go sees no host and no path.
    pub fn is_opaque(&self) -> bool {
        !self.scheme.is_empty() && self.authority.is_none() && !self.path.starts_with('/')
    }

    /// Returns the host, with its port.
    pub fn host(&self) -> &str {
        self.authority.as_deref().unwrap_or_default().rsplit('@').next().unwrap_or_default()
    }

    pub fn decoded_path(&self) -> Vec<u8> {
        percent_decode_str(&self.path).collect()
    }

    pub fn text(&self) -> String {
        let mut text = format!("{}:", self.scheme);
        if let Some(authority) = &self.authority {
            text += &format!("//{authority}");
        }
        text += &self.path;
        for (mark, part) in [('?', &self.query.text()), ('#', &self.fragment)] {
            if !part.is_empty() {
                text += &format!("{mark}{part}");
            }
        }
        text
    }
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).collect();
        let mut query = Self::default();
        for pair in text.split('&').filter(|pair| !pair.is_empty()) {
            if pair.contains(';') || require_valid_escapes(pair).is_err() {
                query.has_unreadable = true;
                continue;
            }
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            query.values.entry(decode(name)).or_default().push(decode(value));
        }
        query
    }

    /// Takes a parameter out, and returns all its values.
    pub fn take_all(&mut self, name: &str) -> Vec<String> {
        let values = self.values.remove(name.as_bytes()).unwrap_or_default();
        values.iter().map(|value| String::from_utf8_lossy(value).into_owned()).collect()
    }

    /// Takes a parameter out. Its first value counts, and an empty one is as good as none.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.take_all(name).into_iter().next().filter(|value| !value.is_empty())
    }

    /// Does the same, and leaves an empty one where it is.
    pub fn take_if_set(&mut self, name: &str) -> Option<String> {
        let first = self.values.get(name.as_bytes())?.first()?;
        if first.is_empty() { None } else { self.take(name) }
    }

    pub fn require_readable(&self) -> Result<()> {
        ensure!(!self.has_unreadable, "its query has a ; or a stray %; write %3B or %25");
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    fn text(&self) -> String {
        let encode = |part| percent_encode(part, ESCAPED_IN_QUERY).to_string().replace("%20", "+");
        let mut pairs = Vec::new();
        for (name, values) in &self.values {
            pairs.extend(values.iter().map(|value| format!("{}={}", encode(name), encode(value))));
        }
        pairs.join("&")
    }
}

/// The scheme is empty where the text starts with none.
pub fn split_scheme(text: &str) -> (&str, &str) {
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    text.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", text))
}

pub fn escape_path(path: &[u8]) -> String {
    let mut escaped = String::new();
    for &byte in path {
        if byte.is_ascii_alphanumeric() || PATH_MARKS.as_bytes().contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
    }
    escaped
}

fn require_valid_escapes(text: &str) -> Result<()> {
    let is_escape = |after: &str| after.get(..2).is_some_and(|digits| hex::decode(digits).is_ok());
    ensure!(
        text.split('%').skip(1).all(is_escape),
        "a % in it does not start an escape; write it as %25"
    );
    Ok(())
}

fn require_valid_host(host: &str) -> Result<()> {
    if let Some((_, port)) = host.rsplit_once(':').filter(|_| !host.ends_with(']'))
        && !port.is_empty()
        && port.parse::<u16>().is_err()
    {
        bail!("what follows the : after its host is not a port; write a / there");
    }
    let is_in_host = |c: char| c.is_alphanumeric() || HOST_MARKS.contains(c);
    ensure!(host.chars().all(is_in_host), "its host has a character that no host can have");
    Ok(())
}
