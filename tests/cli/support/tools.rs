//! The real programs that `scripts/test.sh` installs, and what happens without them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

/// Ends the test, and says so, where one of these is missing.
macro_rules! needs {
    ($($tool:expr),+) => {
        if !$crate::support::tools::are_here(&[$($tool),+]) {
            return;
        }
    };
}

pub const DOCKER: &str = "a Docker engine";
/// These two are files of packages, found by the start of their names.
pub const RANDOM_PROVIDER: &str = "terraform-provider-random_";
pub const CYCLONEDX_SCHEMA: &str = "bom-1.6.";

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn folder() -> PathBuf {
    project().join("target/tools")
}

/// The installed tools, then the caller's programs.
pub fn search_path() -> String {
    format!("{}/bin:{}:/usr/sbin", folder().display(), env::var("PATH").unwrap_or_default())
}

pub fn find(tool: &str) -> Option<PathBuf> {
    if [RANDOM_PROVIDER, CYCLONEDX_SCHEMA].contains(&tool) {
        let files = walkdir::WalkDir::new(folder()).into_iter().flatten();
        let is_it = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.file_type().is_file() && name.starts_with(tool) && !name.ends_with(".xsd")
        };
        return files.filter(is_it).map(walkdir::DirEntry::into_path).next();
    }
    env::split_paths(&search_path()).map(|folder| folder.join(tool)).find(|path| path.is_file())
}

pub fn read(tool: &str) -> Vec<u8> {
    fs::read(find(tool).unwrap()).unwrap()
}

pub fn succeeds(program: &str, args: &[&str]) -> bool {
    Command::new(program).args(args).output().is_ok_and(|output| output.status.success())
}

pub fn are_here(tools: &[&str]) -> bool {
    let is_here = |tool: &str| match tool {
        DOCKER => {
            cfg!(all(target_os = "linux", target_arch = "x86_64")) && succeeds("docker", &["info"])
        }
        _ => find(tool).is_some(),
    };
    let missing: Vec<&str> = tools.iter().copied().filter(|tool| !is_here(tool)).collect();
    if !missing.is_empty() {
        skip(&format!("this machine lacks {}", missing.join(", ")));
    }
    missing.is_empty()
}

/// Written past the harness, which hides what a passing test prints.
pub fn skip(reason: &str) {
    let line = format!("SKIPPED {}: {reason}\n", thread::current().name().unwrap_or_default());
    io::stderr().write_all(line.as_bytes()).unwrap();
}
