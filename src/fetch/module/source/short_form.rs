//! Sources without a scheme, which go-getter's detectors turn into URLs.

use anyhow::{Result, bail};

use super::go_url::{GoUrl, Query, escape_path};
use super::{Dialect, SourceContext};
use crate::net::WrittenUrl;
use crate::provider::Engine;

const BITBUCKET: &str = "bitbucket.org";
/// The engines take an address on these for a repository, and never for a registry's module.
pub const ENGINES_GIT_HOSTS: [&str; 2] = ["github.com", BITBUCKET];

/// A short form is `git@HOST:PATH`, or `HOST/OWNER/NAME` on a host that the program knows.
pub struct ShortForm {
    pub url: GoUrl,
    /// These are the folders that follow the repository's name without a `//`.
    pub folders: String,
    /// It tells whether the program asks Bitbucket's API what kind of repository this is.
    pub asks_bitbucket: bool,
}

impl ShortForm {
    pub fn is_start_of(text: &str, dialect: Dialect) -> bool {
        host_of(text, dialect).is_some() || scp_parts(text).is_some_and(|(user, ..)| user == "git")
    }

    /// `package` has no getter and no `//`. The `subfolder` is only for messages.
    pub fn parse(package: &str, subfolder: &str, context: &SourceContext) -> Result<Option<Self>> {
        match host_of(package, context.dialect) {
            Some(host) => Self::on_known_host(host, package, subfolder, context).map(Some),
            None => Self::over_ssh(package, subfolder),
        }
    }

    fn on_known_host(
        host: &str,
        package: &str,
        subfolder: &str,
        context: &SourceContext,
    ) -> Result<Self> {
        let (place, query) = package.split_at(package.find('?').unwrap_or(package.len()));
        let mut names = place.splitn(4, '/').skip(1);
        let (Some(owner), Some(name)) = (names.next(), names.next()) else {
            bail!("write {host}/OWNER/NAME");
        };
        let mut url = GoUrl::parse(&format!("https://{host}/{owner}/{name}{query}"))?;
        url.has_bare_mark &= context.dialect != Dialect::Terraform;
        if !url.decoded_path().ends_with(b".git") {
            url.path = escape_path(&url.decoded_path()) + ".git";
        }
        let repository = format!("https://{host}{}", url.path);
        let folders = names.next();
        // Terragrunt cuts at each slash, also in the query, and then escapes what it has cut off.
        let is_garbled = match (context.dialect, folders) {
            (Dialect::Terraform, _) => false,
            (_, None) => query.contains('/'),
            (Dialect::Terragrunt, Some(_)) => !query.is_empty(),
            (Dialect::Stack, Some(_)) => true,
        };
        let folders = folders.unwrap_or_default();
        if is_garbled || escape_path(folders.as_bytes()) != folders {
            let working = shown(&repository, &format!("{folders}/{subfolder}"), query);
            bail!("{} misreads this short form; write git::{working}", context.program());
        }
        let is_terraform =
            (context.dialect, context.engine) == (Dialect::Terraform, Engine::Terraform);
        Ok(Self {
            url,
            folders: folders.to_owned(),
            asks_bitbucket: host == BITBUCKET && !is_terraform,
        })
    }

    /// Each character of the path stands for itself, so `%20` reaches git as `%2520`.
    fn over_ssh(package: &str, subfolder: &str) -> Result<Option<Self>> {
        let Some((user, host, path)) = scp_parts(package) else { return Ok(None) };
        let path = path.strip_prefix('/').unwrap_or(path);
        let (path, query) = path.split_at(path.find('?').unwrap_or(path.len()));
        if user != "git" {
            let address = shown(&format!("{host}/{path}"), subfolder, query);
            bail!("only git@ can start HOST:PATH; write git::ssh://USER@{address}");
        }
        let query = Query::parse(query.strip_prefix('?').unwrap_or_default());
        query.require_readable()?;
        let url = GoUrl::parse(&format!("ssh://git@{host}/{}", escape_path(path.as_bytes())))?;
        Ok(Some(Self {
            url: GoUrl { query, ..url },
            folders: String::new(),
            asks_bitbucket: false,
        }))
    }
}

/// Joins the parts of a source, which then shows no secret.
fn shown(repository: &str, subfolder: &str, query: &str) -> WrittenUrl {
    WrittenUrl::new(match subfolder.trim_matches('/') {
        "" => format!("{repository}{query}"),
        subfolder => format!("{repository}//{subfolder}{query}"),
    })
}

fn host_of(text: &str, dialect: Dialect) -> Option<&str> {
    let (host, _) = text.split_once('/')?;
    let is_gitlab = host == "gitlab.com" && dialect != Dialect::Terraform;
    (is_gitlab || ENGINES_GIT_HOSTS.contains(&host)).then_some(host)
}

/// Returns the parts of `USER@HOST:PATH`.
fn scp_parts(text: &str) -> Option<(&str, &str, &str)> {
    let (start, path) = text.split_once(':').filter(|(start, _)| !start.contains('/'))?;
    let (user, host) = start.rsplit_once('@')?;
    (!path.is_empty()).then_some((user, host, path))
}

/// Returns the getter of an address such as `BUCKET.s3.amazonaws.com/net.zip`.
pub fn bucket_getter(package: &str) -> Option<&'static str> {
    let (host, _) = package.split_once('/')?;
    let getters = [(".amazonaws.com", "s3"), (".googleapis.com", "gcs")];
    getters.into_iter().find(|(ending, _)| host.ends_with(ending)).map(|(_, getter)| getter)
}
