//! Keeps credentials out of everything that is printed or stored.

use base64::prelude::{BASE64_STANDARD, Engine as _};

/// Has neither `Display` nor `Debug`.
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

/// Removes the login and the query from every URL in the text, apart from the few parameters that
/// name a revision.
pub fn redact(text: &str) -> String {
    text.split_inclusive([' ', '\n', '\'', '"']).map(redact_word).collect()
}

fn redact_word(word: &str) -> String {
    let (word, ending) = word.split_at(word.trim_end_matches([' ', '\n', '\'', '"']).len());
    let (place, query) =
        word.split_once('?').filter(|(place, _)| place.contains('/')).unwrap_or((word, ""));
    let mut clean = match place.split_once("://") {
        // The last @, as a password may hold a slash or an @ that nobody escaped.
        Some((scheme, rest)) => match rest.rsplit_once('@') {
            Some((login, after)) if login.contains(':') || !login.contains('/') => {
                format!("{scheme}://{after}")
            }
            _ => place.to_owned(),
        },
        None => place.to_owned(),
    };
    let is_harmless =
        |pair: &&str| ["ref=", "version=", "archive="].iter().any(|name| pair.starts_with(name));
    let kept: Vec<&str> = query.split('&').filter(is_harmless).collect();
    if !kept.is_empty() {
        clean = format!("{clean}?{}", kept.join("&"));
    }
    clean + ending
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
            ("is it there? no", "is it there? no"),
        ] {
            assert_eq!(redact(text), clean);
        }
    }
}
