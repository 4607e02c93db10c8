//! One CLI config for an engine under the launcher: the mirror's `provider_installation`, joined
//! with all that the engine would have read without tfbake.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, ensure};

use super::config_files::{ConfigFiles, OWN_CONFIG_MARK};
use super::hcl1::{self, Node};
use crate::module::{Discovery, MODULES_SERVICE};
use crate::provider::Host;
use crate::support::files;

const INSTALLATION: &str = "provider_installation";
const HOST: &str = "host";
/// These blocks have a label, such as a host's name.
const LABELLED: [&str; 4] = [HOST, "credentials", "credentials_helper", "oci_credentials"];

/// It has no `Debug`, as it holds tokens.
#[derive(Default)]
pub struct JoinedConfig {
    settings: Vec<Setting>,
    /// These are the settings of the file that the engine would read now, if a variable names one.
    named: Option<Vec<Setting>>,
    is_named_by_job: bool,
    /// It tells whether the named file cannot be read again.
    pub is_from_pipe: bool,
    /// Each says why a file was left out. The engines also go on without such a file.
    pub skipped: Vec<String>,
}

/// A setting is one attribute or block at the top of a file.
#[derive(Clone, PartialEq)]
struct Setting {
    key: String,
    label: Option<String>,
    value: Node,
}

impl JoinedConfig {
    /// Of the files' own `provider_installation`, it keeps only that of the named one.
    pub fn read(config_files: &ConfigFiles) -> Self {
        let is_named_by_job = config_files.named.is_some() && !config_files.is_named_by_tfbake;
        let mut config = Self { is_named_by_job, ..Self::default() };
        for path in config_files.with_hidden() {
            let is_named = config_files.named.as_ref() == Some(&path);
            // The named one may be a pipe.
            let text = files::read_regular(&path).and_then(|bytes| files::text(&bytes));
            // Not every user can read the image's file.
            let is_closed = text.as_ref().is_err_and(|it| it.kind() == ErrorKind::PermissionDenied);
            if is_closed && is_named && !is_named_by_job {
                continue;
            }
            match text.map_err(Into::into).and_then(|text| settings_of(&text)) {
                Ok(settings) if is_named => {
                    config.is_from_pipe = !path.is_file();
                    config.named = Some(settings.clone());
                    config.settings = settings;
                }
                Ok(settings) => config.overlay(settings),
                Err(error) => config
                    .skipped
                    .push(format!("the CLI config {} is skipped: {error:#}", path.display())),
            }
        }
        config
    }

    /// As in the engines, a later file wins for a host, and an earlier one for all else.
    fn overlay(&mut self, mut later: Vec<Setting>) {
        let is_among = |setting: &Setting, others: &[Setting]| {
            others.iter().any(|other| (&other.key, &other.label) == (&setting.key, &setting.label))
        };
        self.settings.retain(|earlier| earlier.label.is_none() || !is_among(earlier, &later));
        later.retain(|setting| setting.key != INSTALLATION && !is_among(setting, &self.settings));
        self.settings.extend(later);
    }

    /// Takes the `provider_installation` of this `text`, unless the job has named a file with one. One
    /// in tfbake's own file stays if it names the `mirror`, as a later layer may have added to it.
    pub fn install_by(&mut self, text: &str, mirror: &Path) -> Result<()> {
        let names_mirror = |block: &Node| {
            let methods = block.all("filesystem_mirror").flat_map(Node::items);
            let mut paths = methods.filter_map(|method| method.text("path"));
            paths.any(|path| files::is_same_folder(path.as_ref(), mirror))
        };
        let own = self.settings.iter().position(|setting| setting.key == INSTALLATION);
        let kept = match own.map(|position| &self.settings[position]) {
            Some(_) if self.is_named_by_job => return Ok(()),
            Some(block) if names_mirror(&block.value) => vec![block.clone()],
            _ => settings_of(text)?,
        };
        // The engines allow one such block, and a job may have appended its own.
        self.settings.retain(|setting| setting.key != INSTALLATION);
        let position = own.unwrap_or(self.settings.len());
        self.settings.splice(position..position, kept);
        Ok(())
    }

    /// Tells whether any provider may come straight from its registry.
    pub fn installs_directly(&self) -> bool {
        let mut blocks = self.settings.iter().filter(|setting| setting.key == INSTALLATION);
        blocks.any(|block| block.value.all("direct").next().is_some())
    }

    /// Gives a host this `modules.v1`. Its other services are those of the job's own `host` block, or
    /// else those of `discovery`.
    pub fn serve_modules(&mut self, host: &Host, url: &str, discovery: &Discovery) {
        let is_its = |setting: &Setting| {
            let named = setting.label.as_deref().and_then(|name| Host::from_any_form(name).ok());
            setting.key == HOST && named.as_ref() == Some(host)
        };
        let blocks = Vec::from_iter(self.settings.extract_if(.., |setting| is_its(setting)));
        let own =
            blocks.iter().flat_map(|block| block.value.all("services")).flat_map(Node::entries);
        let mut services = BTreeMap::from_iter(own.map(|(name, value)| (name, value.clone())));
        if blocks.is_empty() {
            services.extend(discovery.locations().map(|(name, at)| (name, Node::Text(at.into()))));
        }
        services.insert(MODULES_SERVICE, Node::Text(url.to_owned()));
        let services = services.into_iter().map(|(name, value)| (name.to_owned(), value));
        self.settings.push(Setting {
            key: HOST.to_owned(),
            label: Some(host.to_string()),
            value: Node::Object(vec![("services".to_owned(), Node::Object(services.collect()))]),
        });
    }

    /// Tells whether the engine gets all this from the named file alone.
    pub fn is_as_named(&self) -> bool {
        self.named.as_ref() == Some(&self.settings) && !self.is_from_pipe
    }

    pub fn render(&self) -> String {
        // The mark would bring back the files that the job has chosen to hide.
        let mut text =
            if self.is_named_by_job { String::new() } else { format!("{OWN_CONFIG_MARK}\n") };
        for Setting { key, label, value } in &self.settings {
            text += &match label {
                Some(label) => format!("{key} {} {}\n", hcl1::quoted(label), hcl1::write(value, 0)),
                None => hcl1::write_body(&Node::Object(vec![(key.clone(), value.clone())]), 0),
            };
        }
        text
    }
}

fn settings_of(text: &str) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    for (key, value) in hcl1::parse(text)?.entries() {
        // The engines would skip the joined file for it, and so lose the other files too.
        ensure!(!value.has_bare_text(), "a string in it has no quotes");
        let key = key.to_ascii_lowercase();
        if !LABELLED.contains(&key.as_str()) {
            settings.push(Setting { key, label: None, value: value.clone() });
            continue;
        }
        for (label, blocks) in value.entries() {
            let label = Some(label.to_owned());
            let of_block = |block: &Node| Setting {
                key: key.clone(),
                label: label.clone(),
                value: block.clone(),
            };
            settings.extend(blocks.items().iter().map(of_block));
        }
    }
    Ok(settings)
}
