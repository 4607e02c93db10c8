//! Keeps credentials out of everything that is printed or stored.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Position, Url};

/// A secret is a token or a password. It has neither `Display` nor `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// An `Authorization` value.
    pub fn bearer(token: &str) -> Self {
        Self(format!("Bearer {token}"))
    }

    /// An `Authorization` value.
    pub fn basic(user: &str, password: &str) -> Self {
        Self(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// The parameters that name a revision, and no secret.
const HARMLESS_PARAMETERS: [&str; 3] = ["ref", "version", "archive"];
const WORD_ENDS: [char; 4] = [' ', '\n', '\'', '"'];

/// All but the marks that bound a URL's login, host and parameters.
const PLAIN_TEXT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b':')
    .remove(b'/')
    .remove(b'@')
    .remove(b'?')
    .remove(b'&')
    .remove(b'=')
    .remove(b'[')
    .remove(b']');

/// Removes the login and the query from every URL in the text, apart from the harmless parameters.
/// All else stays as it is written, since callers go on to look for hosts and for secrets in it.
pub fn redact(text: &str) -> String {
    let mut clean = String::new();
    for piece in text.split_inclusive(WORD_ENDS) {
        let word = piece.trim_end_matches(WORD_ENDS);
        if word.contains('/') && word.contains(['@', '?']) {
            clean += &unescape(&redact_word(&escape(word)));
        } else {
            clean += word;
        }
        clean += &piece[word.len()..];
    }
    clean
}

/// Keeps the parser from tidying the text, and from ending a secret at a `#`. It is done twice, as
/// the parser takes `%2E` for the dot of `/./`.
fn escape(word: &str) -> String {
    let once = utf8_percent_encode(word, PLAIN_TEXT).to_string();
    utf8_percent_encode(&once, PLAIN_TEXT).to_string()
}

fn unescape(word: &str) -> String {
    let once = percent_decode_str(word).decode_utf8_lossy();
    percent_decode_str(&once).decode_utf8_lossy().into_owned()
}

fn redact_word(word: &str) -> String {
    let (scheme, rest) = match word.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('?') => (scheme, rest),
        _ => return without_query(word),
    };
    let (login, _) =
        rest.split('?').next().and_then(|text| text.rsplit_once('@')).unwrap_or_default();
    // Under a scheme of no meaning, the parser keeps a host's letter case and a default port.
    match Url::parse(&format!("any://{rest}")) {
        // People paste passwords with a slash in them, and `user:123/x@host` passes for a URL.
        Ok(url) if !(url.path().contains('@') && login.contains(':')) => {
            format!("{scheme}://{}", &without_secrets(url)[Position::BeforeUsername..])
        }
        _ => format!("{scheme}://{}", without_query(rest[login.len()..].trim_start_matches('@'))),
    }
}

/// For an address that is no URL, such as git's `user@host:path`.
fn without_query(address: &str) -> String {
    /// Any text parses as the path of a URL that starts so.
    const OPAQUE: &str = "any:-";
    match Url::parse(&format!("{OPAQUE}{address}")) {
        Ok(url) => without_secrets(url).as_str()[OPAQUE.len()..].to_owned(),
        Err(_) => String::new(),
    }
}

fn without_secrets(mut url: Url) -> Url {
    // This fails only for a URL that has no host, and so no login.
    let _ = url.set_password(None).and_then(|()| url.set_username(""));
    let mut kept = Vec::new();
    for pair in url.query().unwrap_or_default().split('&') {
        if pair.split_once('=').is_some_and(|(name, _)| HARMLESS_PARAMETERS.contains(&name)) {
            kept.push(pair);
        }
    }
    let query = kept.join("&");
    url.set_query(if query.is_empty() { None } else { Some(&query) });
    url
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn logins_and_queries_are_removed() {
        for (text, clean) in [
            (
                "git::https://oauth2:s3c/r@t@git.example/a.git//b?sshkey=x&ref=v1",
                "git::https://git.example/a.git//b?ref=v1",
            ),
            (
                "fatal: unable to access 'https://s3cret@git.example/a/': 403",
                "fatal: unable to access 'https://git.example/a/': 403",
            ),
            ("git@git.example:a/b.git?sshkey=s3cret", "git@git.example:a/b.git"),
            (
                "https://files.example/a@1/b.zip?X-Signature=s3cret",
                "https://files.example/a@1/b.zip",
            ),
            ("https://ci:123/s3cret@Git.Example:443/a", "https://Git.Example:443/a"),
            ("https://git.example/ä.git?ref=feature/x", "https://git.example/ä.git?ref=feature/x"),
            ("(https://[::1]:8443/a?token=s3#cret", "(https://[::1]:8443/a"),
            ("https://ci:s3cret@git.example:port/a", "https://git.example:port/a"),
            ("ssh://git@git.example:a/b.git", "ssh://git.example:a/b.git"),
            ("/files/a.zip?token=s3cret", "/files/a.zip"),
            ("s3.example/a.zip?key=s3cret&endpoint=https://x.example", "s3.example/a.zip"),
            (
                "https://git.example/a.git?ref=issue#12&sshkey=s3cret",
                "https://git.example/a.git?ref=issue#12",
            ),
            ("https://git.example/a.git#main?sshkey=s3cret", "https://git.example/a.git#main"),
            ("https://s3cret#x@git.example/a.git", "https://git.example/a.git"),
            (
                "ssh://git@пример.example/${a}%20b//./../c?ref=ä",
                "ssh://пример.example/${a}%20b//./../c?ref=ä",
            ),
            ("is it there? no", "is it there? no"),
        ] {
            assert_eq!(redact(text), clean);
        }
    }
}
