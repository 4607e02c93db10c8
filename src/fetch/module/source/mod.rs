//! Module source strings, in the forms that Terraform and Terragrunt take from go-getter.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::checksum::ChecksumSource;
use super::git::GitSource;
use super::remote::{ArchiveFormat, RegistryClient, Remote};
use crate::net::{Secret, Url, WrittenUrl};
use crate::provider::Engine;
use crate::support::files;

/// The dialect says whose rules a module's source is read by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dialect {
    /// A local path starts with `./` or `../`, and `a/b/c` is a registry module.
    Terraform,
    /// Whatever is not a URL is a path, and a registry module starts with `tfr://`.
    Stack,
    /// As in a stack, and an `https://` URL on GitHub, GitLab or Bitbucket is a git repository.
    Terragrunt,
}

/// The context of a source is all else that decides what it names.
pub struct SourceContext<'a> {
    pub dialect: Dialect,
    pub engine: Engine,
    /// This is where a relative path starts.
    pub folder: &'a Path,
    pub version: Option<&'a str>,
    /// A registry address without a host gets this one, in place of the engine's.
    pub default_host: Option<&'a str>,
}

/// A module source is the `source` of a module, cut at its `//`.
///
/// <https://developer.hashicorp.com/terraform/language/modules/sources>
pub struct ModuleSource {
    pub address: ModuleAddress,
    /// This is what follows `//`.
    pub subfolder: String,
}

/// A module address is what the part of a source before `//` names.
pub enum ModuleAddress {
    Local(String),
    Remote(Remote),
}

const ARCHIVE_ENDINGS: [(&str, Option<ArchiveFormat>); 8] = [
    ("zip", Some(ArchiveFormat::Zip)),
    ("tar.gz", Some(ArchiveFormat::TarGzip)),
    ("tgz", Some(ArchiveFormat::TarGzip)),
    ("tar", Some(ArchiveFormat::Tar)),
    ("tar.bz2", None),
    ("tbz2", None),
    ("tar.xz", None),
    ("txz", None),
];

pub fn has_archive_ending(path: &str) -> bool {
    ARCHIVE_ENDINGS.iter().any(|(ending, _)| path.ends_with(&format!(".{ending}")))
}

/// This is a source, cut as go-getter cuts it: `GETTER::PLACE//SUBFOLDER?QUERY`.
struct Parts<'a> {
    getter: &'a str,
    place: &'a str,
    subfolder: &'a str,
    query: &'a str,
}

impl ModuleSource {
    pub fn parse(text: &str, context: &SourceContext) -> Result<Self> {
        let mut written = WrittenUrl::new(text);
        if !text.starts_with(['.', '/']) {
            written = written.as_go_reads_it()?;
        }
        let parts = Parts::of(written.expose());
        let mut subfolder = parts.subfolder.to_owned();
        let address = if let Some((url, folders)) = parts.git_shorthand(context.dialect) {
            subfolder = [folders, &subfolder].join("/").trim_matches('/').to_owned();
            ModuleAddress::Remote(Remote::Git(parts.repository(&url)))
        } else if let Some(path) = parts.local_path(context.dialect) {
            ModuleAddress::Local(path)
        } else {
            let mut invalid = format!("\"{written}\" is not a module source");
            if !written.expose().contains(':') {
                invalid += "; a local one starts with ./ or ../";
            }
            ModuleAddress::Remote(parts.remote(context)?.context(invalid)?)
        };
        let is_folder =
            matches!(address, ModuleAddress::Remote(Remote::Git(_) | Remote::Pointer(_)));
        ensure!(
            !is_folder || parts.parameter("checksum").is_none(),
            "the engines take a checksum only for an archive"
        );
        // What follows a second ? is meant as another parameter, and may be a key.
        ensure!(
            !parts.parameter("ref").is_some_and(|revision| revision.contains('?')),
            "its ref has a ? in it; parameters are joined with &"
        );
        Ok(Self { address, subfolder })
    }
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Self {
        let (getter, rest) = match text.split_once("::") {
            Some((getter, rest)) if getter.bytes().all(|b| b.is_ascii_alphanumeric()) => {
                (getter, rest)
            }
            _ => ("", text),
        };
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (place, subfolder) = split_subfolder(address);
        Self { getter, place, subfolder: subfolder.trim_matches('/'), query }
    }

    fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes());
        let (_, value) = pairs.find(|(key, _)| key == name)?;
        if value.is_empty() { None } else { Some(value.into_owned()) }
    }

    fn scheme(&self) -> Option<&str> {
        self.place.split_once("://").map(|(scheme, _)| scheme)
    }

    fn is_bucket(&self) -> bool {
        self.place.contains(".amazonaws.com/") || self.place.contains("googleapis.com/")
    }

    /// Tells whether it is `USER@HOST:PATH` or `git::HOST:PATH`, which git takes for an address on
    /// SSH.
    fn is_scp(&self) -> bool {
        let start = self.place.split('/').next().unwrap_or_default();
        match start.split_once('@') {
            Some((_, host)) => host.contains(':'),
            None => self.getter == "git" && start.contains(':'),
        }
    }

    /// Returns the URL that git gets for a short form, with any folders that follow the repository
    /// in it.
    fn git_shorthand(&self, dialect: Dialect) -> Option<(String, &'a str)> {
        let short = match (self.getter, self.place.split_once("://")) {
            ("" | "git", None) => self.place,
            ("", Some(("http" | "https", rest))) if dialect == Dialect::Terragrunt => rest,
            _ => return None,
        };
        // A job's `insteadOf` rules are written for this form.
        if let Some((host, path)) = short.strip_prefix("git@").and_then(|rest| rest.split_once(':'))
        {
            return Some((
                format!("ssh://git@{host}/{}", path.strip_prefix('/').unwrap_or(path)),
                "",
            ));
        }
        let mut names = short.splitn(4, '/');
        let host = names.next()?;
        let owner = names.next()?;
        let name = names.next()?.trim_end_matches(".git");
        let is_known = matches!(host, "github.com" | "bitbucket.org")
            || (host == "gitlab.com" && dialect != Dialect::Terraform);
        is_known.then(|| {
            (format!("https://{host}/{owner}/{name}.git"), names.next().unwrap_or_default())
        })
    }

    fn local_path(&self, dialect: Dialect) -> Option<String> {
        if !matches!(self.getter, "" | "file") {
            return None;
        }
        let place = self.place;
        if let Some(path) = place.strip_prefix("file://") {
            return Some(path.to_owned());
        }
        let is_path =
            ["./", "../", ".\\", "..\\", "/"].iter().any(|start| place.starts_with(start));
        if is_path || matches!(place, "." | "..") {
            return Some(place.replace('\\', "/"));
        }
        let is_remote = self.scheme().is_some()
            || self.is_bucket()
            || self.is_scp()
            || WrittenUrl::new(place).has_login();
        if dialect == Dialect::Terraform || is_remote { None } else { Some(place.to_owned()) }
    }

    /// Returns `None` where it is no source at all.
    fn remote(&self, context: &SourceContext) -> Result<Option<Remote>> {
        let version = context.version.map(str::to_owned);
        Ok(match (self.getter, self.scheme()) {
            ("git", Some(_)) | ("", Some("git" | "ssh")) => {
                Some(Remote::Git(self.repository(self.place)))
            }
            ("" | "git", None) if self.is_scp() => Some(Remote::Git(self.repository(self.place))),
            ("git", None) => self.repository_by_path(context).map(Remote::Git),
            ("", Some("tfr")) => {
                let address = &self.place["tfr://".len()..];
                let address = address.strip_prefix('/').unwrap_or(address);
                registry(address, self.parameter("version").or(version), context)
            }
            ("" | "http" | "https", Some("http" | "https")) => self.http()?,
            ("", None) if self.is_bucket() => Some(unsupported("bucket", self.place)),
            ("", None) => registry(self.place, version, context),
            ("", Some(getter)) | (getter, _) => Some(unsupported(getter, self.place)),
        })
    }

    fn repository(&self, url: &str) -> GitSource {
        GitSource {
            url: WrittenUrl::new(url),
            revision: self.parameter("ref"),
            ssh_key: self.parameter("sshkey").map(Secret::new),
            is_relative: false,
            is_shallow: self.parameter("depth").is_some_and(|depth| depth != "0"),
        }
    }

    /// Terragrunt starts a relative path at the unit, and the engines take none.
    fn repository_by_path(&self, context: &SourceContext) -> Option<GitSource> {
        if self.place.starts_with('/') {
            return Some(self.repository(self.place));
        }
        if context.dialect == Dialect::Terraform || WrittenUrl::new(self.place).has_login() {
            return None;
        }
        let path = files::resolve(context.folder, self.place);
        Some(GitSource { is_relative: true, ..self.repository(&path.to_string_lossy()) })
    }

    fn http(&self) -> Result<Option<Remote>> {
        // The rest of the query stays as it was written, since it may be signed.
        let is_for_server = |pair: &&str| {
            !pair.is_empty() && !pair.starts_with("archive=") && !pair.starts_with("checksum=")
        };
        let kept: Vec<&str> = self.query.split('&').filter(is_for_server).collect();
        let separator = if kept.is_empty() { "" } else { "?" };
        let Ok(url) = format!("{}{separator}{}", self.place, kept.join("&")).parse::<Url>() else {
            return Ok(None);
        };
        let named_format = self.parameter("archive");
        let is_it = |ending: &str| match &named_format {
            Some(named) => named == ending,
            None => url.path().ends_with(&format!(".{ending}")),
        };
        Ok(Some(match ARCHIVE_ENDINGS.iter().find(|(ending, _)| is_it(ending)) {
            Some((_, Some(format))) => {
                let checksum = self.parameter("checksum").map(|text| ChecksumSource::parse(&text));
                Remote::Archive { url, format: *format, checksum: checksum.transpose()? }
            }
            Some((ending, None)) => unsupported(ending, self.place),
            None => Remote::Pointer(url),
        }))
    }
}

/// Returns the parts before and after the `//` of a source that has no query.
pub fn split_subfolder(address: &str) -> (&str, &str) {
    let after_scheme = address.find("://").map_or(0, |at| at + "://".len());
    match address[after_scheme..].find("//") {
        Some(at) => (&address[..after_scheme + at], &address[after_scheme + at + "//".len()..]),
        None => (address, ""),
    }
}

fn unsupported(getter: &str, place: &str) -> Remote {
    Remote::Unsupported { getter: getter.to_owned(), place: WrittenUrl::new(place) }
}

fn registry(address: &str, constraint: Option<String>, context: &SourceContext) -> Option<Remote> {
    let parts: Vec<&str> = address.split('/').collect();
    let (host, path) = match parts[..] {
        [namespace, name, system] => match context.default_host {
            Some(host) => (host.parse().ok()?, [namespace, name, system]),
            None => (context.engine.default_host(), [namespace, name, system]),
        },
        [host, namespace, name, system] => (host.parse().ok()?, [namespace, name, system]),
        _ => return None,
    };
    let is_name = |part: &&str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let client = match context.dialect {
        Dialect::Terraform => RegistryClient::Engine(context.engine),
        Dialect::Stack | Dialect::Terragrunt => RegistryClient::Terragrunt,
    };
    path.iter().all(is_name).then(|| Remote::Registry {
        host,
        path: path.map(str::to_owned),
        constraint,
        client,
    })
}

#[cfg(test)]
mod tests;
