//! The helper as an HTTP proxy: it answers for the baked modules, and passes on all else. It ends TLS
//! only for the hosts that it stands in for.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::body::Incoming;
use hyper::header::{HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use reqwest::Body;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::door::Door;
use super::routes::{self, Routes};
use super::upstream::{Upstream, path_of};
use crate::net::{Url, tls};

/// A firewall that drops packets gives no answer at all.
const TIME_FOR_DISCOVERY: Duration = Duration::from_secs(5);

/// A proxy serves one helper's listener.
pub struct HelperProxy {
    door: Door,
    routes: Arc<Routes>,
    origins: Vec<Url>,
    upstream: Upstream,
    tls: TlsAcceptor,
}

impl HelperProxy {
    /// Also returns its certificate. The key stays in memory.
    pub fn new(door: Door, routes: Arc<Routes>, upstream: Upstream) -> Result<(Arc<Self>, String)> {
        let origins = routes.origins();
        let hosts = origins.iter().map(|origin| origin.host().trim_matches(['[', ']']).to_owned());
        // It signs itself and is no CA, so it vouches for these names and for nothing else.
        let mut subject = rcgen::CertificateParams::new(Vec::from_iter(hosts))?;
        subject.distinguished_name.push(rcgen::DnType::CommonName, "tfbake launcher");
        let key = rcgen::KeyPair::generate()?;
        let certificate = subject.self_signed(&key)?;
        let pem = certificate.pem();
        let config = ServerConfig::builder_with_provider(tls::provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        let tls = Arc::new(config).into();
        Ok((Arc::new(Self { door, routes, origins, upstream, tls }), pem))
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((client, _)) = listener.accept().await else {
                // Such as when the process has run out of file descriptors.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let _ = client.set_nodelay(true);
            let proxy = self.clone();
            tokio::spawn(serve_http(client, move |request| proxy.clone().answer(request)));
        }
    }

    async fn answer(self: Arc<Self>, mut request: Request<Incoming>) -> Response<Body> {
        let login = request.headers_mut().remove(PROXY_AUTHORIZATION);
        let is_tunnel = request.method() == Method::CONNECT;
        let uri = request.uri();
        if uri.authority().is_none()
            && let Some(path) = self.door.admit_path(uri.path())
        {
            // By a `host` block of the CLI config.
            let answer = self.routes.answer(&self.door.direct_url(), path).await;
            return answer.unwrap_or_else(|| routes::text(StatusCode::NOT_FOUND, "no such route"));
        }
        if !login.is_some_and(|login| self.door.admits(&login)) {
            let status = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
            let mut refusal = routes::text(status, "this proxy serves its own job alone");
            // git and others send the password only after this challenge.
            let challenge = HeaderValue::from_static("Basic realm=\"tfbake\"");
            refusal.headers_mut().insert(PROXY_AUTHENTICATE, challenge);
            return refusal;
        }
        let url = if is_tunnel { format!("https://{uri}") } else { uri.to_string() };
        let Ok(url) = url.parse::<Url>() else {
            return routes::text(StatusCode::BAD_REQUEST, "that is no HTTP URL");
        };
        if !self.origins.iter().any(|own| own.origin() == url.origin()) {
            return self.upstream.pass_on(request, &url).await.unwrap_or_else(|error| {
                let why = format!(
                    "{} (if it is asked for a module: module not in mirror)",
                    words_of(&error)
                );
                routes::text(StatusCode::BAD_GATEWAY, &why)
            });
        }
        if !is_tunnel {
            return self.answer_as(url, request).await;
        }
        tokio::spawn(self.end_tls(url, request));
        Response::default()
    }

    async fn end_tls(self: Arc<Self>, host: Url, connect: Request<Incoming>) -> Result<()> {
        let tunnel = TokioIo::new(hyper::upgrade::on(connect).await?);
        let client = self.tls.accept(tunnel).await.inspect_err(|error| {
            let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
            if let Some(rustls::Error::AlertReceived(_)) = cause {
                self.routes.note_refused_certificate(&host);
            }
        })?;
        serve_http(client, move |request| self.clone().answer_as(host.clone(), request)).await
    }

    /// Answers in the place of `host`. What is not for a module goes on to it.
    async fn answer_as(self: Arc<Self>, host: Url, request: Request<Incoming>) -> Response<Body> {
        let (origin, path) = (host.origin().ascii_serialization(), path_of(&request).to_owned());
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        if is_read && let Some(answer) = self.routes.answer(&origin, &path).await {
            return answer;
        }
        let passed_on = self.upstream.pass_on(request, &host);
        if self.routes.may_go_unanswered(&origin, &path) {
            let answer = tokio::time::timeout(TIME_FOR_DISCOVERY, passed_on).await;
            let none = || routes::text(StatusCode::NOT_FOUND, "the registry does not answer");
            return answer.ok().and_then(Result::ok).unwrap_or_else(none);
        }
        passed_on
            .await
            .unwrap_or_else(|error| self.routes.unreachable(&origin, &path, &words_of(&error)))
    }
}

fn words_of(failure: &anyhow::Error) -> String {
    format!("{failure}: {}", failure.root_cause())
}

async fn serve_http<Answer: Future<Output = Response<Body>>>(
    client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    answer: impl Fn(Request<Incoming>) -> Answer,
) -> Result<()> {
    let service = service_fn(move |request| {
        let response = answer(request);
        async move { Ok::<_, Infallible>(response.await) }
    });
    let connection =
        hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(client), service);
    connection.with_upgrades().await.context("the client has gone")
}
