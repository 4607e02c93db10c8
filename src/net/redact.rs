//! Takes logins and queries out of URLs, before they are printed.
//!
//! No URL parser can do it: people paste passwords with `/`, `?`, `#` or a space in them, and a
//! parser then refuses the text, or takes the password for a host and a path.

use std::fmt;
use std::net::Ipv4Addr;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::support::error::{Problem, problem};

/// These are the parameters that name a revision, and no secret.
const HARMLESS_PARAMETERS: [&str; 3] = ["ref", "version", "archive"];
const AUTHORITY_ENDS: [char; 4] = ['/', '\\', '?', '#'];
/// This is the start of git's `git@HOST:PATH`, which is no secret.
const GIT_USER: &str = "git@";
const HIDDEN: &str = "…";

/// A written URL is text that should be a URL, and may hold a secret. It need not parse. It is
/// displayed without its login and its query, so the displayed form cannot tell two of them apart.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct WrittenUrl(String);

struct Parts<'a> {
    /// This is `git::https://` or the like, or nothing.
    scheme: &'a str,
    login: Option<&'a str>,
    /// It includes the port.
    host: &'a str,
    /// This is the path, the query and the fragment.
    rest: &'a str,
}

impl WrittenUrl {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Returns the host of a URL, with its port, or that of `HOST:PATH`. Returns `None` for a place
    /// on this machine.
    pub fn host(&self) -> Option<String> {
        let parts = Parts::of(&self.0);
        let host = if parts.has_unescaped_login() {
            HIDDEN
        } else if parts.scheme.ends_with("://") {
            parts.host
        } else {
            parts.host.split(':').next()?.trim_start_matches(GIT_USER)
        };
        if host.is_empty() { None } else { Some(host.to_lowercase()) }
    }

    pub fn is_http(&self) -> bool {
        matches!(Parts::of(&self.0).scheme, "http://" | "https://")
    }

    /// Tells whether it has a login. A folder such as `modules@2/net` has none.
    pub fn has_login(&self) -> bool {
        let parts = Parts::of(&self.0);
        let is_at_host = parts.scheme.ends_with("://") || is_full_host(parts.host);
        (parts.login.is_some() && is_at_host) || self.has_password() || parts.has_unescaped_login()
    }

    pub fn is_url_with_login(&self) -> bool {
        Parts::of(&self.0).scheme.ends_with("://") && self.has_login()
    }

    pub fn has_password(&self) -> bool {
        Parts::of(&self.0).login.is_some_and(|login| login.contains(':'))
    }

    /// Returns a login that has no password. It may be a token all the same.
    pub fn expose_lone_user(&self) -> Option<&str> {
        Parts::of(&self.0).login.filter(|login| !login.contains(':'))
    }

    /// Returns all that tells one place from another. A login does not, and may change with each
    /// job.
    pub fn expose_without_login(&self) -> String {
        let Parts { scheme, host, rest, .. } = Parts::of(&self.0);
        [scheme, host, rest].concat()
    }

    /// Returns the URL as Go passes it on, with each `@` of its login escaped. Go refuses the other
    /// marks.
    pub fn as_go_reads_it(&self) -> Result<Self, Problem> {
        self.require_clear_login()?;
        let Parts { scheme, login: Some(login), host, rest } = Parts::of(&self.0) else {
            return Ok(self.clone());
        };
        if !login.chars().all(|c| c.is_ascii_alphanumeric() || "-._:~!$&'()*+,;=%@".contains(c)) {
            return Err(problem!(
                "the engines refuse the login in the URL: percent-escape it, such as a space as %20"
            ));
        }
        Ok(Self(format!("{scheme}{}@{host}{rest}", login.replace('@', "%40"))))
    }

    /// Redacts the output of a program that was given this URL, and may repeat its login in any
    /// form.
    pub fn redact_in(&self, text: &str) -> String {
        let Some(login) = Parts::of(&self.0).login else { return redact(text) };
        let decoded = percent_decode_str(login).decode_utf8_lossy();
        redact(&text.replace(&format!("{login}@"), "").replace(&format!("{decoded}@"), ""))
    }

    /// Fails where a part of the login would be taken for the host, to be looked up and printed.
    pub fn require_clear_login(&self) -> Result<(), Problem> {
        if Parts::of(&self.0).has_unescaped_login() {
            return Err(problem!(
                "the URL is malformed at an @: in a login, write / as %2F, ? as %3F and # as %23; \
                 after the host, write @ as %40"
            ));
        }
        Ok(())
    }
}

impl fmt::Display for WrittenUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Parts::of(&self.0).fmt(f)
    }
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Self {
        let (scheme, address) = text.split_at(scheme_length(text));
        let is_scp = !scheme.ends_with("://") && address.starts_with(GIT_USER);
        let end = match address.find(':') {
            Some(colon) if is_scp => colon,
            _ => address.find(AUTHORITY_ENDS).unwrap_or(address.len()),
        };
        let (authority, rest) = address.split_at(end);
        match authority.rsplit_once('@') {
            Some((login, host)) if !is_scp => Self { scheme, login: Some(login), host, rest },
            _ => Self { scheme, login: None, host: authority, rest },
        }
    }

    /// Tells whether an `@` after the host is more likely to end a login than to be part of the
    /// path.
    fn has_unescaped_login(&self) -> bool {
        if !self.own_rest().contains('@') || self.is_path() {
            return false;
        }
        let (_, port) = split_port(self.host);
        // A folder such as `/@corp.example/` is a scope, as npm has them.
        let is_scope = port.is_some() && self.own_rest().contains("/@");
        port_is_malformed(self.host)
            || (!is_full_host(self.host) && self.names_another_host() && !is_scope)
    }

    /// Returns the rest up to the parameters that may have an `@` of their own: a branch, and a
    /// checksum file's URL.
    fn own_rest(&self) -> &str {
        let starts = ["?ref=", "&ref=", "checksum=file:"].map(|start| self.rest.find(start));
        &self.rest[..starts.into_iter().flatten().min().unwrap_or(self.rest.len())]
    }

    fn is_path(&self) -> bool {
        let may_lack_host = matches!(self.scheme, "" | "git::") || self.scheme.ends_with("file://");
        may_lack_host && self.host.is_empty() && self.login.is_none()
    }

    fn names_another_host(&self) -> bool {
        let mut after_each_at = self.own_rest().split('@').skip(1);
        let is_host =
            |text: &str| is_full_host(text) || (text.contains(':') && !port_is_malformed(text));
        after_each_at.any(|text| text.split_once('/').is_some_and(|(start, _)| is_host(start)))
    }
}

impl fmt::Display for Parts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scheme)?;
        if self.has_unescaped_login() {
            return f.write_str(HIDDEN);
        }
        f.write_str(self.host)?;
        let rest = self.rest.split('#').next().unwrap_or_default();
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let may_be_login =
            !self.is_path() && (!is_full_host(self.host) || self.names_another_host());
        match path.rsplit_once('@') {
            Some((_, after)) if may_be_login => write!(f, "/{HIDDEN}@{after}")?,
            _ => f.write_str(path)?,
        }
        let mut separator = '?';
        for pair in query.split(['&', '?']) {
            if pair.split_once('=').is_some_and(|(name, _)| HARMLESS_PARAMETERS.contains(&name)) {
                write!(f, "{separator}{pair}")?;
                separator = '&';
            }
        }
        Ok(())
    }
}

/// Returns the length of `GETTER::`, `HELPER::` and `SCHEME://`, where the text starts with any.
fn scheme_length(text: &str) -> usize {
    let mut length = 0;
    for end in ["::", "::", "://"] {
        let after_name = text[length..].trim_start_matches(is_in_scheme);
        if let Some(rest) = after_name.strip_prefix(end) {
            length = text.len() - rest.len();
        }
    }
    length
}

fn is_in_scheme(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+-".contains(c)
}

fn split_port(host: &str) -> (&str, Option<&str>) {
    match host.rsplit_once(':') {
        Some((name, port)) if !host.ends_with(']') => (name, Some(port)),
        _ => (host, None),
    }
}

fn port_is_malformed(host: &str) -> bool {
    split_port(host).1.is_some_and(|port| port.parse::<u16>().is_err())
}

/// Tells whether this can only be a host. A bare name could also be a user's, or the start of a
/// token.
fn is_full_host(host: &str) -> bool {
    let (name, _) = split_port(host.strip_prefix(GIT_USER).unwrap_or(host));
    let is_name = name.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c));
    let has_domain =
        name.rsplit_once('.').is_some_and(|(_, top)| top.starts_with(char::is_alphabetic));
    let is_address =
        name.parse::<Ipv4Addr>().is_ok() || name.starts_with("[") && name.ends_with(']');
    !port_is_malformed(host) && (is_name && has_domain || is_address || name == "localhost")
}

/// Redacts each URL in the words of a server or of another program.
pub fn redact(text: &str) -> String {
    let is_word_end = |c: char| c.is_whitespace() || c == '"';
    let mut clean = String::new();
    for piece in text.split_inclusive(is_word_end) {
        let word = piece.trim_end_matches(|c| is_word_end(c) || "'`:,)".contains(c));
        let url = word.trim_start_matches(['\'', '`', '(']);
        if !url.contains('/') || !url.contains(['@', '?']) {
            clean += piece;
            continue;
        }
        let start = match url.split_once("://") {
            Some((before, _)) if !before.contains('?') => {
                before.trim_end_matches(is_in_scheme).len()
            }
            _ => 0,
        };
        clean += &word[..word.len() - url.len() + start];
        clean += &Parts::of(&url[start..]).to_string();
        clean += &piece[word.len()..];
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::{WrittenUrl, redact};

    #[test]
    fn a_url_is_shown_without_its_login_and_its_query() {
        for (text, shown) in [
            (
                "git::https://ci:s3c'r @t@git.example/a.git//b?sshkey=x&ref=v1",
                "git::https://git.example/a.git//b?ref=v1",
            ),
            (
                "git@git.example:a/b.git?sshkey=s3cret&ref=net@1.0",
                "git@git.example:a/b.git?ref=net@1.0",
            ),
            (
                "git::ssh://git@git.example/a.git?ref=net@1.0",
                "git::ssh://git.example/a.git?ref=net@1.0",
            ),
            (
                "https://ci:x@a.example/m.zip?checksum=file:https://ci:x@a.example/sums",
                "https://a.example/m.zip",
            ),
            ("s3cret@github.com/a/b", "github.com/a/b"),
            (
                "https://files.example/a@1/b.zip?X-Signature=s3cret",
                "https://files.example/a@1/b.zip",
            ),
            ("https://localhost:8443/a@1.2.0/b.zip", "https://localhost:8443/a@1.2.0/b.zip"),
            ("git::file:///srv/job@tmp/a.git", "git::file:///srv/job@tmp/a.git"),
            ("https://[::1]:8443/a?token=s3#cret", "https://[::1]:8443/a"),
            ("https://ci:s3cret@git.example:port/a", "https://git.example:port/a"),
            ("s3.example/a.zip?key=s3cret&endpoint=https://x.example", "s3.example/a.zip"),
            (
                "ssh://git@пример.example/${a}%20b//./../c?ref=ä",
                "ssh://пример.example/${a}%20b//./../c?ref=ä",
            ),
            (
                "git::ssh://git@work/a.git?ref=jo@corp.example/fix",
                "git::ssh://work/a.git?ref=jo@corp.example/fix",
            ),
            (
                "git::https://git.example/a.git?ref=v1?sshkey=s3cret",
                "git::https://git.example/a.git?ref=v1",
            ),
            // These may be what they seem, or have a slash in their password.
            ("https://nexus:8081/@corp.example/b.zip", "https://nexus:8081/…@corp.example/b.zip"),
            ("https://ci:x@a.example/jo@corp.example/b", "https://a.example/…@corp.example/b"),
            ("https://nexus:8081/s3cret@gitea/b.zip", "https://nexus:8081/…@gitea/b.zip"),
            ("https://ci.bot:1/s3cret@git.example/b", "https://ci.bot:1/…@git.example/b"),
        ] {
            let url = WrittenUrl::new(text);
            assert_eq!(url.to_string(), shown);
            assert!(url.require_clear_login().is_ok(), "{text}");
        }
    }

    #[test]
    fn a_login_that_ends_the_host_early_is_refused_and_not_shown() {
        for login in [
            "ci:s3c/ret",
            "ci:123/s3cret",
            "ci:?s3cret",
            "s3c#ret",
            "ci:s3@cr/et",
            "s3c//ret",
            "ci:s3c\\ret",
        ] {
            for host in ["git.example", "gitea:3000"] {
                let url = WrittenUrl::new(format!("https://{login}@{host}/a?token=a@b"));
                assert_eq!(url.to_string(), "https://…");
                assert!(url.require_clear_login().is_err(), "{login}");
            }
        }
    }

    #[test]
    fn urls_are_found_among_other_words() {
        for (text, clean) in [
            (
                "unable to access 'https://s3'cret@git.example/a/': 403",
                "unable to access 'https://git.example/a/': 403",
            ),
            (
                r#"{"a":"/a.zip?token=s3cret","b":"url=https://ci:s3cret@b.example/"}"#,
                r#"{"a":"/a.zip","b":"url=https://b.example/"}"#,
            ),
            ("git@git.example: is it there? no", "git@git.example: is it there? no"),
        ] {
            assert_eq!(redact(text), clean);
        }
    }
}
