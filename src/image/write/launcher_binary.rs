//! The binary that becomes an image's launcher, with all that it needs to start.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::elf::{Elf, LIBRARY_FOLDER, LOADER};
use crate::cache::Cache;
use crate::image::layer::{Files, LayerContent, Patches};
use crate::launcher;
use crate::support::error::{Problem, problem};
use crate::support::files;
use crate::support::platform::Platform;

/// Before 2.34, glibc loads these when it first looks a name up.
const NAME_SERVICES: [&str; 2] = ["libnss_dns.so.2", "libnss_files.so.2"];
const CURE: &str = "set launcher under [image] in tfbake.toml to a static Linux build of this tfbake; docs/modules.md says how to make one";

/// Adds the first of the `named` binaries that suits the platform, or else this very program.
pub fn add_to(
    layer: &mut Files,
    named: &[PathBuf],
    platform: &Platform,
    cache: &Cache,
) -> Result<()> {
    let (path, binary) = choose(named, platform)?;
    let mut add = |place: &str, from: &Path, cut: Option<(u64, Patches)>| {
        let file = cache.identify(from)?;
        let (size, patches) = cut.unwrap_or((file.size, Patches::new()));
        layer.add(place, LayerContent::Program { file, size, patches })
    };
    let Some(loader) = &binary.loader else { return add(launcher::BINARY, &path, None) };
    let mut add_dynamic = || {
        add(launcher::BINARY, &path, Some((binary.loaded_size, binary.patches()?)))?;
        add(LOADER, loader, None)?;
        for (name, library) in libraries(&binary, loader)? {
            add(&format!("{LIBRARY_FOLDER}/{name}"), &library, None)?;
        }
        anyhow::Ok(())
    };
    let added =
        add_dynamic().with_context(|| format!("cannot make a launcher of {}", path.display()));
    Ok(added.map_err(|error| Problem::wrap(error).or_hint(CURE))?)
}

fn choose(named: &[PathBuf], platform: &Platform) -> Result<(PathBuf, Elf)> {
    let suits = |binary: &Elf| binary.architecture == Some(platform.arch.as_str());
    for path in named {
        let binary = Elf::read(path)
            .with_context(|| format!("cannot use the launcher {}", path.display()))?;
        if suits(&binary) {
            ensure!(
                memchr::memmem::find(&std::fs::read(path)?, launcher::MARK).is_some(),
                problem!(
                    "the launcher {} is not a tfbake that can serve these modules",
                    path.display()
                )
                .hint(CURE)
            );
            return Ok((path.clone(), binary));
        }
    }
    let own = std::env::current_exe().context("cannot find tfbake's own binary")?;
    match Elf::read(&own) {
        Ok(binary) if suits(&binary) => Ok((own, binary)),
        _ => {
            let problem = problem!(
                "baked modules need a launcher for {platform}, and this tfbake is for another system"
            );
            Err(problem.hint(CURE).into())
        }
    }
}

/// Returns the libraries by their names. They are taken from the folders that this process has its
/// own from.
fn libraries(binary: &Elf, loader: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let loader = loader.canonicalize()?;
    let maps = std::fs::read_to_string("/proc/self/maps").context("cannot find its libraries")?;
    let mapped = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let others: BTreeSet<&Path> = mapped.map(files::parent).collect();
    let find = |name: &str| {
        let folders = [files::parent(&loader)].into_iter().chain(others.iter().copied());
        folders.map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    let mut waiting = binary.needed.clone();
    waiting.extend(NAME_SERVICES.into_iter().filter(|name| find(name).is_some()).map(String::from));
    let mut found = BTreeMap::new();
    while let Some(name) = waiting.pop() {
        let path = find(&name).with_context(|| format!("cannot find its library {name}"))?;
        if !found.contains_key(&name) && path.canonicalize()? != loader {
            waiting.extend(Elf::read(&path)?.needed);
            found.insert(name, path);
        }
    }
    Ok(found)
}
