//! Approvals from `cosign sign-blob` and `openssl dgst -sign`.
//!
//! <https://docs.sigstore.dev/about/bundle/>

use base64::prelude::{BASE64_STANDARD, Engine as _};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use p256::pkcs8::DecodePublicKey;
use sha2::{Digest as _, Sha256, Sha384, Sha512};

use super::Approver;
use crate::error::{Problem, problem};
use crate::source::keys;
use crate::{artifact, files};

/// Of a number on the largest curve.
const P521_BYTES: usize = 66;

/// An ECDSA key is a public one.
pub struct EcdsaKey {
    on_curve: OnCurve,
    hash: artifact::Sha256,
}

enum OnCurve {
    P256(p256::ecdsa::VerifyingKey),
    P384(p384::ecdsa::VerifyingKey),
    P521(p521::ecdsa::VerifyingKey),
}

/// From a bundle of either kind, from Base64, or as it is.
fn signature_in(file: &[u8]) -> Option<Vec<u8>> {
    let Ok(text) = files::text(file) else { return Some(file.to_vec()) };
    let bundle: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let in_bundle =
        bundle["messageSignature"]["signature"].as_str().or(bundle["base64Signature"].as_str());
    BASE64_STANDARD.decode(String::from_iter(in_bundle.unwrap_or(&text).split_whitespace())).ok()
}

impl EcdsaKey {
    /// From PEM or DER.
    pub fn parse(file: &[u8]) -> Option<Self> {
        let der = match files::text(file) {
            Ok(pem) => keys::dearmor(&pem)?,
            Err(_) => file.to_vec(),
        };
        let on_curve = if let Ok(key) = p256::PublicKey::from_public_key_der(&der) {
            OnCurve::P256(key.into())
        } else if let Ok(key) = p384::PublicKey::from_public_key_der(&der) {
            OnCurve::P384(key.into())
        } else {
            let key = p521::PublicKey::from_public_key_der(&der).ok()?;
            OnCurve::P521(p521::ecdsa::VerifyingKey::from_affine(*key.as_affine()).ok()?)
        };
        Some(Self { on_curve, hash: artifact::Sha256::of(der) })
    }

    /// `None` where it has signed none of the messages. The error goes on from "the signature".
    pub fn approver(&self, file: &[u8], messages: &[Vec<u8>]) -> Result<Option<Approver>, Problem> {
        let malformed =
            || problem!("is not an ECDSA one on the key's curve, as cosign or openssl makes it");
        let signature = signature_in(file).ok_or_else(malformed)?;
        for message in messages {
            // The signer has chosen one, and the signature does not say which.
            let hashes = [
                Sha256::digest(message).to_vec(),
                Sha384::digest(message).to_vec(),
                Sha512::digest(message).to_vec(),
            ];
            for hash in hashes {
                if self.has_signed(&hash, &signature).ok_or_else(malformed)? {
                    return Ok(Some(Approver { key: self.hash.to_string(), name: None }));
                }
            }
        }
        Ok(None)
    }

    /// `None` where the signature is no DER for this curve.
    fn has_signed(&self, hash: &[u8], der: &[u8]) -> Option<bool> {
        let outcome = match &self.on_curve {
            OnCurve::P256(key) => {
                key.verify_prehash(hash, &p256::ecdsa::Signature::from_der(der).ok()?)
            }
            OnCurve::P384(key) => {
                key.verify_prehash(hash, &p384::ecdsa::Signature::from_der(der).ok()?)
            }
            OnCurve::P521(key) => {
                // The crate takes no hash as short as SHA-256 here, and openssl does.
                let padded = [&vec![0; P521_BYTES - hash.len()], hash].concat();
                key.verify_prehash(&padded, &p521::ecdsa::Signature::from_der(der).ok()?)
            }
        };
        Some(outcome.is_ok())
    }
}
