//! Docker or Podman, through its command. Everything goes in through standard input, since a bind
//! mount fails where the engine is on another machine.

use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};

use crate::net;
use crate::oci::{Bundle, ImagePlatform, Reference, archive};
use crate::support::interrupt::Cleanup;
use crate::support::{error, parallel};
use crate::tool::{Installed, Tool, Tools};

/// This is the exit status of `run` for a program that is not on the image's PATH.
const NOT_FOUND: i32 = 127;
/// This is the exit status of `run` for a failure of the container engine itself.
const ENGINE_FAILED: i32 = 125;

/// The engine finishes a load even if its client is ended, so a removal must wait for it.
static LOADING: Mutex<()> = Mutex::new(());

/// A container engine is the program of Docker or Podman, known to answer.
pub struct ContainerEngine(String);

/// A loaded image is in the engine for as long as this lives.
pub struct LoadedImage<'a> {
    engine: &'a ContainerEngine,
    tag: Reference,
    platform: ImagePlatform,
    _removal: Cleanup,
}

pub struct Ending {
    pub status: ExitStatus,
    pub stderr: String,
}

impl fmt::Display for ContainerEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl ContainerEngine {
    pub fn find(named: Option<&str>) -> Result<Self> {
        let candidates = named.map_or(vec!["docker", "podman"], |program| vec![program]);
        let mut failures = Vec::new();
        for program in candidates {
            let why = match Command::new(program).arg("info").stdin(Stdio::null()).output() {
                Ok(output) if output.status.success() => return Ok(Self(program.to_owned())),
                Ok(output) if output.stderr.is_empty() => output.status.to_string(),
                Ok(output) => net::redact(String::from_utf8_lossy(&output.stderr).trim()),
                Err(error) => error.to_string(),
            };
            failures.push(format!("`{program} info` failed: {why}"));
        }
        bail!("{}", failures.join("\n"))
    }

    /// Runs the engine's program with what `feed` writes as its input. `on_line` gets its output as
    /// it comes.
    fn run(
        &self,
        args: &[&str],
        feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
        mut on_line: impl FnMut(&str) + Send,
    ) -> Result<Ending> {
        let mut command = Command::new(&self.0);
        let spawned = command
            .args(args)
            // Out of Ctrl-C's reach, as it is our removals that end it.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.with_context(|| format!("cannot run {}", self.0))?;
        let mut input = child.stdin.take().context("the input is piped")?;
        let stdout = BufReader::new(child.stdout.take().context("the output is piped")?);
        let read = move || {
            for line in stdout.split(b'\n') {
                on_line(&String::from_utf8_lossy(&line?));
            }
            anyhow::Ok(())
        };
        let talk = move || parallel::join(read, move || feed(&mut input));
        let (output, (read, fed)) = parallel::join(|| child.wait_with_output(), talk);
        read?;
        // Where the program left early, its own words explain more than a broken pipe does.
        let is_broken_pipe = |error: &anyhow::Error| {
            error::find::<std::io::Error>(error)
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
        };
        fed.or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })?;
        let Output { status, stderr, .. } = output?;
        Ok(Ending { status, stderr: String::from_utf8_lossy(&stderr).trim().to_owned() })
    }

    fn removal(&self, args: [&str; 4]) -> Cleanup {
        let mut command = Command::new(&self.0);
        command.args(args).stdin(Stdio::null());
        Cleanup::new(move || {
            let _loaded = parallel::lock(&LOADING);
            let _ = command.output();
        })
    }

    pub fn load(&self, image: &Bundle, platform: &ImagePlatform) -> Result<LoadedImage<'_>> {
        let tag: Reference = format!("localhost/{}", unique_name()).parse()?;
        let removal = self.removal(["image", "rm", "--", &tag.to_string()]);
        let loading = parallel::lock(&LOADING);
        let feed = |input: &mut dyn Write| {
            archive::write(input, image, std::slice::from_ref(&tag), archive::Annotations::new())
        };
        let loaded = self.run(&["load"], feed, |_| {});
        drop(loading);
        let Ending { status, stderr } = loaded?;
        ensure!(status.success(), "{self} cannot load the image: {stderr}");
        Ok(LoadedImage { engine: self, tag, platform: platform.clone(), _removal: removal })
    }
}

impl LoadedImage<'_> {
    /// Runs one of the image's programs with no network, in a container that is then removed.
    pub fn run(
        &self,
        program: &str,
        argument: &str,
        input: &str,
        on_line: impl FnMut(&str) + Send,
    ) -> Result<Ending> {
        let name = unique_name();
        let _container = self.engine.removal(["rm", "--force", "--volumes", &name]);
        let args = [
            "run",
            "--interactive",
            "--name",
            &name,
            "--pull=never",
            "--network=none",
            "--platform",
            &self.platform.to_string(),
            "--entrypoint",
            program,
            &self.tag.to_string(),
            argument,
        ];
        let ending = self.engine.run(&args, |out| Ok(out.write_all(input.as_bytes())?), on_line)?;
        ensure!(
            ending.status.code() != Some(ENGINE_FAILED),
            "{} cannot run the image: {}",
            self.engine,
            ending.stderr
        );
        Ok(ending)
    }

    /// Asks each tool for its version. One that gives no answer is left out.
    pub fn tools(&self, wanted: &[Tool]) -> Result<Tools> {
        let ask = |tool: &Tool| {
            let mut answer = None;
            let ending = self.run(tool.program(), "--version", "", |line| {
                answer = answer.take().or_else(|| tool.read_version(line));
            })?;
            let is_absent = ending.status.code() == Some(NOT_FOUND);
            Ok(if is_absent { Some(Installed::Absent) } else { answer })
        };
        let mut tools = Tools::default();
        for (tool, installed) in wanted.iter().zip(error::all(parallel::map(wanted, ask))?) {
            if let Some(installed) = installed {
                tools.0.insert(*tool, installed);
            }
        }
        Ok(tools)
    }
}

fn unique_name() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let now = chrono::Utc::now().format("%s%f");
    format!("tfbake-{}-{now}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}
