//! The name of a baked module, which is the same for every spelling and every login.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use super::ObjectId;
use crate::net::{Url, WrittenUrl};
use crate::oci;
use crate::support::hash::Sha256;

/// This is the revision of a git source that has no `ref`.
pub const DEFAULT_BRANCH: &str = "HEAD";

/// The launcher's own is among them, so that what it has served is never taken for a source.
const BUILT_IN_SCHEMES: [&str; 8] =
    ["https", "http", "ssh", "git+ssh", "ssh+git", "git", "file", "tfbake"];

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'#');

/// These are parameters that go-getter reads or adds, and that do not choose a file.
const GETTER_PARAMETERS: [&str; 3] = ["archive", "checksum", "terraform-get"];
/// These are parameters that choose a file, and hold no secret.
const HARMLESS_PARAMETERS: [&str; 6] = ["format", "path", "ref", "sha", "tag", "version"];
/// They may differ from job to job.
const TOKEN_PARAMETERS: [&str; 6] =
    ["access_token", "api_key", "apikey", "job_token", "private_token", "token"];
const SIGNATURE_PARAMETERS: [&str; 2] = ["sig", "signature"];
/// These are the other parts of a signed URL. Without a signature, such a name may well choose the
/// file.
const SIGNED_PARAMETERS: [&str; 11] = [
    "awsaccesskeyid",
    "expires",
    "googleaccessid",
    "key-pair-id",
    "policy",
    "se",
    "sp",
    "spr",
    "sr",
    "st",
    "sv",
];
const LOGIN_PARAMETER_STARTS: [&str; 2] = ["x-amz-", "x-goog-"];

/// The kind of a module is the protocol by which `init` asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModuleKind {
    Git,
    Registry,
    /// This is a file at a URL.
    Archive,
    /// This is a URL that names the real source.
    Page,
    /// This is a package in an image registry.
    Oci,
}

/// A module's identity is all that `init` says when it asks for the module, except for any login.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModuleId {
    pub kind: ModuleKind,
    /// This is `HOST/PATH` for git and registries, and otherwise a URL, as for git's remote helpers.
    pub source: String,
    /// This is a ref, a version, a tag, a digest, or what stands for a URL's query.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub revision: String,
}

impl ModuleId {
    /// Makes the id of a repository's ref. `source` is as `git_source` gives it.
    pub fn of_git(source: &str, revision: &str) -> Self {
        // A commit is the same in either letter case.
        let revision = revision.parse().map_or(revision.to_owned(), |id: ObjectId| id.to_string());
        Self { kind: ModuleKind::Git, source: source.to_owned(), revision }
    }

    /// Makes the id of an archive or a page.
    pub fn of_url(kind: ModuleKind, url: &Url) -> Self {
        let origin = url.origin().ascii_serialization();
        Self { kind, source: origin + &escaped_alike(url.path()), revision: revision_of_query(url) }
    }

    /// `selector` is a tag or a digest.
    pub fn of_oci(host: &str, repository: &str, selector: &str) -> Self {
        let source = format!("oci://{}/{repository}", oci::api_host(host));
        Self { kind: ModuleKind::Oci, source, revision: selector.to_owned() }
    }

    /// Returns the host, with its port if it has one.
    pub fn host(&self) -> &str {
        let address = self.source.split_once("://").map_or(&*self.source, |(_, rest)| rest);
        address.split('/').next().unwrap_or_default()
    }

    /// Returns a URL of a git source.
    pub fn git_url(&self) -> String {
        let start = if is_for_remote_helper(&self.source) { "" } else { "https://" };
        format!("{start}{}", self.source)
    }

    /// Returns the origin for which the helper must answer. Git needs none.
    pub fn origin(&self) -> Option<String> {
        let scheme = if self.source.starts_with("http://") { "http" } else { "https" };
        (self.kind != ModuleKind::Git).then(|| format!("{scheme}://{}", self.host()))
    }

    /// Tells whether two URLs differ in no more than their numbers and their queries, as
    /// `net-1.9.zip` and `net-2.0.1.zip` do.
    pub fn is_version_of(&self, other: &Self) -> bool {
        let words = |id: &Self| id.source.replace(|c: char| c.is_ascii_digit() || c == '.', "");
        self.origin() == other.origin() && words(self) == words(other)
    }

    pub fn has_source_of(&self, other: &Self) -> bool {
        (self.kind, &self.source) == (other.kind, &other.source)
    }
}

impl fmt::Display for ModuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.source, self.revision).trim_end())
    }
}

/// Returns `HOST/PATH` of a URL as git takes it. Returns `None` for a repository on this machine.
pub fn git_source(url: &str) -> Option<String> {
    if is_for_remote_helper(url) {
        return Some(helper_source(url));
    }
    let (authority, path, own_port) = match url.split_once("://") {
        Some((scheme, address)) => {
            let (authority, path) = address.split_once('/')?;
            let own_port = match scheme.to_ascii_lowercase().as_str() {
                "https" => Some("443"),
                "http" => Some("80"),
                "git" => Some("9418"),
                // A server's port for SSH is seldom that of its URLs, and names the same repositories.
                "ssh" | "git+ssh" | "ssh+git" => None,
                _ => return None,
            };
            (authority, path, own_port)
        }
        None => {
            let (authority, path) =
                url.split_once(':').filter(|(start, _)| !start.contains('/'))?;
            (authority, path, None)
        }
    };
    let mut host = authority.rsplit('@').next()?;
    if let Some((name, port)) = host.rsplit_once(':')
        && !host.ends_with(']')
        && own_port.is_none_or(|own| own == port)
    {
        host = name;
    }
    let path = escaped_alike(path.split(['?', '#']).next()?.trim_matches('/'));
    let path = path.strip_suffix(".git").unwrap_or(&path).trim_end_matches('/');
    let is_host = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_graphic());
    is_host.then(|| format!("{}/{path}", host.to_ascii_lowercase()))
}

/// Only the helper knows which spellings mean the same. A user's name may choose the repository, as a
/// profile of AWS does, and so may a query. Either may be a secret, and their hash serves both.
fn helper_source(url: &str) -> String {
    let written = WrittenUrl::new(url);
    let without_login = written.expose_without_login();
    let (place, query) = without_login.split_once(['?', '#']).unwrap_or((&without_login, ""));
    let place = escaped_alike(place.trim_end_matches('/'));
    let user = written.expose_lone_user().unwrap_or_default();
    let parameters = choosing_parameters(query);
    if user.is_empty() && parameters.is_empty() {
        return place;
    }
    format!(
        "{place}/for-{:.16}",
        Sha256::of(format!("{user}?{}", query_of(&parameters))).to_string()
    )
}

/// Tells whether git leaves the URL to a program of its name, as it does `codecommit::eu-west-1://net`
/// and `codecommit://net`.
///
/// <https://git-scm.com/docs/gitremote-helpers>
pub fn is_for_remote_helper(url: &str) -> bool {
    let rest = url.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let name = url[..url.len() - rest.len()].to_ascii_lowercase();
    let is_built_in = BUILT_IN_SCHEMES.contains(&name.as_str());
    !name.is_empty() && (rest.starts_with("::") || (rest.starts_with("://") && !is_built_in))
}

/// <https://git-scm.com/docs/git-check-ref-format>
pub fn is_ref_name(name: &str) -> bool {
    let is_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.split('/').all(is_part)
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !name.contains("..")
        && !name.contains("@{")
        && !name.ends_with('.')
        && name != "@"
}

/// Programs differ in what they escape.
pub fn escaped_alike(path: &str) -> String {
    percent_encode(&Vec::from_iter(percent_decode_str(path)), ESCAPED).to_string()
}

/// Returns the names of those of a query's parameters that are a login.
pub fn login_parameters(query: &str) -> Vec<Cow<'_, str>> {
    let mut names: Vec<_> =
        url::form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name).collect();
    let is_signed =
        names.iter().any(|name| SIGNATURE_PARAMETERS.contains(&&*name.to_ascii_lowercase()));
    names.retain(|name| is_login(name, is_signed));
    names
}

/// Returns the parameters that may choose a file, in order.
fn choosing_parameters(query: &str) -> Vec<(Cow<'_, str>, Cow<'_, str>)> {
    let logins = login_parameters(query);
    let mut pairs: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).collect();
    pairs.retain(|(name, _)| !GETTER_PARAMETERS.contains(&name.as_ref()) && !logins.contains(name));
    pairs.sort();
    pairs
}

/// A parameter that is not known may be a secret, or may choose the file. Its hash serves both.
fn revision_of_query(url: &Url) -> String {
    let pairs = choosing_parameters(url.expose_without_login().1.unwrap_or_default());
    let text = query_of(&pairs);
    if pairs.iter().all(|(name, _)| HARMLESS_PARAMETERS.contains(&name.as_ref())) {
        text
    } else {
        format!("query-{:.16}", Sha256::of(text).to_string())
    }
}

fn query_of(pairs: &[(Cow<str>, Cow<str>)]) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

fn is_login(parameter: &str, is_signed: bool) -> bool {
    let name = parameter.to_ascii_lowercase();
    TOKEN_PARAMETERS.contains(&name.as_str())
        || SIGNATURE_PARAMETERS.contains(&name.as_str())
        || (is_signed && SIGNED_PARAMETERS.contains(&name.as_str()))
        || LOGIN_PARAMETER_STARTS.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_repository_has_one_name() {
        for url in [
            "https://git.example/org/net.git",
            "https://ci:t0ken@Git.Example:443/org/net",
            "http://git.example/org/net.git/",
            "ssh://git@git.example:2222/org/net.git",
            "git@git.example:org/net.git",
            "git.example:/org/n%65t",
        ] {
            assert_eq!(git_source(url).as_deref(), Some("git.example/org/net"), "{url}");
        }
        assert_eq!(git_source("https://git.example:8443/net").unwrap(), "git.example:8443/net");
        for local in ["/srv/net", "../a:b", "file:///srv/net", "origin"] {
            assert_eq!(git_source(local), None, "{local}");
        }
    }

    #[test]
    fn a_helpers_url_counts_with_all_that_may_choose_the_repository() {
        let name = |url: &str| git_source(url).unwrap();
        assert_eq!(name("codecommit::eu-west-1://net"), "codecommit::eu-west-1://net");
        assert_eq!(name("s3://ci:t0ken@bucket/net/?token=t0ken"), "s3://bucket/net");
        assert_ne!(name("codecommit://dev@net"), name("codecommit://prod@net"));
        assert_ne!(name("corp://store/get?repo=a"), name("corp://store/get?repo=b"));
        assert!(!name("corp://t0ken@store?id=t0ken").contains("t0ken"));
    }

    #[test]
    fn a_query_counts_without_its_login_and_shows_no_secret() {
        let name = |query: &str| {
            let url = format!("https://ci:t0ken@files.example/a b.zip{query}").parse().unwrap();
            ModuleId::of_url(ModuleKind::Archive, &url).to_string()
        };
        assert_eq!(name("?private_token=t0ken&archive=zip"), "https://files.example/a%20b.zip");
        assert_eq!(
            name("?sha=v1&X-Amz-Date=1&ref=x"),
            "https://files.example/a%20b.zip ref=x&sha=v1"
        );
        assert_ne!(name("?id=t0ken"), name("?id=other"));
        assert_ne!(name("?policy=strict"), name("?policy=lax"));
        assert_eq!(name("?Policy=a&Signature=b"), name("?Policy=c&Signature=d"));
        assert!(!name("?id=t0ken").contains("t0ken"));
    }

    #[test]
    fn a_ref_is_a_name_and_no_expression() {
        assert!(["v1.0", "release/1", "a@b", "HEAD"].into_iter().all(is_ref_name));
        assert!(!["main~1", "v1^{}", "a..b", "a b", "a/", "@{u}", ""].into_iter().any(is_ref_name));
    }
}
