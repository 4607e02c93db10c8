//! The helper as an HTTP proxy: it answers for the baked hosts, and passes on all else unread.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::body::Incoming;
use hyper::header::PROXY_AUTHORIZATION;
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
use super::upstream::Upstream;
use crate::net::{Url, tls};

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
        let origins = routes.baked.origins();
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
            return self.routes.answer(&self.door.direct_url(), path).await;
        }
        if !login.is_some_and(|login| self.door.admits(&login)) {
            let status = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
            return routes::text(status, "this proxy serves its own job alone");
        }
        let url = if is_tunnel { format!("https://{uri}") } else { uri.to_string() };
        let Ok(url) = url.parse::<Url>() else {
            return routes::text(StatusCode::BAD_REQUEST, "that is no HTTP URL");
        };
        if !self.origins.iter().any(|baked| baked.origin() == url.origin()) {
            return self.upstream.pass_on(request, &url).await.unwrap_or_else(|error| {
                // Terragrunt knows a closed network by Go's words, such as "connection refused".
                let why = format!("{error}: {}", error.root_cause().to_string().to_lowercase());
                let why = format!("{why} (if it is asked for a module: module not in mirror)");
                routes::text(StatusCode::BAD_GATEWAY, &why)
            });
        }
        let origin = url.origin().ascii_serialization();
        if !is_tunnel {
            return self.routes.answer(&origin, path_of(&request)).await;
        }
        tokio::spawn(self.stand_in_for(origin, request));
        Response::default()
    }

    async fn stand_in_for(
        self: Arc<Self>,
        origin: String,
        connect: Request<Incoming>,
    ) -> Result<()> {
        let tunnel = TokioIo::new(hyper::upgrade::on(connect).await?);
        let client = self.tls.accept(tunnel).await?;
        let answer = move |request: Request<Incoming>| {
            let (routes, origin) = (self.routes.clone(), origin.clone());
            async move { routes.answer(&origin, path_of(&request)).await }
        };
        serve_http(client, answer).await
    }
}

/// Returns the path with its query.
fn path_of(request: &Request<Incoming>) -> &str {
    request.uri().path_and_query().map_or("/", |path| path.as_str())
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
