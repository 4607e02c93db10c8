//! Which faults pass, and how long to wait for them.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBuilder};

use super::proxy::Peer;
use super::{Net, Reply, Stream, redact};
use crate::support::error::{Problem, find, problem};

const MOST_ATTEMPTS: u32 = 6;
/// This limit is for faults that seldom pass, or that take long to show.
const FEW_ATTEMPTS: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A transient fault is one that another attempt may not meet.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Transient {
    message: String,
    retry_after: Option<Duration>,
    attempts: u32,
    proxy_hint: Option<String>,
}

impl Transient {
    pub fn new(message: String) -> Self {
        Self { message, retry_after: None, attempts: MOST_ATTEMPTS, proxy_hint: None }
    }

    fn at(peer: &Peer, message: String) -> Self {
        Self { proxy_hint: peer.proxy_hint(), ..Self::new(message) }
    }

    pub(super) fn stalled(peer: &Peer, timeout: Duration) -> Self {
        let seconds = timeout.as_secs();
        let message = format!("the transfer with {peer} stalled: nothing moved for {seconds} s");
        Self { attempts: FEW_ATTEMPTS, ..Self::at(peer, message) }
    }
}

/// A backoff is the growing wait between the attempts at one thing.
pub(super) struct Backoff {
    delays: backon::ExponentialBackoff,
    attempts: u32,
}

impl Backoff {
    pub fn new() -> Self {
        let delays = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_jitter()
            .without_max_times();
        Self { delays: delays.build(), attempts: 0 }
    }

    /// Waits if the error is worth another attempt, and otherwise returns it.
    pub fn wait_or_give_up(&mut self, net: &Net, error: anyhow::Error) -> Result<()> {
        let Some(fault) = find::<Transient>(&error) else { return Err(error) };
        self.attempts += 1;
        let delay = self.delays.next().max(fault.retry_after).unwrap_or_default();
        let give_up = |why: String| {
            let usual = "check the network and the proxy variables, or run again later";
            problem!("{fault} ({why})").hint(fault.proxy_hint.as_deref().unwrap_or(usual))
        };
        if self.attempts >= fault.attempts {
            return Err(give_up(format!("gave up after {} attempts", self.attempts)).into());
        }
        if delay > LONGEST_WAIT {
            return Err(give_up(format!(
                "its Retry-After asks for a wait of {} s",
                delay.as_secs()
            ))
            .into());
        }
        (net.0.on_retry)(delay, fault);
        std::thread::sleep(delay);
        Ok(())
    }
}

impl Net {
    pub fn retrying<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut backoff = Backoff::new();
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(error) => backoff.wait_or_give_up(self, error)?,
            }
        }
    }
}

pub(super) fn unless_passing(reply: Reply<Stream>) -> Result<Reply<Stream>> {
    if !matches!(reply.status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504) {
        return Ok(reply);
    }
    let retry_after = reply.header("retry-after").and_then(|value| {
        let until_date =
            || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
        value.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
    });
    let mut fault =
        Transient { retry_after, ..Transient::at(&reply.peer, reply.refusal().message) };
    // Image registries explain themselves in JSON; an HTML error page would only be noise.
    if let Ok(body) = reply.read_whole(1000).and_then(|reply| reply.json::<serde_json::Value>()) {
        fault.message += &format!(": {}", redact(&body.to_string()));
    }
    Err(fault.into())
}

/// Says what went wrong below HTTP, without the URL, which may hold a token.
pub(super) fn classify(peer: &Peer, error: reqwest::Error) -> anyhow::Error {
    let host = &peer.host;
    let is_connect = error.is_connect();
    let is_final = error.is_builder();
    let error = anyhow::Error::from(error.without_url());
    let cause = error.root_cause();
    let (message, attempts) = if is_connect {
        (format!("cannot reach {peer}: {cause}"), FEW_ATTEMPTS)
    } else {
        (format!("lost the connection to {peer}: {cause}"), MOST_ATTEMPTS)
    };
    let problem = match find::<rustls::Error>(&error) {
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented) => {
            Problem::new(message)
                .hint("if the host has a private CA, pass it with --ca-file or SSL_CERT_FILE")
        }
        // What a server that speaks plain HTTP answers to a TLS greeting.
        Some(rustls::Error::InvalidMessage(_)) => Problem::new(message)
            .hint(format!("if this is an image registry without TLS, pass --plain-http {host}")),
        _ if is_final => problem!("the request to {peer} failed: {cause}"),
        _ => return Transient { attempts, ..Transient::at(peer, message) }.into(),
    };
    problem.caused_by(error).into()
}
