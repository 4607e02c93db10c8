//! Whom the job trusts. The program must trust the helper as well, and the helper the same hosts as
//! the program.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rustls_native_certs::load_certs_from_paths;
use tokio_rustls::TlsConnector;

use crate::launcher::variables::Variables;
use crate::net::tls;

/// Each names a file of CAs: for Go and OpenSSL, for curl, for AWS's clients and for Python.
pub const CA_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"];
/// While SSL_CERT_FILE is unset, Go reads the first of these that exists.
const SYSTEM_FILES: [&str; 6] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// While SSL_CERT_DIR is unset, Go also reads these.
const SYSTEM_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

/// This is where the job's programs find their CAs.
pub struct Trust {
    /// Each comes with the variable that names it, or would.
    files: Vec<(&'static str, PathBuf)>,
    folders: Vec<PathBuf>,
}

impl Trust {
    pub fn of(variables: &Variables) -> Self {
        let named = |name| Some((name, PathBuf::from(variables.get(name)?)));
        let mut files = Vec::from_iter(CA_VARIABLES.into_iter().filter_map(named));
        if variables.get(CA_VARIABLES[0]).is_none() {
            let system = SYSTEM_FILES.into_iter().find(|file| Path::new(file).exists());
            files.push((CA_VARIABLES[0], system.unwrap_or_default().into()));
        }
        let folders = variables.get("SSL_CERT_DIR").unwrap_or(SYSTEM_FOLDERS.as_ref());
        Self { files, folders: std::env::split_paths(folders).collect() }
    }

    /// Has the variables name copies in `folder`, with the `certificate` added. SSL_CERT_DIR would
    /// need no copy, but with it set, an older curl reads no SSL_CERT_FILE.
    pub fn add(&self, certificate: &str, folder: &Path, variables: &mut Variables) -> Result<()> {
        for (name, file) in &self.files {
            let copy = folder.join(format!("{name}.pem"));
            let own = std::fs::read(file).unwrap_or_default();
            std::fs::write(&copy, [&own, "\n".as_bytes(), certificate.as_bytes()].concat())?;
            variables.change(name, copy);
        }
        Ok(())
    }

    /// This reads every certificate, which takes some milliseconds.
    pub fn connector(&self) -> Result<TlsConnector> {
        let in_files = self.files.iter().map(|(_, file)| load_certs_from_paths(Some(file), None));
        let in_folders = self.folders.iter().map(|it| load_certs_from_paths(None, Some(it)));
        let certificates = in_files.chain(in_folders).flat_map(|found| found.certs).collect();
        Ok(Arc::new(tls::config_trusting(certificates)?).into())
    }
}
