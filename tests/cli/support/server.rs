//! A loopback server for one test, which keeps what it was asked.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::ServerConfig;

use crate::upstream::http::{self, Request, Response};
use crate::upstream::identity::CERTIFICATES;

pub struct Server {
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// An `Authorization` value for `USER:PASSWORD`.
pub fn basic(login: &str) -> String {
    format!("Basic {}", encoded(login))
}

/// `USER:PASSWORD` as Docker stores it.
pub fn encoded(login: &str) -> String {
    BASE64_STANDARD.encode(login)
}

pub fn redirect(status: u16, location: &str) -> Response {
    Response::new(status, "").with("Location", location)
}

impl Server {
    pub fn plain(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::start(None, answer)
    }

    pub fn with_tls(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::start(Some(CERTIFICATES.server.clone()), answer)
    }

    fn start(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let log = requests.clone();
        let host = http::serve(tls, move |request| {
            log.lock().unwrap().push(request.clone());
            answer(request)
        });
        Self { host, requests }
    }

    /// What it was asked since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// The `Authorization` of each request since the last call.
    pub fn take_logins(&self) -> Vec<Option<String>> {
        let login = |request: &Request| request.header("authorization").map(str::to_owned);
        self.take_requests().iter().map(login).collect()
    }
}
