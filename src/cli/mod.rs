//! Flags, the environment and `tfbake.toml` become settings. All printing happens here.

mod actions;
mod brief_help;
mod commands;
mod config;
mod flag_groups;
mod flags;
mod page;
mod pin_table;
mod settings;
mod terminal;
mod tool_config;
mod usage;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use self::commands::{
    build, cache, check, copy, diff, exec, init, lock, lock_units, manual, mirror, outdated, sbom,
    scan, verify,
};
use self::settings::Settings;
use self::terminal::Terminal;
use crate::support::environment::Environment;
use crate::support::{error, interrupt};

const ANSWER_IS_NO: u8 = 1;
pub const COULD_NOT: u8 = 2;

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Yes,
    No,
    /// It has a shell's status for a program that could not be started.
    NotStarted(ExitCode),
}

impl From<bool> for Answer {
    fn from(is_yes: bool) -> Self {
        if is_yes { Self::Yes } else { Self::No }
    }
}

/// Makes `terraform init` work in a closed network. It bakes the providers and modules that a
/// Terraform, OpenTofu or Terragrunt repository needs into a mirror and a runner image.
#[derive(Parser)]
#[command(
    name = "tfbake",
    version,
    max_term_width = 100,
    after_help = "Example:\n  \
        PUSH=true tfbake build --base registry.example/terragrunt:v9 --tag registry.example/runner:v9\n\n\
        Exit status:\n  \
        0  Done\n  \
        1  The answer is no: something is missing, damaged, different or out of date\n  \
        2  tfbake could not do the job\n\n\
        A flag overrides an environment variable, which overrides tfbake.toml."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: flags::Global,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Scan(scan::Args),
    Lock(lock::Args),
    Mirror(mirror::Args),
    Build(Box<build::Args>),
    Check(check::Args),
    Exec(exec::Args),
    LockUnits(lock_units::Args),
    Outdated(outdated::Args),
    Copy(copy::Args),
    Verify(verify::Args),
    Diff(diff::Args),
    Sbom(sbom::Args),
    Cache(cache::Args),
    Completions(manual::Completions),
    Man(manual::Man),
}

pub fn main() -> ExitCode {
    let environment = Environment::capture();
    let mut command = usage::adjusted(flag_groups::grouped(Cli::command()), &environment);
    if brief_help::is_asked_for(&Vec::from_iter(std::env::args_os().skip(1))) {
        command = brief_help::shortened(command);
    }
    let matches = command.try_get_matches();
    let matches = matches.unwrap_or_else(|error| usage::redacted(error).exit());
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let terminal = Arc::new(Terminal::new(&environment));
    match run(cli, environment, terminal.clone()) {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(ANSWER_IS_NO),
        Ok(Answer::NotStarted(status)) => status,
        Err(error) => {
            let status = if error::is_verdict(&error) { ANSWER_IS_NO } else { COULD_NOT };
            terminal.fail(&error::problems(error));
            ExitCode::from(status)
        }
    }
}

fn run(cli: Cli, environment: Environment, terminal: Arc<Terminal>) -> Result<Answer> {
    match &cli.command {
        Command::Completions(args) => return args.run(),
        Command::Man(args) => return args.run(),
        _ => {}
    }
    // The connections' own work is light: TLS, and handing chunks to other threads.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    // A program that takes this process over must find its signals as they were.
    let handled = match cli.command {
        Command::Exec(_) => Vec::new(),
        _ if interrupt::ignores_hangup() => vec![SignalKind::interrupt(), SignalKind::terminate()],
        _ => vec![SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()],
    };
    for kind in handled {
        let mut arrivals = runtime.block_on(async { signal(kind) })?;
        let terminal = terminal.clone();
        runtime.spawn(async move {
            arrivals.recv().await;
            terminal.interrupted();
            // Off the runtime, whose transfers a clean-up may have to wait for.
            std::thread::spawn(move || interrupt::exit(128 + kind.as_raw_value()));
        });
    }
    let settings = Settings::load(cli.global, environment, runtime.handle().clone(), terminal)?;
    let answer = match cli.command {
        Command::Init(args) => args.run(&settings),
        Command::Scan(args) => args.run(&settings),
        Command::Lock(args) => args.run(&settings),
        Command::Mirror(args) => args.run(&settings),
        Command::Build(args) => args.run(&settings),
        Command::Check(args) => args.run(&settings),
        Command::Exec(args) => args.run(&settings).map(Answer::NotStarted),
        Command::LockUnits(args) => args.run(&settings),
        Command::Outdated(args) => args.run(&settings),
        Command::Copy(args) => args.run(&settings),
        Command::Verify(args) => args.run(&settings),
        Command::Diff(args) => args.run(&settings),
        Command::Sbom(args) => args.run(&settings),
        Command::Cache(args) => args.run(&settings),
        Command::Completions(_) | Command::Man(_) => unreachable!("answered above"),
    };
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    // If a signal has made the command fail, its clean-up must not be cut short.
    drop(interrupt::defer());
    answer
}
