//! Approvals from `cosign sign-blob` and `openssl dgst -sign`.
//!
//! <https://docs.sigstore.dev/about/bundle/>

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use p256::pkcs8::DecodePublicKey;
use sha2::{Digest as _, Sha256, Sha384, Sha512};

use super::Approver;
use crate::fetch::provider::keys;
use crate::support::error::{Problem, problem};
use crate::support::{files, hash};

/// This is the length of a number on the largest curve.
const P521_BYTES: usize = 66;

pub struct EcdsaKey {
    on_curve: OnCurve,
    hash: hash::Sha256,
}

enum OnCurve {
    P256(p256::ecdsa::VerifyingKey),
    P384(p384::ecdsa::VerifyingKey),
    P521(p521::ecdsa::VerifyingKey),
}

/// Takes the signature from a bundle of either kind, from Base64, or as it is.
fn signature_in(file: &[u8]) -> Option<Vec<u8>> {
    let Ok(text) = files::text(file) else { return Some(file.to_vec()) };
    let bundle: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let in_bundle =
        bundle["messageSignature"]["signature"].as_str().or(bundle["base64Signature"].as_str());
    BASE64_STANDARD.decode(String::from_iter(in_bundle.unwrap_or(&text).split_whitespace())).ok()
}

/// Returns the file's signature in DER, if it is an ECDSA one.
pub fn signature(file: &[u8]) -> Option<Vec<u8>> {
    // The largest curve takes the numbers of all.
    signature_in(file).filter(|der| p521::ecdsa::Signature::from_der(der).is_ok())
}

/// Reads keys in PEM or DER.
pub fn keys(file: &[u8]) -> Option<Vec<EcdsaKey>> {
    let Ok(pem) = files::text(file) else { return Some(vec![EcdsaKey::parse(file)?]) };
    let blocks = keys::dearmor_all(&pem, "PUBLIC KEY");
    let keys = Vec::from_iter(blocks.iter().filter_map(|der| EcdsaKey::parse(der)));
    (!keys.is_empty()).then_some(keys)
}

/// Returns `None` where none of the keys has signed any of the messages. The error goes on from
/// "the signature".
pub fn approver(
    keys: &[EcdsaKey],
    file: &[u8],
    messages: &[Vec<u8>],
) -> Result<Option<Approver>, Problem> {
    let signature = signature(file)
        .ok_or_else(|| problem!("is not an ECDSA signature, such as cosign or openssl makes"))?;
    let mut hashes = Vec::new();
    for message in messages {
        // The signer has chosen one, and the signature does not say which.
        hashes.push(Sha256::digest(message).to_vec());
        hashes.push(Sha384::digest(message).to_vec());
        hashes.push(Sha512::digest(message).to_vec());
    }
    let has_signed =
        |key: &&EcdsaKey| hashes.iter().any(|hash| key.verify(hash, &signature).is_ok());
    Ok(keys.iter().find(has_signed).map(|key| Approver { key: key.hash.to_string(), name: None }))
}

impl EcdsaKey {
    fn parse(der: &[u8]) -> Option<Self> {
        let on_curve = if let Ok(key) = p256::PublicKey::from_public_key_der(der) {
            OnCurve::P256(key.into())
        } else if let Ok(key) = p384::PublicKey::from_public_key_der(der) {
            OnCurve::P384(key.into())
        } else {
            let key = p521::PublicKey::from_public_key_der(der).ok()?;
            OnCurve::P521(p521::ecdsa::VerifyingKey::from_affine(*key.as_affine()).ok()?)
        };
        Some(Self { on_curve, hash: hash::Sha256::of(der) })
    }

    fn verify(&self, hash: &[u8], der: &[u8]) -> Result<(), p256::ecdsa::Error> {
        match &self.on_curve {
            OnCurve::P256(key) => key.verify_prehash(hash, &p256::ecdsa::Signature::from_der(der)?),
            OnCurve::P384(key) => key.verify_prehash(hash, &p384::ecdsa::Signature::from_der(der)?),
            OnCurve::P521(key) => {
                // The crate takes no hash as short as SHA-256 here, and openssl does.
                let padded = [&vec![0; P521_BYTES - hash.len()], hash].concat();
                key.verify_prehash(&padded, &p521::ecdsa::Signature::from_der(der)?)
            }
        }
    }
}
