//! Module source strings, in the forms that Terraform and Terragrunt take from go-getter.

use super::remote::{ArchiveFormat, Remote};
use crate::net::{Url, WrittenUrl};
use crate::provider::Engine;

/// The dialect says whose rules a module's source is read by.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// A local path starts with `./` or `../`, and `a/b/c` is a registry module.
    Terraform,
    /// Whatever is not a URL is a path, and a registry module starts with `tfr://`.
    Terragrunt,
}

/// A module source is the `source` of a module, cut at its `//`.
///
/// <https://developer.hashicorp.com/terraform/language/modules/sources>
pub struct ModuleSource {
    pub address: ModuleAddress,
    /// What follows `//`.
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

impl ModuleSource {
    pub fn parse(
        text: &str,
        version: Option<&str>,
        dialect: Dialect,
        engine: Engine,
    ) -> Result<Self, String> {
        let invalid = || format!("\"{}\" is not a module source", WrittenUrl::new(text));
        let mut written = WrittenUrl::new(text);
        if !text.starts_with(['.', '/']) {
            written = written.as_go_reads_it().map_err(|problem| problem.message)?;
        }
        let text = written.expose();
        let (getter, rest) = text
            .split_once("::")
            .filter(|(getter, _)| getter.bytes().all(|b| b.is_ascii_alphanumeric()))
            .unwrap_or(("", text));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let after_scheme = place.find("://").map_or(0, |at| at + 3);
        let (place, subfolder) = place[after_scheme..].find("//").map_or((place, ""), |at| {
            (&place[..after_scheme + at], &place[after_scheme + at + 2..])
        });
        let parameter = |name: &str| {
            url::form_urlencoded::parse(query.as_bytes())
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned())
        };
        let mut subfolder = subfolder.trim_matches('/').to_owned();
        let git = |url: &str| Remote::Git {
            url: WrittenUrl::new(url),
            revision: parameter("ref").filter(|revision| !revision.is_empty()),
        };
        let parts: Vec<&str> = place.split('/').collect();
        let is_path =
            ["./", "../", ".\\", "..\\", "/"].iter().any(|start| place.starts_with(start))
                || matches!(place, "." | "..");

        let remote = match (getter, place.split_once("://")) {
            ("" | "file", Some(("file", path))) => {
                return Ok(Self { address: ModuleAddress::Local(path.to_owned()), subfolder });
            }
            ("" | "file", None) if is_path => {
                return Ok(Self {
                    address: ModuleAddress::Local(place.replace('\\', "/")),
                    subfolder,
                });
            }
            ("" | "git", None)
                if parts.len() >= 3
                    && matches!(parts[0], "github.com" | "gitlab.com" | "bitbucket.org")
                    && (parts[0] != "gitlab.com" || dialect == Dialect::Terragrunt) =>
            {
                subfolder = parts[3..]
                    .iter()
                    .copied()
                    .chain([subfolder.as_str()])
                    .filter(|part| !part.is_empty())
                    .collect::<Vec<_>>()
                    .join("/");
                git(&format!("https://{}.git", parts[..3].join("/").trim_end_matches(".git")))
            }
            ("git", _) | ("", Some(("git" | "ssh", _))) => git(place),
            ("", None) if parts[0].split_once('@').is_some_and(|(_, host)| host.contains(':')) => {
                git(place)
            }
            ("", Some(("tfr", path))) => registry(
                path.strip_prefix('/').unwrap_or(path),
                parameter("version").or(version.map(str::to_owned)),
                engine,
            )
            .ok_or_else(invalid)?,
            ("" | "http" | "https", Some(("http" | "https", _))) => {
                http(place, query, parameter("archive")).ok_or_else(invalid)?
            }
            ("", None)
                if place.contains(".amazonaws.com/") || place.contains("googleapis.com/") =>
            {
                unsupported("bucket", place)
            }
            ("", None) if dialect == Dialect::Terragrunt && !written.has_login() => {
                return Ok(Self { address: ModuleAddress::Local(place.to_owned()), subfolder });
            }
            ("", None) => registry(place, version.map(str::to_owned), engine)
                .ok_or_else(|| invalid() + "; a local one starts with ./ or ../")?,
            ("", Some((getter, _))) | (getter, _) => unsupported(getter, place),
        };
        Ok(Self { address: ModuleAddress::Remote(remote), subfolder })
    }
}

fn unsupported(getter: &str, place: &str) -> Remote {
    Remote::Unsupported { getter: getter.to_owned(), place: WrittenUrl::new(place) }
}

fn registry(address: &str, constraint: Option<String>, engine: Engine) -> Option<Remote> {
    let parts: Vec<&str> = address.split('/').collect();
    let (host, path) = match parts[..] {
        [namespace, name, system] => (engine.default_host(), [namespace, name, system]),
        [host, namespace, name, system] => (host.parse().ok()?, [namespace, name, system]),
        _ => return None,
    };
    let is_name = |part: &&str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    path.iter().all(is_name).then(|| Remote::Registry {
        host,
        path: path.map(str::to_owned),
        constraint,
    })
}

fn http(place: &str, query: &str, named_format: Option<String>) -> Option<Remote> {
    // The rest of the query stays as it was written, since it may be signed.
    let kept: Vec<&str> = query
        .split('&')
        .filter(|pair| {
            !pair.is_empty() && !pair.starts_with("archive=") && !pair.starts_with("checksum=")
        })
        .collect();
    let url =
        if kept.is_empty() { place.to_owned() } else { format!("{place}?{}", kept.join("&")) };
    let url: Url = url.parse().ok()?;
    let is_it = |ending: &str| {
        named_format
            .as_ref()
            .map_or_else(|| url.path().ends_with(&format!(".{ending}")), |named| named == ending)
    };
    Some(match ARCHIVE_ENDINGS.iter().find(|(ending, _)| is_it(ending)) {
        Some((_, Some(format))) => Remote::Archive { url, format: *format },
        Some((ending, None)) => unsupported(ending, place),
        None => Remote::Pointer(url),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_told_apart() {
        for (text, expected) in [
            (
                "git::https://t0ken@git.example/a.git//net/x?ref=v1",
                "git.example https://git.example/a.git?ref=v1 net/x",
            ),
            (
                "git@git.example:a/b.git//net?ref=v1&depth=1",
                "git.example git@git.example:a/b.git?ref=v1 net",
            ),
            (
                "git::ssh://git@git.example:2222/a.git",
                "git.example:2222 ssh://git.example:2222/a.git ",
            ),
            ("github.com/a/b/net?ref=v1", "github.com https://github.com/a/b.git?ref=v1 net"),
            ("git::file:///srv/a//net", "localhost file:///srv/a net"),
            (
                "tfr:///a/b/aws//.?version=1.0.0",
                "registry.terraform.io registry.terraform.io/a/b/aws .",
            ),
            (
                "tfr://registry.example/a/b/aws?version=1.0.0",
                "registry.example registry.example/a/b/aws ",
            ),
            (
                "https://files.example/a.zip//net?token=t0ken",
                "files.example https://files.example/a.zip net",
            ),
            ("s3::https://s3.example/a.zip", "s3.example https://s3.example/a.zip "),
            ("modules/a/b//net", "modules/a/b net"),
        ] {
            let ModuleSource { address, subfolder } =
                ModuleSource::parse(text, None, Dialect::Terragrunt, Engine::Terraform).unwrap();
            let found = match address {
                ModuleAddress::Local(path) => format!("{path} {subfolder}"),
                ModuleAddress::Remote(remote) => format!("{} {remote} {subfolder}", remote.host()),
            };
            assert_eq!(found, expected);
        }
    }
}
