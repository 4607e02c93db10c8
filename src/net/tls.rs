//! Whom TLS trusts: the user's CA files and the system's roots. The usual verifier lets
//! `SSL_CERT_FILE` replace the system's roots on Linux, and ignores it on macOS.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use crate::support::error::problem;

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn config(ca_files: &[PathBuf]) -> Result<ClientConfig> {
    let mut named = Vec::new();
    for file in ca_files {
        let found = load_certs_from_paths(Some(file), None);
        if found.certs.is_empty() {
            let cause = found
                .errors
                .first()
                .map_or("it contains no PEM certificate".to_owned(), ToString::to_string);
            let hint = "check --ca-file, ca_files in tfbake.toml, and SSL_CERT_FILE";
            return Err(problem!("cannot use the CA file {}: {cause}", file.display())
                .hint(hint)
                .into());
        }
        named.extend(found.certs);
    }
    config_trusting(named)
}

/// Trusts these certificates beside the system's roots.
pub fn config_trusting(named: Vec<CertificateDer<'static>>) -> Result<ClientConfig> {
    let mut provider = provider();
    // The first group's key share goes with the greeting. Every server has P-256, while a registry
    // without X25519 would ask again, for the far slower P-384.
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::secp256r1);
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier {
        named_roots: store(named.clone()),
        named,
        system_roots: OnceLock::new(),
        algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

fn store(certificates: Vec<CertificateDer<'static>>) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    roots
}

fn system_roots() -> RootCertStore {
    let mut certificates = load_native_certs().certs;
    if std::env::var_os("SSL_CERT_FILE").is_some() {
        let folders = openssl_probe::candidate_cert_dirs();
        certificates
            .extend(folders.flat_map(|folder| load_certs_from_paths(None, Some(folder)).certs));
        certificates.extend(load_certs_from_paths(Some("/etc/ssl/cert.pem".as_ref()), None).certs);
    }
    store(certificates)
}

#[derive(Debug)]
struct Verifier {
    named: Vec<CertificateDer<'static>>,
    named_roots: RootCertStore,
    /// They are read only when needed, which takes longer than a whole unchanged build.
    system_roots: OnceLock<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        let chain_to = |roots| {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )
        };
        match chain_to(&self.named_roots) {
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                chain_to(self.system_roots.get_or_init(system_roots))?
            }
            // `openssl req -x509` marks a self-signed certificate as a CA. Docker and Terraform take it
            // when it is itself the trusted file. Its dates have been checked before this error arises.
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if cause.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
                    && self.named.contains(leaf) => {}
            other => other?,
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
