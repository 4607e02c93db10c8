//! Tokens and passwords, which cannot be printed.

use base64::prelude::{BASE64_STANDARD, Engine as _};

/// A secret is a token or a password. It has neither `Display` nor `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn bearer(token: &str) -> Self {
        Self(format!("Bearer {token}"))
    }

    pub fn basic(user: &str, password: &str) -> Self {
        Self(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}
