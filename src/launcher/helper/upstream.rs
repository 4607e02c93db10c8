//! Passes a request on to where it would have gone without the launcher.

use std::time::Duration;

use anyhow::{Context, Result};
use hyper::body::Incoming;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use reqwest::Body;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_socks::tcp::Socks5Stream;
use tower_service::Service;

use super::trust::Trust;
use crate::net::{Proxies, Proxy, Secret, Url};

const SOCKS_PORT: u16 = 1080;
/// Go's clients take this long for all addresses of a host.
const TIME_TO_CONNECT: Duration = Duration::from_secs(30);

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// This is the way out of the job: by the site's proxy, and under the site's CA.
pub struct Upstream {
    site: Proxies,
    trust: Trust,
    tls: OnceCell<TlsConnector>,
}

impl Upstream {
    pub fn new(site: Proxies, trust: Trust) -> Self {
        Self { site, trust, tls: OnceCell::new() }
    }

    pub async fn pass_on(&self, request: Request<Incoming>, url: &Url) -> Result<Response<Body>> {
        let proxy = self.site.for_url(url);
        let outcome = match proxy {
            Some(proxy) if proxy.expose().scheme().starts_with("http") => {
                self.through_http_proxy(request, proxy).await
            }
            _ => to_host(request, url, proxy).await,
        };
        let through = proxy.map(|proxy| format!(" through {proxy}")).unwrap_or_default();
        outcome.with_context(|| format!("cannot reach {}{through}", url.authority()))
    }

    /// It gets the request as the program sent it, and its answer is the program's.
    async fn through_http_proxy(
        &self,
        mut request: Request<Incoming>,
        proxy: &Proxy,
    ) -> Result<Response<Body>> {
        let mut server: Box<dyn Stream> = Box::new(connect_to(proxy).await?);
        if proxy.expose().scheme() == "https" {
            server = self.start_tls(server, host_of(proxy)).await?;
        }
        if let Some((user, password)) = login_of(proxy) {
            let login = Secret::basic(&user, &password).expose().parse()?;
            request.headers_mut().insert(PROXY_AUTHORIZATION, login);
        }
        let is_tunnel = request.method() == Method::CONNECT;
        let client = is_tunnel.then(|| hyper::upgrade::on(&mut request));
        let response = send(request, server).await?;
        match client {
            Some(client) if response.status().is_success() => {
                tokio::spawn(join(client, TokioIo::new(hyper::upgrade::on(response).await?)));
                Ok(Response::default())
            }
            _ => Ok(response.map(Body::wrap)),
        }
    }

    async fn start_tls(&self, server: Box<dyn Stream>, host: &str) -> Result<Box<dyn Stream>> {
        let connector = self.tls.get_or_try_init(async || self.trust.connector()).await?;
        let name = host.trim_matches(['[', ']']).to_owned().try_into()?;
        Ok(Box::new(connector.connect(name, server).await?))
    }
}

/// Connects directly, or through a SOCKS proxy.
async fn to_host(
    mut request: Request<Incoming>,
    url: &Url,
    socks: Option<&Proxy>,
) -> Result<Response<Body>> {
    let server: Box<dyn Stream> = match socks {
        Some(proxy) => Box::new(through_socks_proxy(url, proxy).await?),
        None => Box::new(connect(url.host(), url.port()).await?),
    };
    if request.method() == Method::CONNECT {
        tokio::spawn(join(hyper::upgrade::on(request), server));
        return Ok(Response::default());
    }
    *request.uri_mut() =
        request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
    Ok(send(request, server).await?.map(Body::wrap))
}

async fn through_socks_proxy(url: &Url, proxy: &Proxy) -> Result<Socks5Stream<TcpStream>> {
    let target = (url.host().trim_matches(['[', ']']), url.port());
    let socket = connect_to(proxy).await?;
    Ok(match login_of(proxy) {
        Some((user, password)) => {
            Socks5Stream::connect_with_password_and_socket(socket, target, &user, &password).await?
        }
        None => Socks5Stream::connect_with_socket(socket, target).await?,
    })
}

async fn send(request: Request<Incoming>, server: Box<dyn Stream>) -> Result<Response<Incoming>> {
    let mut builder = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) =
        builder.title_case_headers(true).handshake(TokioIo::new(server)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender.send_request(request).await?)
}

async fn join(client: OnUpgrade, mut server: impl Stream) -> Result<()> {
    tokio::io::copy_bidirectional(&mut TokioIo::new(client.await?), &mut server).await?;
    Ok(())
}

/// As Go does, this starts on the other kind of address after 300 ms, and gives each address of one
/// kind its share of the time.
async fn connect(host: &str, port: u16) -> Result<TcpStream> {
    let mut connector = HttpConnector::new();
    connector.set_connect_timeout(Some(TIME_TO_CONNECT));
    connector.set_nodelay(true);
    Ok(connector.call(format!("http://{host}:{port}").parse()?).await?.into_inner())
}

async fn connect_to(proxy: &Proxy) -> Result<TcpStream> {
    let port = proxy.expose().port_or_known_default().unwrap_or(SOCKS_PORT);
    connect(host_of(proxy), port).await.context("the proxy does not answer")
}

fn host_of(proxy: &Proxy) -> &str {
    proxy.expose().host_str().unwrap_or_default()
}

/// Returns the user and the password in the proxy's URL.
fn login_of(proxy: &Proxy) -> Option<(String, String)> {
    let url = proxy.expose();
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into();
    let has_login = !url.username().is_empty() || url.password().is_some();
    has_login.then(|| (decoded(url.username()), decoded(url.password().unwrap_or_default())))
}
