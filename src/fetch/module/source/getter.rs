//! What go-getter does with a URL: which getter it takes, and what that makes of the query.

use anyhow::{Context, Result, bail, ensure};

use super::go_url::GoUrl;
use super::{Dialect, SourceContext};
use crate::fetch::module::checksum::ChecksumSource;
use crate::fetch::module::git::GitSource;
use crate::fetch::module::remote::{ArchiveFormat, Compression, Remote};
use crate::module::is_for_remote_helper;
use crate::net::{Secret, Url, WrittenUrl};
use crate::provider::Engine;

/// Terragrunt downloads any other file too, and then finds nothing to run.
const CONFIGURATION_ENDINGS: [&str; 4] = [".tf", ".tofu", ".hcl", ".json"];

/// These are the programs that unpack files with an ending.
#[derive(Clone, Copy)]
enum UnpackedBy {
    All,
    Engines,
    Terragrunt,
    AllButTofu,
}

/// An ending comes before any shorter one that it ends in.
const ARCHIVE_ENDINGS: [(&str, ArchiveFormat, UnpackedBy); 11] = {
    use ArchiveFormat::{Tar, Zip};
    use Compression::{Bzip2, Gzip, Plain, Xz, Zstd};
    [
        ("zip", Zip, UnpackedBy::All),
        ("tar.gz", Tar(Gzip), UnpackedBy::All),
        ("tgz", Tar(Gzip), UnpackedBy::All),
        ("tar.xz", Tar(Xz), UnpackedBy::All),
        ("txz", Tar(Xz), UnpackedBy::All),
        ("tar.bz2", Tar(Bzip2), UnpackedBy::All),
        ("tar.tbz2", Tar(Bzip2), UnpackedBy::Engines),
        ("tbz2", Tar(Bzip2), UnpackedBy::AllButTofu),
        ("tar", Tar(Plain), UnpackedBy::Terragrunt),
        ("tar.zst", Tar(Zstd), UnpackedBy::Terragrunt),
        ("tzst", Tar(Zstd), UnpackedBy::Terragrunt),
    ]
};
/// Such a file holds one other file, and go-getter refuses it for a module.
const COMPRESSED_FILE_ENDINGS: [&str; 4] = ["gz", "bz2", "xz", "zst"];

impl UnpackedBy {
    fn includes(self, context: &SourceContext) -> bool {
        let is_engine = context.dialect == Dialect::Terraform;
        match self {
            Self::All => true,
            Self::Engines => is_engine,
            Self::Terragrunt => !is_engine,
            Self::AllButTofu => !is_engine || context.engine == Engine::Terraform,
        }
    }
}

pub fn has_archive_ending(path: &str) -> bool {
    ARCHIVE_ENDINGS.iter().any(|(ending, ..)| path.ends_with(&format!(".{ending}")))
}

/// `getter` is what the source names before `::`, or else its scheme.
pub fn remote_of(getter: &str, mut url: GoUrl, context: &SourceContext) -> Result<Remote> {
    let unsupported =
        |what, url: &GoUrl| Ok(Remote::Unsupported { what, place: WrittenUrl::new(url.text()) });
    match getter {
        "s3" => return unsupported("S3", &url),
        "gcs" => return unsupported("GCS", &url),
        "hg" => return unsupported("Mercurial", &url),
        "smb" if context.dialect != Dialect::Terraform => return unsupported("SMB", &url),
        "ssh" if context.dialect == Dialect::Terraform => {
            bail!("the engines take ssh:// only after git::; write git::ssh://")
        }
        "git" | "ssh" | "http" | "https" => {}
        _ => {
            bail!("{} has no getter {getter}; for a repository, put git:: first", context.program())
        }
    }
    let format = take_format(&mut url, context)?;
    let checksum = url.query.take("checksum").map(|it| ChecksumSource::parse(&it)).transpose()?;
    let remote = match (getter, format) {
        ("git" | "ssh", None) => Remote::Git(repository(url)?),
        ("git" | "ssh", Some(_)) => return unsupported("an archive inside a repository", &url),
        (_, Some(format)) => return Ok(Remote::Archive { url: http_url(&url)?, format, checksum }),
        (_, None) if context.dialect == Dialect::Terraform || url.path.ends_with('/') => {
            Remote::Pointer(http_url(&url)?)
        }
        (_, None) => {
            let format = ArchiveFormat::SingleFile(take_file_name(&mut url)?);
            return Ok(Remote::Archive { url: http_url(&url)?, format, checksum });
        }
    };
    ensure!(checksum.is_none(), "a checksum is only for an archive");
    Ok(remote)
}

/// `?archive=` names the format, and else the path's ending does.
fn take_format(url: &mut GoUrl, context: &SourceContext) -> Result<Option<ArchiveFormat>> {
    let named = url.query.take_if_set("archive");
    let path = if url.is_opaque() { Vec::new() } else { url.decoded_path() };
    let is_it = |ending: &str| match &named {
        Some(named) => named == ending,
        None => path.ends_with(format!(".{ending}").as_bytes()),
    };
    let mut fitting = ARCHIVE_ENDINGS.into_iter().filter(|(ending, ..)| is_it(ending));
    let first_ending = fitting.clone().map(|(ending, ..)| ending).next();
    if let Some((_, format, _)) = fitting.find(|(.., by)| by.includes(context)) {
        return Ok(Some(format));
    }
    if let Some(ending) = first_ending.or(COMPRESSED_FILE_ENDINGS.into_iter().find(|it| is_it(it)))
    {
        bail!(
            "{} cannot unpack a module from a .{ending} file; use a zip or a tar.gz, and name it \
             with ?archive= if its ending does not",
            context.program()
        );
    }
    Ok(None)
}

/// Terragrunt saves a URL as it is, unless that is an archive or ends in a slash.
fn take_file_name(url: &mut GoUrl) -> Result<String> {
    let path = String::from_utf8_lossy(&url.decoded_path()).into_owned();
    let name = url.query.take("filename").unwrap_or(path);
    let name = name.rsplit('/').next().unwrap_or_default();
    ensure!(
        CONFIGURATION_ENDINGS.iter().any(|ending| name.ends_with(ending)),
        "Terragrunt saves this URL as one file\n\
         - for a repository, put git:: first\n\
         - for an archive, add ?archive=zip or ?archive=tar.gz\n\
         - for a page that names the source, end its path with /"
    );
    Ok(name.to_owned())
}

fn http_url(url: &GoUrl) -> Result<Url> {
    ensure!(!url.host().is_empty(), "it has no host; write https://HOST/PATH");
    let url = GoUrl { fragment: String::new(), ..url.clone() };
    url.text().parse().context("it cannot be downloaded")
}

fn repository(mut url: GoUrl) -> Result<GitSource> {
    let revision = url.query.take("ref");
    let ssh_key = url.query.take("sshkey").map(Secret::new);
    let depth = url.query.take("depth").and_then(|depth| depth.parse::<i64>().ok());
    // What follows a second ? is meant as another parameter, and may be a key.
    ensure!(
        !revision.as_ref().is_some_and(|revision| revision.contains('?')),
        "its ref has a ? in it; parameters are joined with &"
    );
    // A remote helper may read a query.
    ensure!(
        is_for_remote_helper(&url.text())
            || (url.query.is_empty() && !url.has_bare_mark && url.fragment.is_empty()),
        "after a ? or a #, git treats everything except ref, depth and sshkey as part of the \
         path; remove the rest, and write a ref as ?ref=NAME"
    );
    Ok(GitSource {
        url: WrittenUrl::new(url.text()),
        revision,
        ssh_key,
        is_relative: false,
        is_shallow: depth.is_some_and(|depth| depth > 0),
    })
}
