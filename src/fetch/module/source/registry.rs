//! The address of a registry's module, as an engine takes it and as Terragrunt's `tfr://` does.

use anyhow::{Context, Result, bail, ensure};

use super::SourceContext;
use super::go_url::GoUrl;
use super::short_form::ENGINES_GIT_HOSTS;
use crate::fetch::module::remote::{RegistryClient, Remote, WantedVersion};
use crate::provider::Host;

const LONGEST_NAME: usize = 64;

/// Returns `None` for what is not `NAMESPACE/NAME/SYSTEM`, with or without a host before it.
pub fn in_module_block(address: &str, context: &SourceContext) -> Option<Remote> {
    let (host, path) = match Vec::from_iter(address.split('/'))[..] {
        [namespace, name, system] => (context.engine.default_host(), [namespace, name, system]),
        [host, namespace, name, system] if host.contains('.') => {
            (host.parse::<Host>().ok()?, [namespace, name, system])
        }
        _ => return None,
    };
    let fits_engine = |name: &str| {
        is_name(name) && name.len() <= LONGEST_NAME && name.trim_matches(['-', '_']) == name
    };
    let is_system = path[2].chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if ENGINES_GIT_HOSTS.contains(&host.as_str())
        || !is_system
        || !path.into_iter().all(fits_engine)
    {
        return None;
    }
    Some(Remote::Registry {
        host,
        path: path.map(str::to_owned),
        version: WantedVersion::Matching(context.version.unwrap_or_default().to_owned()),
        client: RegistryClient::Engine(context.engine),
    })
}

/// Terragrunt asks the registry for `?version=` as it is written, and reads no list for that.
pub fn of_tfr(mut url: GoUrl, context: &SourceContext) -> Result<Remote> {
    let path = match Vec::from_iter(url.path.trim_matches('/').split('/'))[..] {
        [namespace, name, system] if [namespace, name, system].into_iter().all(is_name) => {
            [namespace, name, system].map(str::to_owned)
        }
        _ => bail!("write tfr:///NAMESPACE/NAME/SYSTEM, or tfr://HOST/NAMESPACE/NAME/SYSTEM"),
    };
    let host = match Some(url.host()).filter(|host| !host.is_empty()).or(context.default_host) {
        Some(host) => host.parse().context("its host is not valid")?,
        None => context.engine.default_host(),
    };
    let version = match (&url.query.take_all("version")[..], context.version) {
        ([], constraint) => WantedVersion::Matching(constraint.unwrap_or_default().to_owned()),
        ([text], None) => {
            let version = WantedVersion::AsWritten(text.clone());
            ensure!(
                version.exact().is_some(),
                "?version= takes one version, such as ?version=1.2.0, and no constraint"
            );
            version
        }
        _ => bail!("it has more than one version; keep only one ?version="),
    };
    Ok(Remote::Registry { host, path, version, client: RegistryClient::Terragrunt })
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
