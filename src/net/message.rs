//! Requests and replies.

use anyhow::{Context, Result};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;

use super::proxy::Peer;
use super::{Secret, Stream, Url, WrittenUrl};
use crate::support::error::{Problem, problem};
use crate::support::files;

/// A request is an HTTP request that can be sent more than once.
#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Option<bytes::Bytes>,
    pub(super) has_secret_body: bool,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: None, has_secret_body: false }
    }

    pub fn get(url: &Url) -> Self {
        Self::new(Method::GET, url.clone())
    }

    /// Adds a header whose value tfbake has composed, and leaves out one that is not valid.
    pub fn header(mut self, name: HeaderName, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers.insert(name, value);
        }
        self
    }

    pub fn authorization(mut self, credential: Option<&Secret>) -> Result<Self> {
        if let Some(credential) = credential {
            let mut value = HeaderValue::from_str(credential.expose()).map_err(|_| {
                problem!(
                    "the token for {} contains a line break or another control character",
                    self.url.authority()
                )
            })?;
            value.set_sensitive(true);
            self.headers.insert(header::AUTHORIZATION, value);
        }
        Ok(self)
    }

    pub fn body(mut self, media_type: &str, bytes: impl Into<bytes::Bytes>) -> Self {
        let bytes = bytes.into();
        self = self
            .header(header::CONTENT_TYPE, media_type)
            .header(header::CONTENT_LENGTH, &bytes.len().to_string());
        Self { body: Some(bytes), ..self }
    }

    /// Sends a form with a credential in it, which no redirect can take to another host.
    pub fn secret_form(self, form: &Secret) -> Self {
        let request = self.body("application/x-www-form-urlencoded", form.expose().to_owned());
        Self { has_secret_body: true, ..request }
    }

    /// Returns the same request for another URL, which gets the login of this one unless it has its
    /// own.
    pub(super) fn with_login_at(self, url: Url) -> Self {
        let url = if url.has_login() { url } else { url.with_login_of(&self.url) };
        Self { url, ..self }
    }

    pub(super) fn without_login_at(mut self, url: Url) -> Self {
        self.headers.remove(header::AUTHORIZATION);
        Self { url, ..self }
    }
}

/// A reply is an HTTP response with its body: whole by default, or a `Stream`.
#[derive(Clone)]
pub struct Reply<B = Vec<u8>> {
    pub status: StatusCode,
    /// This is the URL after redirects, with its login, which a relative link keeps.
    pub url: Url,
    pub(super) headers: HeaderMap,
    pub body: B,
    pub(super) peer: Peer,
}

impl<B> Reply<B> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).next()
    }

    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> + use<'_, B> {
        self.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }

    /// Resolves a link in the reply, which may not lead to another protocol.
    pub fn link(&self, reference: &str) -> Result<Url> {
        self.url.join(reference).with_context(|| {
            let reference = WrittenUrl::new(reference);
            format!("{} links to \"{reference}\", which is not an HTTP URL", self.url)
        })
    }

    /// Returns the status as messages give it, with the proxy that it may have come from.
    pub fn outcome(&self) -> String {
        match &self.peer.proxy {
            Some(proxy) => format!("{} through {proxy}", self.status),
            None => self.status.to_string(),
        }
    }

    /// Returns a hint where the proxy itself may have refused. Those of many companies can do so
    /// under TLS too.
    pub fn proxy_hint(&self) -> Option<String> {
        match self.status {
            StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::FORBIDDEN => {
                self.peer.proxy_hint()
            }
            _ => None,
        }
    }

    pub fn refusal(&self) -> Problem {
        let mut problem = problem!("{} answered {}", self.url, self.outcome());
        problem.hint = self.proxy_hint();
        problem
    }
}

impl Reply<Stream> {
    pub fn read_whole(self, limit: u64) -> Result<Reply> {
        let body = files::read_limited(self.body, limit)
            .with_context(|| format!("cannot read the reply of {}", self.url))?;
        Ok(Reply {
            status: self.status,
            url: self.url,
            headers: self.headers,
            body,
            peer: self.peer,
        })
    }
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .with_context(|| format!("the reply of {} is not the expected JSON", self.url))
    }
}
