//! Which platform a program's header says that it is for.

use std::path::Path;

use anyhow::{Result, ensure};
use object::elf::FileHeader64;
use object::read::elf::FileHeader;
use object::{FileKind, LittleEndian as LE, ReadCache};

use crate::support::error::problem;
use crate::support::files;
use crate::support::platform::{Platform, arch_of_elf};

/// A script is for any platform. macOS and Windows also run the programs of another processor.
pub(super) fn require_built_for(platform: &Platform, program: &Path) -> Result<()> {
    let data = ReadCache::new(files::open(program)?);
    let os = match FileKind::parse(&data) {
        Ok(FileKind::Elf32 | FileKind::Elf64) => "linux",
        Ok(FileKind::MachO64 | FileKind::MachOFat32) => "darwin",
        Ok(FileKind::Pe32 | FileKind::Pe64) => "windows",
        _ => return Ok(()),
    };
    let header = FileHeader64::<LE>::parse(&data).ok();
    let arch = header.and_then(|header| arch_of_elf(header.e_machine(LE)));
    // The BSDs have the format of Linux.
    let family =
        if ["darwin", "windows"].contains(&&*platform.os) { &platform.os } else { "linux" };
    let built_for = arch.map_or(os.to_owned(), |arch| format!("{os}_{arch}"));
    ensure!(
        os == family && arch.is_none_or(|arch| arch == platform.arch),
        problem!("its program is for {built_for}, and not for {platform}")
            .hint("name each platform's own file, by {os} and {arch} in package")
    );
    Ok(())
}
