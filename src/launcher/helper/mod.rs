//! The server on loopback that answers one program in the place of the baked hosts. It is a thread
//! of the launcher.

mod proxy;
mod routes;
mod upstream;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use self::proxy::HelperProxy;
use self::routes::Routes;
pub use self::routes::services;
use super::baked_modules::BakedModules;
use super::notes::Notes;
use super::variables::Variables;
use crate::net::Proxies;

/// This is a helper that is running.
pub struct Helper {
    pub address: SocketAddr,
    routes: Arc<Routes>,
}

impl Helper {
    /// `variables` are the job's own, from which it learns of the site's proxy.
    pub fn start(
        baked: &BakedModules,
        variables: &Variables,
        notes: Arc<Notes>,
        certificate_folder: &Path,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime
            .block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
            .context("cannot listen on loopback")?;
        let address = listener.local_addr()?;
        let routes = Arc::new(Routes::new(baked.clone(), notes));
        let site = Proxies::as_go_reads(&variables.environment());
        let proxy = HelperProxy::new(routes.clone(), site, certificate_folder)?;
        std::thread::spawn(move || runtime.block_on(proxy.serve(listener)));
        Ok(Self { address, routes })
    }

    /// Says what shows only once the program has ended.
    pub fn finish(self) {
        self.routes.note_unmatched_versions();
    }
}
