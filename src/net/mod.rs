//! The HTTP client. It runs on tokio and offers blocking calls, so that hashing and inflating
//! happen on the callers' threads and never hold up a connection.

mod body;
mod download;
mod message;
mod no_proxy;
mod proxy;
mod redact;
mod redirect;
mod retry;
mod secret;
pub mod tls;
mod url;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
pub use reqwest::{Method, StatusCode, header};

use self::body::Exchange;
pub use self::body::Stream;
pub use self::download::{DownloadFailed, Resumable};
pub use self::message::{Reply, Request};
pub use self::no_proxy::is_loopback;
pub use self::proxy::{Proxies, Proxy};
pub use self::redact::{WrittenUrl, redact};
pub use self::retry::Transient;
pub use self::secret::Secret;
pub use self::url::Url;
use crate::support::limits;
use crate::support::parallel::{Gate, OnceMap, Pass, TryOnce};

#[derive(Clone)]
pub struct Options {
    /// These are trusted beside the system's roots.
    pub ca_files: Vec<PathBuf>,
    pub plain_http: Vec<String>,
    pub proxies: Proxies,
    /// This is the limit for one host, in each direction.
    pub connections: usize,
    pub stall_timeout: Duration,
}

/// This hears of each wait before another attempt, and of the fault that caused it.
pub type OnRetry = Box<dyn Fn(Duration, &Transient) + Send + Sync>;

/// This is the one HTTP client of a run.
#[derive(Clone)]
pub struct Net(Arc<Shared>);

struct Shared {
    runtime: tokio::runtime::Handle,
    options: Options,
    on_retry: OnRetry,
    client: TryOnce<reqwest::Client>,
    gates: OnceMap<(String, Direction), Arc<Gate>>,
}

/// An upload may be fed by a download from the same host, so they must not wait for each other.
#[derive(PartialEq, Eq, Hash)]
enum Direction {
    Down,
    Up,
}

impl Options {
    pub fn allows_plain_http(&self, host: &str) -> bool {
        self.plain_http.iter().any(|named| named.eq_ignore_ascii_case(host))
    }
}

impl Net {
    pub fn new(runtime: tokio::runtime::Handle, options: Options, on_retry: OnRetry) -> Self {
        Self(Arc::new(Shared {
            runtime,
            options,
            on_retry,
            client: TryOnce::default(),
            gates: OnceMap::default(),
        }))
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// Sends a request, again after passing faults, and reads the whole reply of any other status.
    pub fn send(&self, request: &Request) -> Result<Reply> {
        self.retrying(|| self.open(request)?.read_whole(limits::METADATA_BYTES))
    }

    /// Makes one attempt. A passing fault is a `Transient` error.
    pub fn open(&self, request: &Request) -> Result<Reply<Stream>> {
        self.follow(request, |hop| {
            let pass = self.enter(&hop.url, Direction::Down);
            let sending = self.prepare(hop)?;
            let stall = self.0.options.stall_timeout;
            let outcome = self
                .0
                .runtime
                .block_on(async { tokio::time::timeout(stall, sending.send()).await });
            self.receive(hop, outcome.map_or(Exchange::Stalled, Exchange::Ended), pass)
        })
    }

    /// Makes one attempt to send `size` bytes, which `content` writes on the calling thread.
    pub fn upload(
        &self,
        request: &Request,
        size: u64,
        content: &dyn Fn(&mut dyn Write) -> Result<()>,
    ) -> Result<Reply<Stream>> {
        self.follow(request, |hop| {
            let pass = self.enter(&hop.url, Direction::Up);
            let sending = self.prepare(hop)?.header(header::CONTENT_LENGTH, size);
            let outcome =
                body::send(&self.0.runtime, sending, self.0.options.stall_timeout, content)?;
            self.receive(hop, outcome, pass)
        })
    }

    fn enter(&self, url: &Url, direction: Direction) -> Pass {
        self.0
            .gates
            .get((url.authority(), direction), || Gate::new(self.0.options.connections))
            .enter(0)
    }

    fn prepare(&self, request: &Request) -> Result<reqwest::RequestBuilder> {
        let client = self.0.client.get(|| self.connect())?;
        let sending = client
            .request(request.method.clone(), request.url.expose())
            .headers(request.headers.clone());
        Ok(match &request.body {
            Some(body) => sending.body(body.clone()),
            None => sending,
        })
    }

    fn receive(&self, request: &Request, exchange: Exchange, pass: Pass) -> Result<Reply<Stream>> {
        let stall = self.0.options.stall_timeout;
        let peer = self.0.options.proxies.peer(&request.url);
        let response = match exchange {
            Exchange::Ended(Ok(response)) => response,
            Exchange::Ended(Err(error)) => return Err(retry::classify(&peer, error)),
            Exchange::Stalled => return Err(Transient::stalled(&peer, stall).into()),
        };
        let status = response.status();
        let headers = response.headers().clone();
        retry::unless_passing(Reply {
            status,
            url: request.url.clone(),
            headers,
            body: Stream::new(&self.0.runtime, response, peer.clone(), stall, pass),
            peer,
        })
    }

    fn connect(&self) -> Result<reqwest::Client> {
        let client = reqwest::Client::builder()
            .user_agent(concat!("tfbake/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(tls::config(&self.0.options.ca_files)?)
            .proxy(self.0.options.proxies.for_client())
            .redirect(reqwest::redirect::Policy::none());
        client.build().context("cannot set up the HTTP client")
    }
}
