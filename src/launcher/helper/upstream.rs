//! Passes a request on to where it would have gone without the launcher.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::body::Incoming;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper::{Method, Request, Response, StatusCode};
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

    /// A request for an `https` URL that is no CONNECT is one whose TLS the helper has ended.
    pub async fn pass_on(&self, request: Request<Incoming>, url: &Url) -> Result<Response<Body>> {
        let proxy = self.site.for_url(url);
        let is_for_proxy = request.method() == Method::CONNECT || !url.has_tls();
        let outcome = match proxy {
            Some(proxy) if is_for_proxy && speaks_http(proxy) => {
                self.to_proxy(request, proxy).await
            }
            _ => self.to_host(request, url, proxy).await,
        };
        let through = proxy.map(|proxy| format!(" through {proxy}")).unwrap_or_default();
        outcome.with_context(|| format!("cannot reach {}{through}", url.authority()))
    }

    /// It gets the request as the program sent it, and its answer is the program's.
    async fn to_proxy(&self, request: Request<Incoming>, proxy: &Proxy) -> Result<Response<Body>> {
        exchange(with_login(request, proxy)?, self.connect_to_http_proxy(proxy).await?).await
    }

    async fn to_host(
        &self,
        mut request: Request<Incoming>,
        url: &Url,
        proxy: Option<&Proxy>,
    ) -> Result<Response<Body>> {
        let mut server: Box<dyn Stream> = match proxy {
            Some(proxy) if speaks_http(proxy) => Box::new(self.tunnel(url, proxy).await?),
            Some(proxy) => Box::new(through_socks_proxy(url, proxy).await?),
            None => Box::new(connect(url.host(), url.port()).await?),
        };
        if request.method() == Method::CONNECT {
            tokio::spawn(join(hyper::upgrade::on(request), server));
            return Ok(Response::default());
        }
        if url.has_tls() {
            server = self.start_tls(server, url.host()).await?;
        }
        *request.uri_mut() = path_of(&request).parse()?;
        exchange(request, server).await
    }

    async fn tunnel(&self, url: &Url, proxy: &Proxy) -> Result<TokioIo<Upgraded>> {
        let target = format!("{}:{}", url.host(), url.port());
        let request = Request::connect(&target).header(HOST, &target).body(String::new())?;
        let server = self.connect_to_http_proxy(proxy).await?;
        let response = send(with_login(request, proxy)?, server).await?;
        ensure!(response.status().is_success(), "the proxy answers {}", response.status());
        Ok(TokioIo::new(hyper::upgrade::on(response).await?))
    }

    async fn connect_to_http_proxy(&self, proxy: &Proxy) -> Result<Box<dyn Stream>> {
        let server = Box::new(connect_to(proxy).await?);
        if proxy.expose().scheme() == "https" {
            return self.start_tls(server, host_of(proxy)).await;
        }
        Ok(server)
    }

    async fn start_tls(&self, server: Box<dyn Stream>, host: &str) -> Result<Box<dyn Stream>> {
        let connector = self.tls.get_or_try_init(async || self.trust.connector()).await?;
        let name = host.trim_matches(['[', ']']).to_owned().try_into()?;
        Ok(Box::new(connector.connect(name, server).await?))
    }
}

/// Returns the path with its query.
pub fn path_of(request: &Request<Incoming>) -> &str {
    request.uri().path_and_query().map_or("/", |path| path.as_str())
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

/// Where both sides agree on a tunnel or on another protocol, this joins them.
async fn exchange(
    mut request: Request<Incoming>,
    server: Box<dyn Stream>,
) -> Result<Response<Body>> {
    let is_tunnel = request.method() == Method::CONNECT;
    let client = hyper::upgrade::on(&mut request);
    let mut response = send(request, server).await?;
    let status = response.status();
    if status == StatusCode::SWITCHING_PROTOCOLS || (is_tunnel && status.is_success()) {
        tokio::spawn(join(client, TokioIo::new(hyper::upgrade::on(&mut response).await?)));
        if is_tunnel {
            return Ok(Response::default());
        }
    }
    Ok(response.map(Body::wrap))
}

async fn send<B>(request: Request<B>, server: Box<dyn Stream>) -> Result<Response<Incoming>>
where
    B: hyper::body::Body<Data: Send, Error: Error + Send + Sync> + Send + 'static,
{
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

fn speaks_http(proxy: &Proxy) -> bool {
    proxy.expose().scheme().starts_with("http")
}

fn with_login<B>(mut request: Request<B>, proxy: &Proxy) -> Result<Request<B>> {
    if let Some((user, password)) = login_of(proxy) {
        let login = Secret::basic(&user, &password).expose().parse()?;
        request.headers_mut().insert(PROXY_AUTHORIZATION, login);
    }
    Ok(request)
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
