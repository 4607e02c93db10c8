//! Keeps credentials out of everything that is printed or stored.

use base64::prelude::{BASE64_STANDARD, Engine as _};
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

/// Removes the login and the query from every URL in the text, apart from the harmless parameters.
/// A URL that has neither stays as it is written.
pub fn redact(text: &str) -> String {
    let mut clean = String::new();
    for piece in text.split_inclusive(WORD_ENDS) {
        let word = piece.trim_end_matches(WORD_ENDS);
        clean += &redact_word(word).unwrap_or_else(|| word.to_owned());
        clean += &piece[word.len()..];
    }
    clean
}

/// Gives `None` for a word with nothing to hide.
fn redact_word(word: &str) -> Option<String> {
    if !word.contains(['@', '?']) || !word.contains('/') {
        return None;
    }
    let Some((scheme, rest)) = word.split_once("://") else { return without_query(word) };
    let before_query = rest.split('?').next().unwrap_or_default();
    // Under a scheme of no meaning, the parser leaves the host and the port as they are written.
    match Url::parse(&format!("any://{rest}")) {
        Ok(url) if !ends_inside_a_password(&url, before_query) => {
            Some(format!("{scheme}://{}", &without_secrets(url)?[Position::BeforeUsername..]))
        }
        // With no parser to go by, all before the last @ may be a login.
        _ => {
            let rest = &rest[before_query.rfind('@').map_or(0, |at| at + 1)..];
            Some(format!("{scheme}://{}", without_query(rest).as_deref().unwrap_or(rest)))
        }
    }
}

/// People paste passwords with a slash in them, and `user:123/x@host` passes for a host and a port.
fn ends_inside_a_password(url: &Url, before_query: &str) -> bool {
    let has_later_at =
        url.path().contains('@') || url.fragment().is_some_and(|text| text.contains('@'));
    has_later_at && before_query.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
}

/// For an address that is no URL, such as git's `user@host:path`.
fn without_query(address: &str) -> Option<String> {
    /// Any text parses as the path of a URL that starts so.
    const OPAQUE: &str = "any:-";
    let url = without_secrets(Url::parse(&format!("{OPAQUE}{address}")).ok()?)?;
    Some(url.as_str()[OPAQUE.len()..].to_owned())
}

/// Gives `None` for a URL that has none.
fn without_secrets(original: Url) -> Option<Url> {
    let mut url = original.clone();
    // This fails only for a URL that has no host, and so no login.
    let _ = url.set_password(None).and_then(|()| url.set_username(""));
    // The pairs stay as they are written: `query_pairs` would escape the slash in a branch's name.
    let mut pairs: Vec<&str> = original.query().unwrap_or_default().split('&').collect();
    pairs.retain(|pair| {
        pair.split_once('=').is_some_and(|(name, _)| HARMLESS_PARAMETERS.contains(&name))
    });
    if pairs.is_empty() {
        url.set_query(None);
    } else {
        url.set_query(Some(&pairs.join("&")));
    }
    if url.query() != original.query() {
        url.set_fragment(None);
    }
    (url != original).then_some(url)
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
            ("is it there? no", "is it there? no"),
        ] {
            assert_eq!(redact(text), clean);
        }
    }
}
