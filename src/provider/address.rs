//! Provider source addresses, normalised as Terraform and OpenTofu do it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use idna::uts46::{AsciiDenyList, Hyphens, Uts46};
use serde::Serialize;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::support::error::{Problem, problem};

/// An engine is the program whose `init` installs the providers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Terraform,
    #[value(name = "opentofu", alias = "tofu")]
    OpenTofu,
}

impl Engine {
    pub const ALL: [Self; 2] = [Self::Terraform, Self::OpenTofu];

    pub fn default_host(self) -> Host {
        Host(Arc::from(match self {
            Self::Terraform => "registry.terraform.io",
            Self::OpenTofu => "registry.opentofu.org",
        }))
    }

    pub fn other(self) -> Self {
        match self {
            Self::Terraform => Self::OpenTofu,
            Self::OpenTofu => Self::Terraform,
        }
    }

    /// Tells the engine by the end of a program's name or path, which may also have a version.
    pub fn of_program(path: &str) -> Option<Self> {
        let name = program_name(path);
        Self::ALL.into_iter().find(|engine| name.ends_with(engine.program()))
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Terraform => "terraform",
            Self::OpenTofu => "tofu",
        }
    }
}

/// Returns a program's name without its folder and its version: `terraform` for
/// `/bin/terraform1.9.8`, and for `terraform_v1.9.8_linux_amd64`.
pub fn program_name(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    let Some(at) = name.find(|c: char| c.is_ascii_digit()) else { return name };
    let after_number = name[at..].trim_start_matches(|c: char| c.is_ascii_digit());
    if after_number.starts_with(char::is_alphabetic) {
        return name;
    }
    name[..at].trim_end_matches('v').trim_end_matches(['-', '_', '.', '@'])
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Terraform => "terraform",
            Self::OpenTofu => "opentofu",
        })
    }
}

/// A host is a registry's name in lower-case Unicode, with its port unless that is 443.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host(Arc<str>);

impl Host {
    /// Parses a host where punycode is allowed, which it is not in an address.
    pub fn from_any_form(text: &str) -> Result<Self, Problem> {
        idna::domain_to_unicode(text).0.parse()
    }

    pub fn to_ascii(&self) -> String {
        let (name, port) = self.0.split_at(self.0.find(':').unwrap_or(self.0.len()));
        idna::domain_to_ascii(name).unwrap_or_else(|_| name.to_owned()) + port
    }

    /// Tells whether it is the registry that an engine takes by default, which is open to all.
    pub fn is_public_registry(&self) -> bool {
        Engine::ALL.iter().any(|engine| engine.default_host() == *self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Other errors quote the text, which this one must not.
fn refuse_login(text: &str) -> Result<(), Problem> {
    if text.contains('@') {
        return Err(problem!(
            "a registry's address has no @: its token goes in TF_TOKEN_*, and a version in \
             `version`"
        ));
    }
    Ok(())
}

impl FromStr for Host {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        refuse_login(text)?;
        let invalid = || problem!("{text:?} is not a valid host name");
        let (name, port) = match text.split_once(':') {
            Some((name, port)) if port.bytes().all(|b| b.is_ascii_digit()) => {
                (name, port.parse::<u16>().map_err(|_| invalid())?)
            }
            Some(_) => return Err(invalid()),
            None => (text, 443),
        };
        let is_bad =
            |label: &str| label.is_empty() || label.to_ascii_lowercase().starts_with("xn--");
        if name.strip_suffix('.').unwrap_or(name).split('.').any(is_bad) {
            return Err(invalid());
        }
        let name = fold(name).ok_or_else(invalid)?;
        Ok(Self(if port == 443 { name } else { format!("{name}:{port}") }.into()))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn fold(name: &str) -> Option<String> {
    let (folded, verdict) =
        Uts46::new().to_unicode(name.as_bytes(), AsciiDenyList::STD3, Hyphens::Check);
    verdict.ok().map(|()| folded.into_owned())
}

pub fn normalise_name(text: &str) -> Result<String, Problem> {
    let is_plain = |name: &str| !name.is_empty() && !name.contains('.') && !name.contains("--");
    match fold(text) {
        Some(name) if is_plain(text) && is_plain(&name) => Ok(name),
        _ => Err(problem!(
            "{text:?} is not a valid provider name: only letters, digits and single inner dashes \
             are allowed"
        )),
    }
}

/// From Terraform 1.16 on, a namespace may also have inner underscores.
pub fn normalise_namespace(text: &str) -> Result<String, Problem> {
    let words = Vec::from_iter(text.split('_'));
    if words.len() == 1 || text.starts_with('_') || text.ends_with('_') {
        return normalise_name(text);
    }
    let word = |word: &str| if word.is_empty() { Ok(String::new()) } else { normalise_name(word) };
    Ok(words.into_iter().map(word).collect::<Result<Vec<_>, _>>()?.join("_"))
}

/// An address names one provider, as `HOST/NAMESPACE/TYPE`.
///
/// <https://developer.hashicorp.com/terraform/language/providers/requirements#source-addresses>
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct Address {
    pub host: Host,
    pub namespace: Arc<str>,
    /// This is what the specifications call the provider's type.
    pub name: Arc<str>,
}

impl Address {
    /// Parses `[host/][namespace/]type`.
    pub fn parse(source: &str, engine: Engine) -> Result<Self, Problem> {
        refuse_login(source).map_err(|cause| problem!("invalid provider source: {cause}"))?;
        let parse = || {
            let (host, namespace, name) = match source.split('/').collect::<Vec<_>>()[..] {
                [name] => (engine.default_host(), "hashicorp", name),
                [namespace, name] => (engine.default_host(), namespace, name),
                [host, namespace, name] => (host.parse()?, namespace, name),
                _ => return Err(problem!("it must have the form [HOST/]NAMESPACE/TYPE")),
            };
            let namespace = match (namespace, engine) {
                ("-", _) => namespace.to_owned(),
                (_, Engine::Terraform) => normalise_namespace(namespace)?,
                (_, Engine::OpenTofu) => normalise_name(namespace)?,
            };
            let name = normalise_name(name)?;
            if name.starts_with("terraform-")
                || (engine == Engine::OpenTofu && name.starts_with("opentofu-"))
            {
                return Err(problem!(
                    "the type is the provider's short name, without a prefix such as \
                     terraform-provider-"
                ));
            }
            Ok(Self { host, namespace: namespace.into(), name: name.into() })
        };
        parse().map_err(|cause| problem!("invalid provider source {source:?}: {cause}"))
    }

    /// Returns the provider that a local name stands for when nothing gives it a source.
    pub fn implied(local_name: &str, engine: Engine) -> Result<Self, Problem> {
        match normalise_name(local_name)?.as_str() {
            "terraform" => "terraform.io/builtin/terraform".parse(),
            name => Self::parse(name, engine),
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.host.as_str() == "terraform.io" && &*self.namespace == "builtin"
    }

    pub fn on_host(&self, host: Host) -> Self {
        Self { host, ..self.clone() }
    }

    /// Writes it as people do for `engine`, without the default host.
    pub fn short(&self, engine: Engine) -> String {
        if self.host == engine.default_host() {
            format!("{}/{}", self.namespace, self.name)
        } else {
            self.to_string()
        }
    }
}

impl FromStr for Address {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        if text.split('/').count() != 3 {
            return Err(problem!("{text:?} is not a full provider address, HOST/NAMESPACE/TYPE"));
        }
        Self::parse(text, Engine::Terraform)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}
