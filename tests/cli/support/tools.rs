//! The real programs that `scripts/test.sh` installs, and what happens without them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

/// Ends the test where one of these is missing: by a skip that says so or, in CI, by a failure.
macro_rules! needs {
    ($($tool:expr),+) => {
        if !$crate::support::tools::are_here(&[$($tool),+]) {
            return;
        }
    };
}

/// These come with a machine or do not, and so no run can require them.
pub const DOCKER: &str = "a Docker engine";
pub const CONTAINERD: &str = "containerd, or the right to start it";
pub const SMALL_DISK: &str = "the right to mount a small file system";
pub const PID_NAMESPACE: &str = "the right to make a PID namespace";
pub const IPV6: &str = "an IPv6 address on loopback";
/// The oldest Terragrunt that is supported, one of the last before 1.0, and the newest.
pub const TERRAGRUNTS: [&str; 3] = ["terragrunt-0.67.16", "terragrunt-0.85.1", "terragrunt"];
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

/// A small static program that passes for a tfbake, whose own debug build is large.
pub fn stand_in_launcher() -> Vec<u8> {
    [&read("busybox")[..], b"tfbake for locks of format 7 and mirrors of format 6"].concat()
}

/// The paths of a program's loader and libraries. A static one has none.
pub fn libraries_of(program: impl AsRef<Path>) -> Vec<String> {
    let ldd = Command::new("ldd").arg(program.as_ref()).output().unwrap();
    let listed = String::from_utf8(ldd.stdout).unwrap();
    listed.split_whitespace().filter(|word| word.starts_with('/')).map(String::from).collect()
}

pub fn succeeds(program: &str, args: &[&str]) -> bool {
    Command::new(program).args(args).output().is_ok_and(|output| output.status.success())
}

fn is_here(tool: &str) -> bool {
    match tool {
        DOCKER => {
            cfg!(all(target_os = "linux", target_arch = "x86_64")) && succeeds("docker", &["info"])
        }
        CONTAINERD => succeeds("sh", &["-c", "test $(id -u) = 0 && containerd -v && ctr -v"]),
        SMALL_DISK => succeeds("unshare", &["-rm", "mount", "-t", "tmpfs", "none", "/tmp"]),
        PID_NAMESPACE => succeeds("unshare", &["-rpf", "--mount-proc", "true"]),
        IPV6 => std::net::TcpListener::bind("[::1]:0").is_ok(),
        _ => find(tool).is_some(),
    }
}

/// `.ci/run` sets `TFBAKE_REQUIRE_TOOLS`, under which a tool that can be installed must be here.
pub fn are_here(tools: &[&str]) -> bool {
    let missing: Vec<&str> = tools.iter().copied().filter(|tool| !is_here(tool)).collect();
    if missing.is_empty() {
        return true;
    }
    let reason = format!("this machine lacks {}", missing.join(", "));
    if env::var_os("TFBAKE_REQUIRE_TOOLS").is_some() {
        assert!(
            missing
                .iter()
                .all(|tool| [DOCKER, CONTAINERD, SMALL_DISK, PID_NAMESPACE, IPV6].contains(tool)),
            "{reason}"
        );
    }
    // Written past the harness, which hides what a passing test prints.
    let line = format!("SKIPPED {}: {reason}\n", thread::current().name().unwrap_or_default());
    io::stderr().write_all(line.as_bytes()).unwrap();
    false
}
