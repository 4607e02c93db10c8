//! From the file of a baked module to the folder that is scanned.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::remote::{ArchiveFormat, Compression, Remote};
use super::{archive, tree};
use crate::cache::{Cache, VerifiedFile};
use crate::module::pack::Pack;
use crate::module::{ModuleKind, ModulePin};
use crate::support::files;
use crate::support::hash::Sha256;

const REPACKED: ArchiveFormat = ArchiveFormat::Tar(Compression::Gzip);

/// Returns its folder in the cache. `remote` is the source that `pin` answers.
pub fn unpack(
    remote: &Remote,
    pin: &ModulePin,
    file: &VerifiedFile,
    cache: &Cache,
) -> Result<PathBuf> {
    let format = match remote {
        Remote::Git(_) => None,
        Remote::Archive { format, .. } => Some(format),
        Remote::Oci(_) => Some(&ArchiveFormat::Zip),
        _ => Some(&REPACKED),
    };
    let key = format!("unpacked {} {:?} {format:?}", pin.sha256, pin.commit);
    if let Some(content) = cache.recall::<Sha256>(&key)
        && tree::is_whole(content, cache)
    {
        return Ok(cache.module_path(content));
    }
    file.confirm()?;
    let folder = cache.staging()?.fresh_path();
    match format {
        Some(format) => archive::unpack(&file.path, format, &folder)?,
        None => unpack_alone(pin, &file.path, &folder)?,
    }
    let content = tree::admit(&folder, cache)?;
    cache.remember(&key, &content)?;
    Ok(cache.module_path(content))
}

/// Unpacks a module's file where no source is at hand to say what kind of file it is.
pub fn unpack_alone(pin: &ModulePin, file: &Path, folder: &Path) -> Result<()> {
    let format = match pin.id.kind {
        ModuleKind::Git => {
            return Pack::open(pin, file)?.unpack(Pack::top_commit(pin, file)?, folder);
        }
        ModuleKind::Registry | ModuleKind::Page => REPACKED,
        ModuleKind::Oci => ArchiveFormat::Zip,
        // The list that an archive's `checksum=file:` names is pinned as an archive is.
        ModuleKind::Archive if files::is_text(file) => return files::create_folder(folder),
        ModuleKind::Archive => archive::format_of(file)?,
    };
    archive::unpack(file, &format, folder)
}
