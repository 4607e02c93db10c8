//! The helper as an HTTP proxy: it answers for the baked hosts, and passes on all else unread.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use reqwest::Body;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::routes::{self, Routes};
use super::upstream;
use crate::net::{Proxies, Url, tls};
use crate::support::files;

/// A proxy serves one helper's listener.
pub struct HelperProxy {
    routes: Arc<Routes>,
    origins: Vec<Url>,
    site: Proxies,
    tls: TlsAcceptor,
}

impl HelperProxy {
    /// Writes its certificate, and not its key, into `certificate_folder`.
    pub fn new(routes: Arc<Routes>, site: Proxies, certificate_folder: &Path) -> Result<Arc<Self>> {
        let origins = routes.baked.origins();
        let hosts = origins.iter().map(|origin| origin.host().trim_matches(['[', ']']).to_owned());
        // It signs itself and is no CA, so it vouches for these names and for nothing else.
        let mut subject = rcgen::CertificateParams::new(Vec::from_iter(hosts))?;
        subject.distinguished_name.push(rcgen::DnType::CommonName, "tfbake launcher");
        let key = rcgen::KeyPair::generate()?;
        let certificate = subject.self_signed(&key)?;
        files::create_folder(certificate_folder)?;
        std::fs::write(certificate_folder.join("launcher.pem"), certificate.pem())?;
        let config = ServerConfig::builder_with_provider(tls::provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        Ok(Arc::new(Self { routes, origins, site, tls: Arc::new(config).into() }))
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let Ok(address) = listener.local_addr() else { return };
        loop {
            let Ok((client, _)) = listener.accept().await else {
                // Such as when the process has run out of file descriptors.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let _ = client.set_nodelay(true);
            let proxy = self.clone();
            tokio::spawn(serve_http(client, move |request| {
                proxy.clone().answer(request, format!("http://{address}"))
            }));
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        own_origin: String,
    ) -> Response<Body> {
        let is_tunnel = request.method() == Method::CONNECT;
        let uri = request.uri();
        if uri.authority().is_none() {
            // By a `host` block of `tfbake exec`.
            return self.routes.answer(&own_origin, uri).await;
        }
        let url = if is_tunnel { format!("https://{uri}") } else { uri.to_string() };
        let Ok(url) = url.parse::<Url>() else {
            return routes::text(StatusCode::BAD_REQUEST, "that is no HTTP URL");
        };
        if !self.origins.iter().any(|baked| baked.origin() == url.origin()) {
            return upstream::pass_on(request, &url, &self.site).await;
        }
        let origin = url.origin().ascii_serialization();
        if !is_tunnel {
            return self.routes.answer(&origin, uri).await;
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
            async move { routes.answer(&origin, request.uri()).await }
        };
        serve_http(client, answer).await
    }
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
