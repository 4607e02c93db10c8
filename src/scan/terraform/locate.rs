//! From a module's source to its folder, which is fetched if it is remote.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::fetch::module::{
    Dialect, ModuleAddress, ModuleCall, ModulePublisher, ModuleSource, Remote, SourceContext,
    Subfolder, Unbaked, Unsupported,
};
use crate::hcl::{Cause, Place};
use crate::module::{ModulePin, ObjectId};
use crate::net::WrittenUrl;
use crate::scan::RemoteModule;
use crate::scan::carried::Excerpt;
use crate::scan::reading::Reading;
use crate::scan::terragrunt::Located;
use crate::support::{error, files};

const DEFAULT_HOST_VARIABLE: &str = "TG_TF_DEFAULT_REGISTRY_HOST";

#[derive(Clone, Copy)]
pub struct WrittenSource<'a> {
    pub source: &'a str,
    pub version: Option<&'a str>,
    pub dialect: Dialect,
    pub place: &'a Place,
}

impl Reading<'_> {
    /// A relative source starts at `from`, which may lie in an `excerpt`.
    pub fn locate(
        &mut self,
        written: WrittenSource,
        from: &Path,
        excerpt: Option<&Arc<Excerpt>>,
    ) -> Result<Located, Cause> {
        let fail = |reason: String| Cause::new(written.place.clone(), reason);
        let default_host = self.default_registry_host(written)?;
        let context = SourceContext {
            dialect: written.dialect,
            engine: self.engine,
            folder: from,
            version: written.version,
            default_host: default_host.as_deref(),
        };
        let ModuleSource { address, subfolder, feature, asks_bitbucket } =
            ModuleSource::parse(written.source, &context)
                .map_err(|error| fail(format!("{error:#}")))?;
        if let Some(feature) = feature {
            self.note_feature(feature, written.place);
        }
        match address {
            ModuleAddress::Local(path) => {
                let package = files::resolve(from, path);
                let folder = files::resolve(&package, subfolder.text());
                let real = self.evaluator.disk.real(&folder);
                let excerpt = excerpt.filter(|it| it.path_of(&real).is_some()).cloned();
                if let Some(excerpt) = &excerpt {
                    self.use_module(excerpt, from, &real, written.place)?;
                }
                self.check_local(written, from, &folder).map_err(fail)?;
                Ok(Located { package, folder, is_fetched: false, excerpt })
            }
            ModuleAddress::Remote(remote) => {
                let excerpt = self.fetch(written, &context, &remote, &subfolder)?;
                self.use_entry(&excerpt, written.place)?;
                self.refuse_unservable(written, &excerpt, asks_bitbucket);
                if matches!(remote, Remote::Git(_)) && subfolder.matches_git_folder() {
                    let pattern = subfolder.text();
                    return Err(fail(format!("{pattern:?} also matches .git; name the folder")));
                }
                let mut package = excerpt.fetched.folder();
                let folder = subfolder.find_in(&package).map_err(|reason| {
                    fail(reason)
                        .hint("check the folder after // in the source, at this ref or version")
                })?;
                // Where Terragrunt leaves the folder to go-getter, it gets nothing else.
                if written.dialect == Dialect::Terragrunt
                    && matches!(subfolder, Subfolder::Pattern(_))
                {
                    package.clone_from(&folder);
                }
                let excerpt = (!excerpt.entry.is_empty()).then(|| excerpt.into());
                Ok(Located { package, folder, is_fetched: true, excerpt })
            }
        }
    }

    /// Notes a spelling with which the job fails although the module is baked.
    fn refuse_unservable(
        &mut self,
        written: WrittenSource,
        excerpt: &Excerpt,
        asks_bitbucket: bool,
    ) {
        let Excerpt { remote, fetched, .. } = excerpt;
        let (why, hint) = if asks_bitbucket && !fetched.pins.is_empty() {
            let why = "for this spelling, the program asks api.bitbucket.org before it runs git";
            (why, format!("write git::{remote}, with any //FOLDER before the ?"))
        } else if written.dialect == Dialect::Terraform && is_shallow_commit(remote, &fetched.pins)
        {
            let why = "with a depth, the engines take only a branch or a tag for its ref";
            (why, "remove the depth".to_owned())
        } else {
            return;
        };
        let reason = format!("cannot bake the module {remote}: {why}");
        self.fail(Cause::refusal_to_bake(written.place.clone(), reason, &hint));
    }

    fn default_registry_host(&mut self, written: WrittenSource) -> Result<Option<String>, Cause> {
        if !written.source.starts_with("tfr:///") {
            return Ok(None);
        }
        let Some(host) = self.evaluator.steering(&[DEFAULT_HOST_VARIABLE], written.place) else {
            return Ok(None);
        };
        let host = self.evaluator.known_text(&host, DEFAULT_HOST_VARIABLE, written.place)?;
        Ok(Some(host.to_string()))
    }

    fn check_local(
        &self,
        written: WrittenSource,
        from: &Path,
        folder: &Path,
    ) -> Result<(), String> {
        let disk = self.evaluator.disk;
        if let Some(package) = disk.fetched_around(from)
            && !disk.canonical(folder).starts_with(disk.canonical(package))
        {
            return Err(format!("{} leads out of the fetched module", written.source));
        }
        if written.dialect != Dialect::Terraform && !disk.exists(folder) {
            return Err(format!("the source folder {} does not exist", disk.name(folder)));
        }
        Ok(())
    }

    fn fetch(
        &mut self,
        written: WrittenSource,
        context: &SourceContext,
        remote: &Remote,
        subfolder: &Subfolder,
    ) -> Result<Excerpt, Cause> {
        if let Remote::Registry { host, .. } = remote {
            let toolchain = &mut self.findings.toolchain;
            toolchain.is_engine_bound |=
                *host == self.engine.default_host() && !written.source.contains(host.as_str());
            toolchain.asks_private_host |= !host.is_public_registry();
        }
        self.findings.toolchain.asks_private_host |= matches!(remote, Remote::Oci(_));
        let mut module = RemoteModule {
            source: WrittenUrl::new(written.source).to_string(),
            name: remote.to_string(),
            hosts: Vec::from_iter(remote.host()),
            place: written.place.clone(),
            publisher: ModulePublisher(remote.clone()),
            can_be_baked: remote.can_be_baked(),
            pins: Vec::new(),
            call: None,
            lack: None,
            is_unavailable: false,
        };
        if let Err(lack) = self.modules.want_subfolder(remote, subfolder) {
            return Err(self.note_lack(module, lack));
        }
        let fetched = match self.modules.get(remote) {
            Ok(fetched) => fetched,
            Err(problem) => {
                let (message, hint) = (problem.message.clone(), problem.hint.clone());
                let error = problem.into();
                let unbaked = error::find::<Unbaked>(&error).copied();
                let mut unsupported_hosts = None;
                if let Some(Unsupported { host }) = error::find(&error) {
                    module.hosts.extend(host.clone().filter(|it| !module.hosts.contains(it)));
                    unsupported_hosts = Some(module.hosts.clone().into());
                }
                module.is_unavailable =
                    matches!(unbaked, Some(Unbaked::Unavailable | Unbaked::Altered));
                let verb =
                    if unbaked.is_none() || module.is_unavailable { "fetch" } else { "bake" };
                let reason = format!("cannot {verb} the module {remote}: {message}");
                module.lack = (unbaked == Some(Unbaked::Missing)).then_some(message);
                self.note_remote(module);
                return Err(Cause {
                    hint,
                    unbaked,
                    unsupported_hosts,
                    ..Cause::new(written.place.clone(), reason)
                });
            }
        };
        let record = RemoteModule {
            name: fetched.name(remote),
            hosts: fetched.hosts.clone(),
            pins: fetched.pins.clone(),
            call: fetched
                .pins
                .first()
                .map(|pin| ModuleCall::new(written.source, context, remote, pin)),
            ..module
        };
        self.note_remote(record.clone());
        self.evaluator.disk.name_fetched(&fetched.package, fetched.name(remote));
        let entry = fetched.entry(remote, subfolder);
        let real_top = self.evaluator.disk.canonical(&fetched.package);
        Ok(Excerpt { remote: remote.clone(), fetched, real_top, entry, record })
    }
}

/// Tells whether the source has a depth, and a ref that is the whole or the start of its commit's
/// id.
fn is_shallow_commit(remote: &Remote, pins: &[ModulePin]) -> bool {
    let (Remote::Git(source), [pin]) = (remote, pins) else { return false };
    let revision = &pin.id.revision;
    source.is_shallow
        && revision.len() >= ObjectId::SHORTEST_ABBREVIATION
        && pin.commit.is_some_and(|commit| commit.to_string().starts_with(revision))
}
