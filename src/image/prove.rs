//! Runs the image's own engine, with no network, on each distinct set of requirements. The
//! configurations are generated, so nothing of the repository runs and no secret is needed. They
//! go in through standard input, since a bind mount fails where the engine is on another machine.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use crate::error::{self, problem};
use crate::interrupt::Cleanup;
use crate::oci::{Bundle, ImagePlatform, Reference, archive};
use crate::parallel;
use crate::phrase::{count, listing};
use crate::progress::Progress;
use crate::provider::unit_lock::{self, Locked, UnitLock};
use crate::provider::{Engine, hcl_string};
use crate::scan::Unit;

const MARK: &str = "tfbake-prove:";

/// Each case's files are written by the lines that follow. `providers schema` starts every provider.
const PRELUDE: &str = r#"exec 2>&1
export TF_IN_AUTOMATION=1 TF_INPUT=0 TG_NON_INTERACTIVE=true TERRAGRUNT_NON_INTERACTIVE=true
work="${TMPDIR:-/tmp}/tfbake-prove"
begin() { cd / && rm -rf "$work" && mkdir -p "$work" && cd "$work" || exit 1; }
engine() { "$1" init -no-color && "$1" providers schema -json >/dev/null; }
wrapped() { echo > terragrunt.hcl && TG_TF_PATH=$1 TERRAGRUNT_TFPATH=$1 terragrunt init -no-color; }
try() { "$2" "$3" </dev/null; status=$?; echo; echo "tfbake-prove: $1 $status"; }
"#;

/// The engine finishes a load even if its client is ended, so a removal must wait for it.
static LOADING: Mutex<()> = Mutex::new(());

/// Docker or Podman, known to answer.
pub struct ContainerEngine(String);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Case {
    engine: Engine,
    configuration: String,
    lock: Option<String>,
}

impl Case {
    fn of(unit: &Unit) -> Self {
        let (mut entries, mut lock) = (String::new(), UnitLock::default());
        for (index, requirement) in unit.providers.iter().enumerate() {
            let (address, constraint) = (&requirement.address, requirement.constraint.to_string());
            let version = if constraint.is_empty() {
                String::new()
            } else {
                format!(", version = {}", hcl_string(&constraint))
            };
            entries += &format!(
                "    p{index} = {{ source = {}{version} }}\n",
                hcl_string(&address.to_string())
            );
            lock.0.extend(unit.pin(address).map(|(locked, _)| {
                (address.clone(), Locked { constraints: requirement.constraint.clone(), ..locked })
            }));
        }
        let configuration = format!("terraform {{\n  required_providers {{\n{entries}  }}\n}}\n");
        Self {
            engine: unit.engine,
            configuration,
            lock: (!lock.0.is_empty()).then(|| lock.render(unit.engine)),
        }
    }

    /// Every value in the files is on one line inside quotes, so none can end the here-document.
    fn script(&self, name: &str, way: &str) -> String {
        let files =
            [("main.tf", Some(&self.configuration)), (unit_lock::FILE_NAME, self.lock.as_ref())];
        let writes: String = files
            .iter()
            .filter_map(|(file, text)| Some(format!("cat > {file} <<'END'\n{}END\n", (*text)?)))
            .collect();
        format!("begin\n{writes}try {name} {way} {}\n", self.engine.program())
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

    pub fn prove(
        &self,
        image: &Bundle,
        platform: &ImagePlatform,
        units: &[Unit],
        progress: &Progress,
    ) -> Result<()> {
        let mut cases = BTreeMap::<Case, Vec<&str>>::new();
        units.iter().for_each(|unit| cases.entry(Case::of(unit)).or_default().push(&unit.path));
        let cases: Vec<(Case, Vec<&str>)> = cases.into_iter().collect();
        let Some(lightest) = cases.iter().min_by_key(|(case, _)| {
            (!case.configuration.contains("source"), case.configuration.len())
        }) else {
            return Ok(());
        };
        let mut script: String = [PRELUDE.to_owned()]
            .into_iter()
            .chain(
                cases
                    .iter()
                    .enumerate()
                    .map(|(index, (case, _))| case.script(&index.to_string(), "engine")),
            )
            .collect();
        script += &format!(
            "if command -v terragrunt >/dev/null; then\n{}fi\necho '{MARK} end 0'\n",
            lightest.0.script("terragrunt", "wrapped")
        );

        progress.note(&format!(
            "Proving {} in {} on {platform}, with no network",
            count(cases.len(), "requirement set"),
            self.0
        ));
        let name = format!(
            "tfbake-prove-{}-{}",
            std::process::id(),
            jiff::Timestamp::now().as_nanosecond()
        );
        let tag: Reference = format!("localhost/{name}").parse()?;
        let _image = self.removal(["image", "rm", "--", &tag.to_string()]);
        let loaded = {
            let _loading = parallel::lock(&LOADING);
            self.run(&["load"], |input| {
                archive::write(
                    input,
                    image,
                    std::slice::from_ref(&tag),
                    archive::Annotations::new(),
                )
            })?
        };
        ensure!(
            loaded.status.success(),
            "{} cannot load the image: {}",
            self.0,
            String::from_utf8_lossy(&loaded.stderr).trim()
        );

        let _container = self.removal(["rm", "--force", "--volumes", &name]);
        let (platform, tag) = (platform.to_string(), tag.to_string());
        let args = [
            "run",
            "--interactive",
            "--name",
            &name,
            "--pull=never",
            "--network=none",
            "--platform",
            &platform,
            "--entrypoint=sh",
            &tag,
            "-s",
        ];
        let ran = self.run(&args, |input| Ok(input.write_all(script.as_bytes())?))?;

        let (mut failures, mut said, mut has_ended) = (Vec::new(), String::new(), false);
        for line in String::from_utf8_lossy(&ran.stdout).lines() {
            let Some((name, status)) =
                line.strip_prefix(MARK).and_then(|rest| rest.trim().split_once(' '))
            else {
                said += &format!("{line}\n");
                continue;
            };
            let said = std::mem::take(&mut said);
            has_ended = name == "end";
            let numbered = name.parse().ok().and_then(|index: usize| cases.get(index));
            let (case, units) = numbered.unwrap_or(lightest);
            let program = if numbered.is_some() { case.engine.program() } else { "terragrunt" };
            if status != "0" {
                let problem = problem!(
                    "in the {platform} image, with no network, {program} fails for {}:\n{}",
                    listing(units),
                    said.trim()
                );
                failures.push(problem.hint("nothing was pushed or tagged").verdict());
            } else if name == "terragrunt" {
                progress.note("terragrunt initialises too");
            }
        }
        if !has_ended {
            let problem = problem!(
                "the {platform} image could not run the proof:\n{}",
                format!("{said}{}", String::from_utf8_lossy(&ran.stderr)).trim()
            );
            failures.push(problem.hint("--prove needs sh, cat, mkdir and rm in the image, and an engine that can run its platform"));
        }
        error::none(failures)
            .inspect(|()| progress.note("Proved: every set initialises, and its providers start"))
    }
}
