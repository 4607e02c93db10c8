//! Docker or Podman, through its command. Everything goes in through standard input, since a bind
//! mount fails where the engine is on another machine.

use std::fmt;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use crate::error::{self, problem};
use crate::interrupt::Cleanup;
use crate::oci::{Bundle, ImagePlatform, Reference, archive};
use crate::parallel;

/// The engine finishes a load even if its client is ended, so a removal must wait for it.
static LOADING: Mutex<()> = Mutex::new(());

/// A container engine is the program of Docker or Podman, known to answer.
pub struct ContainerEngine(String);

impl fmt::Display for ContainerEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl ContainerEngine {
    pub fn find(named: Option<&str>) -> Result<Self> {
        let candidates = named.map_or(vec!["docker", "podman"], |program| vec![program]);
        let answers = |program: &&&str| {
            Command::new(program)
                .arg("info")
                .stdin(Stdio::null())
                .output()
                .is_ok_and(|output| output.status.success())
        };
        let missing = || {
            problem!(
                "--prove needs a container engine, and {} did not answer",
                candidates
                    .iter()
                    .map(|program| format!("`{program} info`"))
                    .collect::<Vec<_>>()
                    .join(" or ")
            )
            .hint("start Docker or Podman, point DOCKER_HOST at one, or leave out --prove")
        };
        Ok(Self((*candidates.iter().find(answers).ok_or_else(missing)?).to_owned()))
    }

    /// Runs the engine's program with what `feed` writes as its input.
    fn run(
        &self,
        args: &[&str],
        feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
    ) -> Result<Output> {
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
        let (output, fed) = parallel::join(|| child.wait_with_output(), move || feed(&mut input));
        // Where the program left early, its own words explain more than a broken pipe does.
        let is_broken_pipe = |error: &anyhow::Error| {
            error::find::<std::io::Error>(error)
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
        };
        fed.or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })?;
        Ok(output?)
    }

    fn removal(&self, args: [&str; 4]) -> Cleanup {
        let mut command = Command::new(&self.0);
        command.args(args).stdin(Stdio::null());
        Cleanup::new(move || {
            let _loaded = parallel::lock(&LOADING);
            let _ = command.output();
        })
    }

    /// Runs a shell script in the image, with no network. It leaves neither image nor container.
    pub(super) fn run_script(
        &self,
        image: &Bundle,
        platform: &ImagePlatform,
        script: &str,
    ) -> Result<Output> {
        let now = chrono::Utc::now().format("%s%f");
        let name = format!("tfbake-prove-{}-{now}", std::process::id());
        let tag: Reference = format!("localhost/{name}").parse()?;
        let _image = self.removal(["image", "rm", "--", &tag.to_string()]);
        self.load(image, &tag)?;

        let _container = self.removal(["rm", "--force", "--volumes", &name]);
        let args = [
            "run",
            "--interactive",
            "--name",
            &name,
            "--pull=never",
            "--network=none",
            "--platform",
            &platform.to_string(),
            "--entrypoint=sh",
            &tag.to_string(),
            "-s",
        ];
        self.run(&args, |input| Ok(input.write_all(script.as_bytes())?))
    }

    fn load(&self, image: &Bundle, tag: &Reference) -> Result<()> {
        let _loading = parallel::lock(&LOADING);
        let loaded = self.run(&["load"], |input| {
            archive::write(input, image, std::slice::from_ref(tag), archive::Annotations::new())
        })?;
        let said = String::from_utf8_lossy(&loaded.stderr);
        ensure!(loaded.status.success(), "{self} cannot load the image: {}", said.trim());
        Ok(())
    }
}
