//! Passes a request for a host that is not baked on to where it would have gone without the launcher.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use hyper::body::Incoming;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use reqwest::Body;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_socks::tcp::Socks5Stream;

use super::routes;
use crate::net::{Proxies, Proxy, Url, tls};

const SOCKS_PORT: u16 = 1080;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub async fn pass_on(request: Request<Incoming>, url: &Url, site: &Proxies) -> Response<Body> {
    let proxy = site.for_url(url);
    let outcome = match proxy {
        Some(proxy) if proxy.expose().scheme().starts_with("http") => {
            through_http_proxy(request, proxy).await
        }
        _ => to_host(request, url, proxy).await,
    };
    outcome.unwrap_or_else(|error| {
        let through = proxy.map(|proxy| format!(" through {proxy}")).unwrap_or_default();
        let why = format!(
            "cannot reach {}{through}: {error:#} \
             (if it is asked for a module: module not in mirror)",
            url.authority()
        );
        routes::text(StatusCode::BAD_GATEWAY, &why)
    })
}

/// Connects directly, or through a SOCKS proxy.
async fn to_host(
    mut request: Request<Incoming>,
    url: &Url,
    socks: Option<&Proxy>,
) -> Result<Response<Body>> {
    let target = (url.host().trim_matches(['[', ']']), url.port());
    let server: Box<dyn Stream> = match (socks, login_of(&request)) {
        (None, _) => Box::new(connect(target).await?),
        (Some(proxy), None) => {
            Box::new(Socks5Stream::connect_with_socket(connect_to(proxy).await?, target).await?)
        }
        (Some(proxy), Some((user, password))) => {
            let socket = connect_to(proxy).await?;
            Box::new(
                Socks5Stream::connect_with_password_and_socket(socket, target, &user, &password)
                    .await?,
            )
        }
    };
    if request.method() == Method::CONNECT {
        tokio::spawn(join(hyper::upgrade::on(request), server));
        return Ok(Response::default());
    }
    request.headers_mut().remove(PROXY_AUTHORIZATION);
    *request.uri_mut() =
        request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
    Ok(send(request, server).await?.map(Body::wrap))
}

/// It gets the request as the program sent it, and its answer is the program's.
async fn through_http_proxy(
    mut request: Request<Incoming>,
    proxy: &Proxy,
) -> Result<Response<Body>> {
    let mut server: Box<dyn Stream> = Box::new(connect_to(proxy).await?);
    if proxy.expose().scheme() == "https" {
        let ca_file =
            std::env::var_os("SSL_CERT_FILE").map(PathBuf::from).filter(|file| file.is_file());
        let connector = TlsConnector::from(Arc::new(tls::config(ca_file.as_slice())?));
        server = Box::new(connector.connect(host_of(proxy).to_owned().try_into()?, server).await?);
    }
    let client = (request.method() == Method::CONNECT).then(|| hyper::upgrade::on(&mut request));
    let response = send(request, server).await?;
    match client {
        Some(client) if response.status().is_success() => {
            tokio::spawn(join(client, TokioIo::new(hyper::upgrade::on(response).await?)));
            Ok(Response::default())
        }
        _ => Ok(response.map(Body::wrap)),
    }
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

async fn connect(address: (&str, u16)) -> Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn connect_to(proxy: &Proxy) -> Result<TcpStream> {
    let port = proxy.expose().port_or_known_default().unwrap_or(SOCKS_PORT);
    connect((host_of(proxy), port)).await.context("the proxy does not answer")
}

fn host_of(proxy: &Proxy) -> &str {
    proxy.expose().host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// Returns the user and the password that the program has sent for its proxy.
fn login_of(request: &Request<Incoming>) -> Option<(String, String)> {
    let encoded =
        request.headers().get(PROXY_AUTHORIZATION)?.to_str().ok()?.strip_prefix("Basic ")?;
    let login = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let (user, password) = login.split_once(':')?;
    Some((user.to_owned(), password.to_owned()))
}
