//! HTTP URLs, which may hold a login or a signed query.

use std::fmt;
use std::str::FromStr;

use super::WrittenUrl;
use crate::support::error::{Problem, problem};

/// This is an `http` or `https` URL. It is displayed without its login and its query.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Url(url::Url);

impl FromStr for Url {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        WrittenUrl::new(text).require_clear_login()?;
        text.parse().ok().and_then(Self::new).ok_or_else(|| problem!("it is not an https:// URL"))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        WrittenUrl::new(self.expose()).fmt(f)
    }
}

// The setters of `url::Url` fail only for a URL without a host, which these always have.
impl Url {
    fn new(url: url::Url) -> Option<Self> {
        matches!(url.scheme(), "http" | "https").then_some(Self(url))
    }

    pub fn expose(&self) -> &str {
        self.0.as_str()
    }

    pub fn has_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn has_login(&self) -> bool {
        !self.0.username().is_empty() || self.0.password().is_some()
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn port(&self) -> u16 {
        self.0.port_or_known_default().unwrap_or_default()
    }

    /// Returns the host, with its port unless that is the scheme's own.
    pub fn authority(&self) -> String {
        match self.0.port() {
            Some(port) => format!("{}:{port}", self.host()),
            None => self.host().to_owned(),
        }
    }

    pub fn origin(&self) -> url::Origin {
        self.0.origin()
    }

    pub fn path(&self) -> &str {
        self.0.path()
    }

    /// Returns `None` where the link is malformed, or leads to another protocol.
    pub fn join(&self, link: &str) -> Option<Self> {
        self.0.join(link).ok().and_then(Self::new)
    }

    /// Takes this URL for a folder, whether or not it ends in a slash, and escapes each segment.
    pub fn below<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        Self(url)
    }

    pub fn with_parameter(mut self, name: &str, value: &str) -> Self {
        self.0.query_pairs_mut().append_pair(name, value);
        self
    }

    pub fn with_tls(mut self) -> Self {
        let _ = self.0.set_scheme("https");
        self
    }

    pub fn with_login_of(mut self, other: &Self) -> Self {
        let _ = self.0.set_username(other.0.username());
        let _ = self.0.set_password(other.0.password());
        self
    }

    /// Returns all that tells one file from another, which a login does not. The query may be a
    /// secret.
    pub fn expose_without_login(&self) -> (String, Option<&str>) {
        (self.0.origin().ascii_serialization() + self.0.path(), self.0.query())
    }
}
