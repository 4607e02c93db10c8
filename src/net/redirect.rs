//! Follows redirects, for every request of a run. reqwest cannot be left to do it: it compares a
//! hop only with the one before, so that in A → B → B the second B gets A's login.
//!
//! <https://www.rfc-editor.org/rfc/rfc9110#name-redirection-3xx>

use anyhow::{Result, bail, ensure};

use super::{Method, Net, Reply, Request, Stream, Url};
use crate::support::error::problem;

const MOST_REDIRECTS: usize = 10;

impl Net {
    /// Returns the reply at the end of the redirects. `send` makes one hop.
    pub(super) fn follow(
        &self,
        first: &Request,
        send: impl Fn(&Request) -> Result<Reply<Stream>>,
    ) -> Result<Reply<Stream>> {
        let mut hop = first.clone();
        let mut has_met_tls = false;
        for _ in 0..=MOST_REDIRECTS {
            let reply = send(&hop)?;
            let Some(url) = destination(&hop, &reply)? else { return Ok(reply) };
            has_met_tls |= hop.url.has_tls();
            let host = url.authority();
            ensure!(
                url.has_tls() || !has_met_tls || self.options().allows_plain_http(&host),
                problem!("{} redirects to plain HTTP", hop.url.authority())
                    .hint(format!("to allow that, pass --plain-http {host}"))
            );
            hop = redirected(first, url)?;
        }
        bail!("the request to {} failed: too many redirects", first.url.authority())
    }
}

/// A write is never turned into a read, whose success would pass for its own.
fn destination(request: &Request, reply: &Reply<Stream>) -> Result<Option<Url>> {
    let is_redirect = match reply.status.as_u16() {
        301 | 302 | 307 | 308 => true,
        303 => matches!(request.method, Method::GET | Method::HEAD),
        _ => false,
    };
    match reply.header("location") {
        Some(location) if is_redirect => reply.link(location).map(Some),
        _ => Ok(None),
    }
}

/// Returns the first request, as it may be sent to `url`.
fn redirected(first: &Request, url: Url) -> Result<Request> {
    if is_same_host(&first.url, &url) {
        return Ok(first.clone().with_login_at(url));
    }
    ensure!(
        !first.has_secret_body,
        "{} redirects its login to {}, which is another host",
        first.url.authority(),
        url.authority()
    );
    Ok(first.clone().without_login_at(url))
}

/// Another port is another host, unless it is the usual step from plain HTTP to TLS.
fn is_same_host(first: &Url, hop: &Url) -> bool {
    first.authority() == hop.authority() && (hop.has_tls() || !first.has_tls())
}
