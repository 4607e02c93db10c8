//! The binary that becomes an image's launcher, with all that it needs to start.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::elf::{Elf, LIBRARY_FOLDER, LOADER};
use super::launcher_image::LauncherImage;
use crate::cache::Cache;
use crate::image::layer::{Files, LayerContent};
use crate::image::patched::{PatchedFile, Patches};
use crate::launcher;
use crate::oci::StoredImage;
use crate::support::files;
use crate::support::platform::Platform;

/// Before 2.34, glibc loads these when it first looks a name up.
const NAME_SERVICES: [&str; 2] = ["libnss_dns.so.2", "libnss_files.so.2"];
const DYNAMIC: &str = "cannot make a launcher of this dynamic tfbake";

/// This is a tfbake for one platform.
pub struct LauncherBinary<'a> {
    path: PathBuf,
    elf: Elf,
    /// This is where it comes from, if not from this machine.
    image: Option<LauncherImage<'a>>,
    cache: &'a Cache,
}

impl<'a> LauncherBinary<'a> {
    /// Returns `None` where this very program is for another system.
    pub fn own(platform: &Platform, cache: &'a Cache) -> Result<Option<Self>> {
        let path = std::env::current_exe().context("cannot find tfbake's own binary")?;
        Ok(Self::at(path, None, cache).ok().filter(|binary| binary.suits(platform)))
    }

    /// Returns `None` for a program that is not for this platform.
    pub fn of_file(path: &Path, platform: &Platform, cache: &'a Cache) -> Result<Option<Self>> {
        Self::at(path.to_owned(), None, cache)?.if_usable_on(platform)
    }

    /// Returns `None` for an image that is not for this platform.
    pub fn of_image(
        stored: StoredImage,
        platform: &Platform,
        cache: &'a Cache,
    ) -> Result<Option<Self>> {
        let mut images = stored.platform_images()?.into_iter();
        let Some(own) = images.find(|it| it.platform.platform() == *platform) else {
            return Ok(None);
        };
        let image = LauncherImage::open(stored, own, cache)?;
        Self::at(image.extract(&image.binary()?)?, Some(image), cache)?.if_usable_on(platform)
    }

    fn suits(&self, platform: &Platform) -> bool {
        self.elf.architecture == Some(platform.arch.as_str())
    }

    fn if_usable_on(self, platform: &Platform) -> Result<Option<Self>> {
        if !self.suits(platform) {
            return Ok(None);
        }
        let has_mark = memchr::memmem::find(&std::fs::read(&self.path)?, launcher::MARK).is_some();
        ensure!(has_mark, "it is not a tfbake that can serve this mirror");
        Ok(Some(self))
    }

    /// Returns where a dynamic binary's loader and libraries come from.
    fn system(&self, loader: &Path) -> System<'_> {
        match &self.image {
            Some(image) if image.files.has_program(loader) => System::Image(image),
            _ => System::ThisMachine,
        }
    }

    /// Tells whether it is the same on every machine, as it takes no library from this one.
    pub fn is_self_contained(&self) -> bool {
        self.elf.loader.as_ref().is_none_or(|it| matches!(self.system(it), System::Image(_)))
    }

    fn at(path: PathBuf, image: Option<LauncherImage<'a>>, cache: &'a Cache) -> Result<Self> {
        Ok(Self { elf: Elf::read(&path)?, path, image, cache })
    }

    /// Returns the program as a layer has it.
    pub fn program(&self) -> Result<PatchedFile> {
        let Self { path, elf, cache, .. } = self;
        if elf.loader.is_none() {
            return PatchedFile::new(path, None, Patches::new(), cache);
        }
        PatchedFile::new(path, Some(elf.loaded_size), elf.patches().context(DYNAMIC)?, cache)
    }

    /// Adds a dynamic program's loader and libraries.
    pub fn add_libraries_to(&self, layer: &mut Files) -> Result<()> {
        let Some(loader) = &self.elf.loader else { return Ok(()) };
        let system = self.system(loader);
        let mut copies = vec![(LOADER.to_owned(), system.copy_of(loader).context(DYNAMIC)?)];
        for (name, library) in system.libraries(&self.elf, loader).context(DYNAMIC)? {
            copies.push((format!("{LIBRARY_FOLDER}/{name}"), library));
        }
        for (place, copy) in copies {
            let file = PatchedFile::new(&copy, None, Patches::new(), self.cache)?;
            layer.add(&place, LayerContent::Patched(file))?;
        }
        Ok(())
    }
}

/// A system is where a dynamic tfbake's loader and libraries are taken from.
enum System<'a> {
    ThisMachine,
    Image(&'a LauncherImage<'a>),
}

impl System<'_> {
    /// Returns `None` where there is no such file.
    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        match self {
            Self::ThisMachine => path.canonicalize().ok().filter(|real| real.is_file()),
            Self::Image(image) => {
                Some(image.files.real_path(path)).filter(|real| image.files.file(real).is_some())
            }
        }
    }

    /// Returns a file of this machine that has the same bytes.
    fn copy_of(&self, path: &Path) -> Result<PathBuf> {
        match self {
            Self::ThisMachine => Ok(path.to_owned()),
            Self::Image(image) => image.extract(path),
        }
    }

    /// Returns the folders that this process has its libraries from, or those that have a C library.
    fn library_folders(&self) -> Result<BTreeSet<PathBuf>> {
        let folder_of = |path: &Path| files::parent(path).to_owned();
        if let Self::Image(image) = self {
            let paths = image.files.within("/".as_ref()).map(|(path, _)| path.as_path());
            let with_libc = paths.filter(|path| path.ends_with("libc.so.6")).map(folder_of);
            return Ok(with_libc.chain(["/usr/lib".into()]).collect());
        }
        let maps =
            std::fs::read_to_string("/proc/self/maps").context("cannot find its libraries")?;
        let mapped = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        Ok(mapped.map(folder_of).collect())
    }

    /// Returns a copy of each library, by its name.
    fn libraries(&self, binary: &Elf, loader: &Path) -> Result<BTreeMap<String, PathBuf>> {
        let loader = self.real_path(loader).context("cannot find its loader")?;
        let others = self.library_folders()?;
        let find = |name: &str| {
            let mut folders =
                [files::parent(&loader)].into_iter().chain(others.iter().map(|it| &**it));
            folders.find_map(|folder| self.real_path(&folder.join(name)))
        };
        let mut waiting = binary.needed.clone();
        waiting.extend(NAME_SERVICES.into_iter().filter(|it| find(it).is_some()).map(String::from));
        let mut found = BTreeMap::new();
        while let Some(name) = waiting.pop() {
            // The C library names the loader too, which a runner has under another name.
            if !found.contains_key(&name) && !name.starts_with("ld-") {
                let path =
                    find(&name).with_context(|| format!("cannot find its library {name}"))?;
                let copy = self.copy_of(&path)?;
                waiting.extend(Elf::read(&copy)?.needed);
                found.insert(name, copy);
            }
        }
        Ok(found)
    }
}
