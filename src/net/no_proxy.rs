//! The hosts that are reached without a proxy, by Go's rules.
//!
//! <https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config>

use std::net::IpAddr;

use ipnet::IpNet;

#[derive(Clone)]
pub struct NoProxy(Vec<Rule>);

#[derive(Clone)]
struct Rule {
    hosts: Hosts,
    /// It is `None` for any.
    port: Option<String>,
}

#[derive(Clone)]
enum Hosts {
    All,
    Addresses(IpNet),
    /// This is written as `corp.example`.
    DomainAndBelow(String),
    /// This is written as `.corp.example` or `*.corp.example`.
    Below(String),
}

impl NoProxy {
    pub fn parse(list: &str) -> Self {
        let list = list.to_lowercase();
        Self(
            list.split(',')
                .map(str::trim)
                .filter(|entry| !entry.is_empty())
                .map(Rule::parse)
                .collect(),
        )
    }

    /// `host` is as a URL has it: in lower case and ASCII, and in brackets if it is an IPv6
    /// address.
    pub fn covers(&self, host: &str, port: u16) -> bool {
        if is_loopback(host) {
            return true;
        }
        let address = parse_address(host);
        self.0.iter().any(|rule| {
            let has_host = match (&rule.hosts, address) {
                (Hosts::All, _) => true,
                (Hosts::Addresses(network), Some(address)) => network.contains(&address),
                (Hosts::DomainAndBelow(domain), None) => host == domain || is_below(host, domain),
                (Hosts::Below(domain), None) => is_below(host, domain),
                _ => false,
            };
            has_host && rule.port.as_ref().is_none_or(|named| *named == port.to_string())
        })
    }
}

impl Rule {
    fn parse(entry: &str) -> Self {
        if entry == "*" {
            return Self { hosts: Hosts::All, port: None };
        }
        if let Ok(network) = entry.parse() {
            return Self { hosts: Hosts::Addresses(network), port: None };
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, "")) if !host.contains(':') => (host, None),
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                (host, Some(port.to_owned()))
            }
            _ => (entry, None),
        };
        let ascii = |domain: &str| idna::domain_to_ascii(domain).unwrap_or(domain.to_owned());
        let hosts = if let Some(address) = parse_address(host) {
            Hosts::Addresses(address.into())
        } else if let Some(domain) = host.strip_prefix("*.").or(host.strip_prefix('.')) {
            Hosts::Below(ascii(domain))
        } else {
            Hosts::DomainAndBelow(ascii(host))
        };
        Self { hosts, port }
    }
}

/// `host` may have a port.
pub fn is_loopback(host: &str) -> bool {
    let name = if host.ends_with(']') {
        host
    } else {
        host.rsplit_once(':').map_or(host, |(name, _)| name)
    };
    name == "localhost" || parse_address(name).is_some_and(|address| address.is_loopback())
}

fn parse_address(host: &str) -> Option<IpAddr> {
    let address: IpAddr = host.trim_matches(['[', ']']).parse().ok()?;
    Some(address.to_canonical())
}

fn is_below(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|start| start.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::NoProxy;

    #[test]
    fn the_rules_are_those_of_go() {
        for (list, host, is_covered) in [
            ("", "localhost", true),
            ("", "127.8.0.1", true),
            ("", "[::1]", true),
            ("", "[::ffff:7f00:1]", true),
            ("", "a.localhost", false),
            ("a.example, *", "10.0.0.1", true),
            ("*:5000", "corp.example", false),
            ("CORP.example", "corp.example", true),
            ("corp.example", "a.b.corp.example", true),
            ("corp.example", "megacorp.example", false),
            (".corp.example", "a.corp.example", true),
            (".corp.example", "corp.example", false),
            ("*.corp.example", "a.corp.example", true),
            ("*.corp.example", "corp.example", false),
            ("*corp.example", "a.corp.example", false),
            ("corp.example:5000", "a.corp.example", true),
            ("corp.example:443", "corp.example", false),
            ("a.example b.example", "b.example", false),
            ("пример.example", "xn--e1afmkfd.example", true),
            ("10.1.2.3/8", "10.0.0.1", true),
            ("10.0.0.0/24", "10.0.1.1", false),
            ("10.0.0.1:5000", "10.0.0.1", true),
            ("10.0.0.1:443", "10.0.0.1", false),
            (".0.1", "10.0.0.1", false),
            ("fd00::1", "[fd00::1]", true),
            ("[fd00::1]:5000", "[fd00::1]", true),
            ("fd00::/8", "[fd12::1]", true),
        ] {
            assert_eq!(NoProxy::parse(list).covers(host, 5000), is_covered, "{host} in {list}");
        }
    }
}
