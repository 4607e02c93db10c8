//! Which proxy a request goes through. The engines and Docker are written in Go, so its rules
//! count, and not reqwest's.

use std::fmt;

use super::no_proxy::NoProxy;
use super::{Url, WrittenUrl};
use crate::support::environment::Environment;

/// Go does not read these. They count where a protocol has no proxy of its own.
const FOR_ALL: [&str; 2] = ["ALL_PROXY", "all_proxy"];
const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

#[derive(Clone)]
pub struct Proxies {
    pub http: Option<Proxy>,
    pub https: Option<Proxy>,
    exempt: NoProxy,
    /// These are the variables whose value is no proxy's URL. Go skips those too.
    pub malformed: Vec<&'static str>,
}

/// A proxy is displayed with the variable that names it, and without its login.
#[derive(Clone)]
pub struct Proxy {
    url: url::Url,
    variable: &'static str,
}

/// A peer is the other end of a request as messages name it: a host, and any proxy before it.
#[derive(Clone)]
pub struct Peer {
    pub host: String,
    pub proxy: Option<Proxy>,
}

impl Proxies {
    pub fn of(environment: &Environment) -> Self {
        let mut malformed = Vec::new();
        let mut proxy_in = |variables| {
            let (variable, value) = first_set(variables, environment)?;
            let proxy = Proxy::parse(variable, value);
            if proxy.is_none() {
                malformed.push(variable);
            }
            proxy
        };
        let for_all = proxy_in(FOR_ALL);
        let http = proxy_in(["HTTP_PROXY", "http_proxy"]).or(for_all.clone());
        let https = proxy_in(["HTTPS_PROXY", "https_proxy"]).or(for_all);
        let (_, exempt) = first_set(["NO_PROXY", "no_proxy"], environment).unwrap_or_default();
        Self { http, https, exempt: NoProxy::parse(exempt), malformed }
    }

    /// Returns exactly the proxies that the engines would use.
    pub fn as_go_reads(environment: &Environment) -> Self {
        Self::of(&environment.with(&FOR_ALL.map(|name| (name.to_owned(), String::new())).into()))
    }

    pub fn exempts(&self, url: &Url) -> bool {
        self.exempt.covers(url.host(), url.port())
    }

    pub fn for_url(&self, url: &Url) -> Option<&Proxy> {
        if self.exempts(url) {
            return None;
        }
        if url.has_tls() { self.https.as_ref() } else { self.http.as_ref() }
    }

    pub(super) fn peer(&self, url: &Url) -> Peer {
        Peer { host: url.authority(), proxy: self.for_url(url).cloned() }
    }

    pub(super) fn for_client(&self) -> reqwest::Proxy {
        let proxies = self.clone();
        reqwest::Proxy::custom(move |url| {
            let proxy = proxies.for_url(&url.as_str().parse().ok()?)?;
            Some(proxy.url.clone())
        })
    }
}

fn first_set<'a>(
    variables: [&'static str; 2],
    environment: &'a Environment,
) -> Option<(&'static str, &'a str)> {
    variables.into_iter().find_map(|variable| Some((variable, environment.get(variable)?)))
}

impl Proxy {
    /// Returns the URL with its login.
    pub fn expose(&self) -> &url::Url {
        &self.url
    }

    fn parse(variable: &'static str, value: &str) -> Option<Self> {
        let text = if value.contains("://") { value.to_owned() } else { format!("http://{value}") };
        let mut url: url::Url = text.parse().ok()?;
        // An @ after the host is what is left of a login with a / or a ? in it.
        let has_cut_login = url[url::Position::BeforePath..].contains('@');
        if has_cut_login || !url.has_host() || !SCHEMES.contains(&url.scheme()) {
            return None;
        }
        // Go leaves names to a SOCKS5 proxy, behind which alone they may be known.
        if url.scheme() == "socks5" && !FOR_ALL.contains(&variable) {
            url.set_scheme("socks5h").ok()?;
        }
        Some(Self { url, variable })
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = WrittenUrl::new(&self.url[..url::Position::AfterPort]);
        write!(f, "the proxy {url} of {}", self.variable)
    }
}

impl Peer {
    /// Returns what to try where the proxy may be at fault.
    pub fn proxy_hint(&self) -> Option<String> {
        let variable = self.proxy.as_ref()?.variable;
        Some(format!(
            "check the proxy and its login in {variable}, or add {} to NO_PROXY to go without it",
            self.host
        ))
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.proxy {
            Some(proxy) => write!(f, "{} through {proxy}", self.host),
            None => f.write_str(&self.host),
        }
    }
}
