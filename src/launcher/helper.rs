//! The process that serves one program, and lives exactly as long.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::baked_modules::BakedModules;
use super::notes::Notes;
use super::own_binary;
use super::proxy::HelperProxy;
use super::routes::Routes;
use super::variables::Variables;
use crate::net::Proxies;
use crate::support::error::problem;
use crate::support::files;

pub const NAME: &str = "tfbake-helper";
const LOOK_FOR_PARENT: Duration = Duration::from_millis(5);

/// This is what a helper that is ready tells the launcher.
#[derive(Serialize, Deserialize)]
pub struct Helper {
    /// It is on loopback.
    pub address: SocketAddr,
    /// Only this user can enter it, and it goes when the helper does.
    pub folder: PathBuf,
}

impl Helper {
    /// `variables` are the job's own, from which it learns of the site's proxy.
    pub fn start(variables: &Variables) -> Result<Self> {
        let mut command = variables.command(&own_binary());
        command.arg0(NAME).arg(std::process::id().to_string());
        // Ctrl-C is for the program, which may need the helper as it winds up.
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped());
        let failed = "cannot start the helper that serves modules";
        let output = command.spawn().context(failed)?.stdout.context(failed)?;
        let mut line = String::new();
        BufReader::new(output).read_line(&mut line)?;
        serde_json::from_str(&line).ok().context(failed)
    }

    pub fn certificate_folder(&self) -> PathBuf {
        self.folder.join("certs")
    }

    /// Returns a new folder in which tfbake has each of these names.
    pub fn link(&self, folder_name: &str, names: &[&str]) -> Result<PathBuf> {
        let folder = self.folder.join(folder_name);
        files::create_folder(&folder)?;
        for name in names {
            std::os::unix::fs::symlink(own_binary(), folder.join(name))?;
        }
        Ok(folder)
    }
}

/// Its argument is the id of the process that it serves.
pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let parent = arguments.first().and_then(|id| id.to_str()?.parse().ok());
    let parent = parent.context("only the launcher starts this")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(parent));
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(parent: u32) -> Result<()> {
    // A job's cancellation may signal every process. The program decides when all is over.
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        drop(signal(kind)?);
    }
    let variables = Variables::of_process();
    let folder = private_folder()?;
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
    let helper = Helper { address: listener.local_addr()?, folder: folder.path().to_owned() };

    let notes = Arc::new(Notes::default());
    notes.clone().listen(folder.path());
    let routes = Arc::new(Routes::new(BakedModules::load(&variables)?, notes));
    let site = Proxies::as_go_reads(&variables.environment());
    let proxy = HelperProxy::new(routes.clone(), site, &helper.certificate_folder())?;
    tokio::spawn(proxy.serve(listener));
    writeln!(std::io::stdout(), "{}", serde_json::to_string(&helper)?)?;

    // An orphan gets another parent. That also shows a SIGKILL, and on every system.
    while parent_id() == parent {
        tokio::time::sleep(LOOK_FOR_PARENT).await;
    }
    routes.note_unmatched_versions();
    Ok(())
}

/// A container with a read-only root still has /dev/shm.
fn private_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("tfbake-launcher-").permissions(PermissionsExt::from_mode(0o700));
    let parents = [std::env::temp_dir(), "/tmp".into(), "/dev/shm".into()];
    // A colon would split it in PATH.
    let mut usable = parents.iter().filter(|parent| std::env::join_paths([parent]).is_ok());
    let folder = usable.find_map(|parent| builder.tempdir_in(parent).ok());
    let problem = problem!("there is no temporary folder to write in").hint("set TMPDIR to one");
    Ok(folder.ok_or(problem)?)
}
