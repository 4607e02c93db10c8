//! Merges flags, the environment and `tfbake.toml`, once, into the values that the stages receive.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::config::{self, Config};
use super::flags::{Global, Mirroring, Platforms, Repository};
use crate::cache::Cache;
use crate::fetch::hosts::Hosts;
use crate::fetch::module::{Include, ModuleSelector, ReachableHosts};
use crate::hcl::Place;
use crate::image::DEFAULT_MIRROR_PATH;
use crate::image::write::{Customisation, ImageSettings, LauncherSource};
use crate::inspect::TargetSource;
use crate::lock::{self, LockMode};
use crate::net::{self, Net};
use crate::oci::registry::Registries;
use crate::project::{
    Bases, Coverage, Folders, LockOptions, MirrorSettings, ModuleSettings, Project, ProviderEntry,
    ProviderSettings, RunnerSettings, Scope, Services,
};
use crate::provider::{Address, Engine, Layout};
use crate::resolve::ToolEntry;
use crate::support::environment::Environment;
use crate::support::files;
use crate::support::platform::Platform;
use crate::support::progress::Progress;
use crate::tool::Tools;

const DEFAULT_CONNECTIONS: usize = 24;
const DEFAULT_STALL_SECONDS: u64 = 30;
const LONGEST_STALL_SECONDS: u64 = 86_400;

/// The settings are what every command starts from: `tfbake.toml`, the shared flags and the
/// clients.
pub struct Settings {
    pub config: Config,
    pub config_path: Option<PathBuf>,
    /// This is the folder of `tfbake.toml`, or without one the working folder.
    pub root: PathBuf,
    pub working_folder: PathBuf,
    pub environment: Environment,
    pub progress: Progress,
    pub cache: Cache,
    pub registries: Arc<Registries>,
    net: Net,
}

/// Returns the first list that is not empty, with each item once.
pub fn first_given<T: Clone + PartialEq>(lists: [&[T]; 3]) -> Vec<T> {
    let list = lists.into_iter().find(|list| !list.is_empty()).unwrap_or_default();
    list.iter()
        .enumerate()
        .filter(|(index, item)| !list[..*index].contains(item))
        .map(|(_, item)| item.clone())
        .collect()
}

fn note_retries(progress: Progress) -> net::OnRetry {
    Box::new(move |delay, fault| {
        progress.note(&format!("Trying again in {:.1} s: {fault}", delay.as_secs_f32()));
    })
}

impl Settings {
    pub fn load(
        flags: Global,
        environment: Environment,
        runtime: tokio::runtime::Handle,
        progress: Progress,
    ) -> Result<Self> {
        let working_folder = std::env::current_dir().context("cannot find the working folder")?;
        let config_path = flags
            .config
            .map(|path| files::resolve(&working_folder, path))
            .or_else(|| config::find(&working_folder));
        let config = config_path
            .as_ref()
            .map(|path| Config::read(path, &files::relative(path, &working_folder)))
            .transpose()?
            .unwrap_or_default();
        let root =
            config_path.as_deref().map_or(working_folder.as_path(), files::parent).to_owned();

        let network = &config.network;
        let configured_cas: Vec<PathBuf> =
            network.ca_files.iter().map(|path| root.join(path)).collect();
        let proxies = net::Proxies::of(&environment);
        for variable in &proxies.malformed {
            progress.warn(&format!(
                "{variable} is ignored, because it is not a proxy's URL\n\
                 in a login, write / ? and # as %2F %3F and %23"
            ));
        }
        let options = net::Options {
            proxies,
            ca_files: first_given([&flags.ca_file, &configured_cas, &[]])
                .into_iter()
                .chain(environment.path("SSL_CERT_FILE").filter(|path| path.exists()))
                .collect(),
            plain_http: first_given([&flags.plain_http, &network.plain_http, &[]]),
            connections: flags
                .connections
                .or(network.connections)
                .map_or(DEFAULT_CONNECTIONS, NonZeroUsize::get),
            stall_timeout: Duration::from_secs(
                flags
                    .stall_timeout
                    .or(network.stall_timeout)
                    .map_or(DEFAULT_STALL_SECONDS, NonZeroU64::get)
                    .min(LONGEST_STALL_SECONDS),
            ),
        };
        let net = Net::new(runtime, options, note_retries(progress.clone()));
        let registries = Arc::new(Registries::new(
            net.clone(),
            environment.clone(),
            progress.clone(),
            flags.chunk_size.or(network.chunk_size).map(NonZeroUsize::get),
        ));
        let cache_folder = flags
            .cache_dir
            .or_else(|| Some(dirs::cache_dir()?.join("tfbake")))
            .unwrap_or_else(|| root.join(".tfbake-cache"));
        let cache = Cache::new(files::resolve(&working_folder, cache_folder), progress.clone());
        Ok(Self {
            config,
            config_path,
            root,
            working_folder,
            environment,
            progress,
            cache,
            registries,
            net,
        })
    }

    pub fn shown(&self, path: &Path) -> String {
        files::relative(path, &self.working_folder)
    }

    /// Returns what is scanned where nothing names a path. A run from a folder of the project sees
    /// all of it, as its lock and its image are for all of it.
    pub fn default_path(&self) -> &Path {
        if self.working_folder.starts_with(&self.root) { &self.root } else { &self.working_folder }
    }

    pub fn lock_path(&self) -> PathBuf {
        self.root.join(lock::FILE_NAME)
    }

    /// `named` is that of the command line.
    pub fn mirror_path(&self, named: Option<&Path>) -> PathBuf {
        let configured = self.config.mirror.as_deref().unwrap_or("provider-mirror".as_ref());
        match named {
            Some(path) => files::resolve(&self.working_folder, path),
            None => files::resolve(&self.root, configured),
        }
    }

    fn config_name(&self) -> String {
        self.config_path.as_deref().map_or_else(String::new, |path| self.shown(path))
    }

    pub fn tool_entries(&self) -> Result<Vec<ToolEntry>> {
        self.config.tool_entries(&self.config_name(), &self.root)
    }

    /// Returns the customisation as `tfbake.toml` has it, without the flags of `build`.
    fn customisation(&self, bases: &Bases) -> Customisation {
        let image = &self.config.image;
        let mut additions = image.add.clone();
        for addition in &mut additions {
            addition.source = self.root.join(&addition.source);
        }
        // The declared tools are those of the project's own base.
        let tools = if bases.is_trial() { Tools::default() } else { image.tools.clone() };
        let mut launcher = image.launcher.0.clone();
        for source in &mut launcher.sources {
            if let LauncherSource::File(path) = source {
                *path = self.root.join(&path);
            }
        }
        Customisation { additions, variables: image.env.clone(), tools, launcher }
    }

    fn image_settings(&self, bases: &Bases, layout: Layout) -> Result<ImageSettings> {
        let image = &self.config.image;
        Ok(ImageSettings {
            layout,
            mirror_path: image
                .mirror_path
                .clone()
                .map_or_else(|| DEFAULT_MIRROR_PATH.parse(), Ok)?,
            cli_config_path: image.cli_config_path.clone(),
            customisation: self.customisation(bases),
            media_types: image.media_types,
            single_member_gzip: image.single_member_gzip,
            created: None,
        })
    }

    fn folders(&self, key: &str, patterns: &[String]) -> Result<Folders> {
        let mut globs = globset::GlobSet::builder();
        for pattern in patterns {
            let glob =
                globset::GlobBuilder::new(pattern.trim_start_matches("./").trim_end_matches('/'))
                    .literal_separator(true)
                    .build();
            globs.add(glob.with_context(|| {
                format!("{key} in {} has a pattern that is not valid", config::FILE_NAME)
            })?);
        }
        Ok(Folders { root: self.root.clone(), patterns: patterns.to_vec(), globs: globs.build()? })
    }

    pub fn project(
        &self,
        repository: &Repository,
        platforms: &Platforms,
        mirroring: &Mirroring,
    ) -> Result<(Project, Services)> {
        let config = &self.config;
        let name = self.config_name();
        let absolute = |base: &Path, paths: &[PathBuf]| {
            paths.iter().map(|path| files::resolve(base, path)).collect::<Vec<_>>()
        };
        let configured_paths = absolute(&self.root, &config.paths);
        let paths = first_given([
            &absolute(&self.working_folder, &repository.paths),
            &configured_paths,
            &[self.default_path().to_owned()],
        ]);
        let engines = first_given([&repository.engine, &config.engines, &[Engine::Terraform]]);
        let mut platforms =
            first_given([&platforms.platform, &config.platforms, &[Platform::default()]]);
        platforms.sort();

        let is_covered = |wanted: &PathBuf| paths.iter().any(|path| wanted.starts_with(path));
        let is_part = !configured_paths.iter().all(is_covered)
            || !config.platforms.iter().all(|platform| platforms.contains(platform))
            || !config.engines.iter().all(|engine| engines.contains(engine));
        let stands_for_root = self.config_path.is_some() && configured_paths.is_empty();
        let coverage = if is_part {
            Coverage::Part
        } else if stands_for_root && !is_covered(&self.root) {
            Coverage::Below(self.root.clone())
        } else {
            Coverage::Whole
        };
        let include = |entry: &config::Module| Include {
            source: ModuleSelector::new(&entry.source, &engines),
            folders: entry.include.iter().map(|path| path.0.as_str()).collect(),
        };
        let includes = config.includes.iter().map(include).collect();
        let extra = |entry: &toml::Spanned<config::Provider>| ProviderEntry {
            source: entry.get_ref().source.clone(),
            constraint: entry.get_ref().version.clone(),
            place: Place { file: name.as_str().into(), line: config.line(entry) },
        };
        let services = Services {
            environment: self.environment.clone(),
            progress: self.progress.clone(),
            cache: self.cache.clone(),
            hosts: Arc::new(Hosts::new(
                self.net.clone(),
                engines.clone(),
                self.environment.clone(),
                self.progress.clone(),
            )),
            registries: self.registries.clone(),
        };
        let bases =
            Bases::new(mirroring.base.as_ref(), config.image.base.as_ref(), mirroring.upgrade_base);
        let scope = Scope {
            working_folder: self.working_folder.clone(),
            paths,
            has_named_paths: !repository.paths.is_empty() || !config.paths.is_empty(),
            excluded: self.folders("exclude", &config.exclude)?,
            engines,
            sites: config.sites.clone(),
            provider_entries: config.providers.iter().map(extra).collect(),
            waived: self.folders("allow_unresolved", &config.allow_unresolved)?,
            allow_unresolved: repository.allow_unresolved,
            unknown_downloads_allowed: self
                .folders("allow_unknown_downloads", &config.allow_unknown_downloads)?,
            coverage,
        };
        let layout = mirroring.layout.or(config.layout).unwrap_or_default();
        let project = Project {
            scope,
            platforms,
            offline: repository.offline,
            lock_path: self.lock_path(),
            mirror: MirrorSettings { path: self.mirror_path(mirroring.mirror.as_deref()), layout },
            providers: ProviderSettings {
                sources: config.sources(&name, &self.root)?,
                require_signature: mirroring.require_signature || config.require_signature,
            },
            modules: ModuleSettings {
                mode: mirroring.modules.or(config.modules),
                reachable_hosts: ReachableHosts::Listed(config.reachable_hosts.clone()),
                includes,
            },
            tools: self.tool_entries()?,
            runner: RunnerSettings {
                image: self.image_settings(&bases, layout)?,
                bases,
                all_platforms: config.image.all_platforms,
            },
        };
        Ok((project, services))
    }

    pub fn lock_options(&self, flags: &Mirroring, engines: &[Engine]) -> Result<LockOptions> {
        let addresses = flags
            .upgrade_provider
            .iter()
            .flat_map(|text| engines.iter().map(|engine| Address::parse(text, *engine)));
        Ok(LockOptions {
            lock_mode: if flags.locked { LockMode::Locked } else { LockMode::Update },
            upgrade: flags.upgrade,
            upgrade_providers: addresses.collect::<Result<_, _>>()?,
            upgrade_modules: flags
                .upgrade_module
                .iter()
                .map(|text| ModuleSelector::new(text, engines))
                .collect(),
            upgrade_tools: flags.upgrade_tool.clone(),
            upgrade_base: flags.upgrade_base,
            container_engine: flags.container_engine.clone(),
            prune: flags.prune,
            writes_unit_locks: false,
            pin_from: flags
                .pin_from
                .clone()
                .map(|location| Arc::new(TargetSource::new(location, self.registries.clone()))),
        })
    }
}
