//! Module sources, each read by the rules of the program that will read it.
//!
//! All three programs build on go-getter. They differ in what they take for a path, in their short
//! forms, and in who cuts off the part after `//`. `tests/cli/modules/spellings` holds these rules
//! against the real programs.

mod getter;
mod go_url;
mod oci;
mod registry;
mod short_form;
mod subfolder;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub use self::getter::has_archive_ending;
use self::go_url::{GoUrl, Query, escape_path, split_scheme};
use self::short_form::{ShortForm, bucket_getter};
pub use self::subfolder::Subfolder;
use super::git::GitSource;
use super::remote::{Remote, WantedVersion};
use crate::net::WrittenUrl;
use crate::provider::Engine;
use crate::support::files;
use crate::tool::Feature;

const ENGINES_SPELLINGS: &str = "start a local path with ./ or ../, and a repository with git::https:// or git::ssh://; \
     write a registry's module as acme/net/aws or registry.example/acme/net/aws";
const LOGIN_NEEDS_URL: &str = "a URL with a login starts with https://, or with git::https://";

/// The dialect says whose rules a module's source is read by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dialect {
    /// This is a `module` block. A path starts with `./` or `../`, and `a/b/c` is in a registry.
    Terraform,
    /// This is a stack's `unit` or `stack` block. Whatever is not a URL is a path.
    Stack,
    /// This is `terraform.source`. Beside what a stack takes, it has `tfr://`, and an `https://` URL
    /// on GitHub, GitLab or Bitbucket is a git repository.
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
    pub subfolder: Subfolder,
    /// It is set where only newer versions of the program take this spelling.
    pub feature: Option<Feature>,
    /// It tells whether the program asks Bitbucket's API before it runs git.
    pub asks_bitbucket: bool,
}

/// A module address is what the part of a source before `//` names.
pub enum ModuleAddress {
    Local(String),
    Remote(Remote),
}

impl SourceContext<'_> {
    /// Makes the context of a source that stands in no file.
    pub fn without_unit(dialect: Dialect, engine: Engine) -> Self {
        Self { dialect, engine, folder: Path::new("/"), version: None, default_host: None }
    }

    fn program(&self) -> &'static str {
        if self.dialect == Dialect::Terraform { self.engine.program() } else { "Terragrunt" }
    }
}

impl ModuleSource {
    pub fn parse(text: &str, context: &SourceContext) -> Result<Self> {
        let mut written = WrittenUrl::new(text);
        if !text.starts_with(['.', '/']) {
            written = written.as_go_reads_it()?;
        }
        let source = match context.dialect {
            Dialect::Terraform => Self::in_module_block(written.expose(), context),
            Dialect::Terragrunt => Self::in_unit(written.expose(), context),
            Dialect::Stack => Self::for_getter(written.expose(), context),
        };
        let source = source.with_context(|| format!("\"{written}\" is not a module source"))?;
        ensure!(
            context.version.is_none() || source.is_in_registry(),
            "\"{written}\" is not a registry's module, so it cannot have a version; remove the \
             version, and give a repository's tag as ?ref="
        );
        Ok(source)
    }

    pub fn is_in_registry(&self) -> bool {
        matches!(self.address, ModuleAddress::Remote(Remote::Registry { .. }))
    }

    fn new(address: ModuleAddress, subfolder: Subfolder) -> Self {
        Self { address, subfolder, feature: None, asks_bitbucket: false }
    }

    fn local(path: &str, subfolder: &str) -> Self {
        Self::new(ModuleAddress::Local(path.to_owned()), Subfolder::Exact(subfolder.to_owned()))
    }

    fn in_module_block(text: &str, context: &SourceContext) -> Result<Self> {
        if ["./", "../", ".\\", "..\\"].iter().any(|start| text.starts_with(start)) {
            return Ok(Self::local(&text.replace('\\', "/"), ""));
        }
        let (address, subfolder) = split_subfolder(text);
        match registry::in_module_block(address, context).filter(|_| !text.contains('?')) {
            Some(remote) => {
                Ok(Self::new(ModuleAddress::Remote(remote), Subfolder::Exact(subfolder.to_owned())))
            }
            None => Self::for_getter(text, context),
        }
    }

    /// Terragrunt first tries the source without any `https://` as a short form.
    fn in_unit(text: &str, context: &SourceContext) -> Result<Self> {
        let on_web = text.split_once("://").filter(|(scheme, _)| is_web_scheme(scheme));
        let short = on_web.map_or(text, |(_, rest)| rest);
        // Whatever has a colon is read as far as its query, in case it is `HOST:PATH`.
        if let Some((_, query)) = short.split_once(':').and_then(|(_, path)| path.split_once('?')) {
            Query::parse(query).require_readable()?;
        }
        let is_short = ShortForm::is_start_of(short, context.dialect);
        Self::for_getter(if is_short { short } else { text }, context)
    }

    /// Reads `GETTER::PLACE//SUBFOLDER?QUERY`, in which only the place is needed.
    fn for_getter(text: &str, context: &SourceContext) -> Result<Self> {
        let (getter, rest) = split_getter(text);
        let (address, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let (place, subfolder) = split_subfolder(address);
        let package = format!("{place}{query}");
        let is_unit_source = context.dialect == Dialect::Terragrunt;
        let (scheme, _) = split_scheme(place);
        let is_in_capitals = is_web_scheme(scheme) && scheme.contains(char::is_uppercase);
        ensure!(
            context.dialect != Dialect::Stack || getter.is_some() || !is_in_capitals,
            "a stack accepts https:// only in lower case"
        );
        // Go takes the user's name for a scheme here, which no message may repeat.
        let is_bare_login = !place.contains("://") && WrittenUrl::new(place).has_password();
        ensure!(!is_bare_login, LOGIN_NEEDS_URL);
        if !scheme.is_empty() {
            return if is_unit_source {
                Self::of_unit_url(getter, rest, context)
            } else {
                let subfolder = Subfolder::Pattern(subfolder.to_owned());
                Self::of_url(getter, GoUrl::parse(&package)?, subfolder, context)
            };
        }
        let Some(ShortForm { url, folders, asks_bitbucket }) =
            ShortForm::parse(&package, subfolder, context)?
        else {
            return Self::of_path(getter, place, subfolder, query, context);
        };
        let folders = format!("{folders}/{subfolder}");
        let subfolder =
            if is_unit_source { Subfolder::Exact(folders) } else { Subfolder::Pattern(folders) };
        let source = Self::of_url(getter.or(Some("git")), url, subfolder, context)?;
        Ok(Self { asks_bitbucket, ..source })
    }

    /// For `terraform.source`, Terragrunt cuts the subfolder from the URL's decoded path. Where Go
    /// sees no path, it leaves that to go-getter.
    fn of_unit_url(getter: Option<&str>, text: &str, context: &SourceContext) -> Result<Self> {
        // Such as `codecommit::`, which names a remote helper of git's.
        let (helper, text) = split_getter(text);
        let mut url = GoUrl::parse(text)?;
        let subfolder = if url.is_opaque() {
            let whole = url.path.clone();
            let (path, subfolder) = split_subfolder(&whole);
            url.path = path.to_owned();
            Subfolder::Pattern(subfolder.to_owned())
        } else {
            let whole = String::from_utf8_lossy(&url.decoded_path()).into_owned();
            let (path, subfolder) = whole.split_once("//").unwrap_or((&whole, ""));
            if path != whole {
                url.path = escape_path(path.as_bytes());
            }
            Subfolder::Exact(subfolder.to_owned())
        };
        if let Some(helper) = helper {
            url = GoUrl::parse(&format!("{helper}::{}", url.text()))?;
        }
        Self::of_url(getter, url, subfolder, context)
    }

    fn of_url(
        forced: Option<&str>,
        url: GoUrl,
        subfolder: Subfolder,
        context: &SourceContext,
    ) -> Result<Self> {
        let getter = forced.unwrap_or(&url.scheme).to_owned();
        let is_google_storage =
            url.host() == "www.googleapis.com" && url.path.starts_with("/storage/");
        let (remote, mut feature) = match (getter.as_str(), context.dialect) {
            (_, Dialect::Terraform) if forced.is_none() && url.is_opaque() => {
                bail!(ENGINES_SPELLINGS)
            }
            ("file", Dialect::Stack) => {
                bail!("a stack does not accept file://; write only the path")
            }
            ("file", _) => {
                let path = String::from_utf8_lossy(&url.decoded_path()).into_owned();
                return Ok(Self::new(ModuleAddress::Local(path), subfolder));
            }
            ("tfr", Dialect::Terragrunt) => {
                let remote = registry::of_tfr(url, context)?;
                let feature = match (&remote, context.version) {
                    (Remote::Registry { version: WantedVersion::AsWritten(_), .. }, _) => None,
                    (_, Some(_)) => Some(Feature::VersionAttribute),
                    (_, None) => Some(Feature::TfrWithoutVersion),
                };
                (remote, feature)
            }
            ("tfr", Dialect::Stack) => bail!(
                "a stack does not accept tfr://; name a folder or a repository whose \
                 terragrunt.hcl has that source"
            ),
            ("tfr", Dialect::Terraform) => {
                bail!(
                    "only Terragrunt accepts tfr://; write HOST/NAMESPACE/NAME/SYSTEM, and a \
                     version"
                )
            }
            ("oci", Dialect::Terraform) if context.engine == Engine::Terraform => bail!(
                "terraform does not accept oci://; if tofu runs this unit, set engines = \
                 [\"opentofu\"] in tfbake.toml"
            ),
            ("oci", Dialect::Terraform) => {
                (Remote::Oci(oci::reference_of(url)?), Some(Feature::OciModule))
            }
            ("oci", _) => (Remote::Oci(oci::reference_of(url)?), Some(Feature::OciSource)),
            ("ssh", Dialect::Terragrunt) => {
                (getter::remote_of("git", url, context)?, Some(Feature::SshWithoutGetter))
            }
            ("http" | "https", Dialect::Terragrunt) if is_google_storage && forced.is_none() => {
                (getter::remote_of("gcs", url, context)?, None)
            }
            _ => (getter::remote_of(&getter, url, context)?, None),
        };
        // A stack fetches into a folder that exists, where go-getter needs a ref.
        let lacks_ref = matches!(&remote, Remote::Git(GitSource { revision: None, .. }));
        if context.dialect == Dialect::Stack && lacks_ref && subfolder.text().is_empty() {
            feature = Some(Feature::RepositoryWithoutRef);
        }
        Ok(Self { feature, ..Self::new(ModuleAddress::Remote(remote), subfolder) })
    }

    /// Reads what is neither a URL nor a short form.
    fn of_path(
        getter: Option<&str>,
        path: &str,
        subfolder: &str,
        query: &str,
        context: &SourceContext,
    ) -> Result<Self> {
        let exact = Subfolder::Exact(subfolder.to_owned());
        if let Some(bucket) = bucket_getter(path) {
            let url = GoUrl::parse(&format!("https://{path}"))?;
            return Self::of_url(Some(bucket), url, exact, context);
        }
        let is_relative = !path.starts_with('/');
        ensure!(!WrittenUrl::new(path).has_login(), LOGIN_NEEDS_URL);
        ensure!(!is_relative || context.dialect != Dialect::Terraform, ENGINES_SPELLINGS);
        if matches!(getter, None | Some("file")) {
            return Ok(Self::local(path, subfolder));
        }
        let folder = files::resolve(context.folder, path);
        let path = escape_path(folder.as_os_str().as_encoded_bytes());
        let mut source =
            Self::of_url(getter, GoUrl::parse(&format!("file://{path}{query}"))?, exact, context)?;
        if let ModuleAddress::Remote(Remote::Git(repository)) = &mut source.address {
            let url = WrittenUrl::new(folder.to_string_lossy());
            *repository = GitSource { url, is_relative, ..repository.clone() };
        }
        Ok(source)
    }
}

/// Returns the name before `::`, if there is one, and the rest.
fn split_getter(text: &str) -> (Option<&str>, &str) {
    match text.split_once("::") {
        Some((name, rest))
            if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric()) =>
        {
            (Some(name), rest)
        }
        _ => (None, text),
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

fn is_web_scheme(scheme: &str) -> bool {
    ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web))
}

#[cfg(test)]
mod tests;
