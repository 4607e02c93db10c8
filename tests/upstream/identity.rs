//! Throwaway keys: a certificate for `localhost`, and a publisher's OpenPGP key.

use std::sync::{Arc, LazyLock};

use pgp::composed::{
    ArmorOptions, DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedPublicKey,
};
use pgp::crypto::hash::HashAlgorithm;
use pgp::ser::Serialize;
use pgp::types::Password;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;

pub struct Certificates {
    pub ca_pem: String,
    pub server_pem: String,
    pub server_key_pem: String,
    pub server: Arc<ServerConfig>,
}

pub static CERTIFICATES: LazyLock<Certificates> =
    LazyLock::new(|| certificates().expect("a certificate for localhost"));

fn certificates() -> anyhow::Result<Certificates> {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "tfbake test CA");
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let names = ["localhost", "127.0.0.1", "files.example", "state.example"].map(String::from);
    let certificate = CertificateParams::new(names)?.signed_by(&key, &ca)?;
    Ok(Certificates {
        ca_pem: ca.pem(),
        server_pem: certificate.pem(),
        server_key_pem: key.serialize_pem(),
        server: server(&certificate, &key)?,
    })
}

pub fn server(
    certificate: &rcgen::Certificate,
    key: &KeyPair,
) -> anyhow::Result<Arc<ServerConfig>> {
    #[allow(deprecated, reason = "ring is the one provider that the product is built with")]
    let server = ServerConfig::builder().with_no_client_auth().with_single_cert(
        vec![certificate.der().clone()],
        PrivateKeyDer::Pkcs8(key.serialize_der().into()),
    )?;
    Ok(Arc::new(server))
}

type Sign = dyn Fn(&[u8]) -> Vec<u8> + Send + Sync;

#[derive(Clone)]
pub struct Publisher {
    /// Armored, as the registry lists them.
    pub keys: Vec<String>,
    pub sign: Arc<Sign>,
}

pub static PUBLISHER: LazyLock<Publisher> = LazyLock::new(Publisher::generate);

impl Publisher {
    pub fn generate() -> Self {
        let secret = SecretKeyParamsBuilder::default()
            .key_type(KeyType::Ed25519Legacy)
            .can_certify(true)
            .can_sign(true)
            .primary_user_id("Stand-in packages <packages@registry.example>".into())
            .build()
            .expect("valid parameters")
            .generate(rand::thread_rng())
            .expect("an OpenPGP key");
        let key = SignedPublicKey::from(secret.clone())
            .to_armored_string(ArmorOptions::default())
            .expect("armor");
        let sign = move |list: &[u8]| {
            let random = rand::thread_rng();
            let hash = HashAlgorithm::Sha256;
            DetachedSignature::sign_binary_data(random, &*secret, &Password::empty(), hash, list)
                .and_then(|signature| signature.to_bytes())
                .expect("a signature")
        };
        Self { keys: vec![key], sign: Arc::new(sign) }
    }
}
