//! Approvals from `gpg --detach-sign`, armored or not.

use pgp::composed::SignedPublicKey;

use super::Approver;
use crate::fetch::provider::{keys, signature};
use crate::support::error::{Problem, problem};

/// Returns the packets of every armored block, or else the bytes themselves.
fn packets(file: &[u8]) -> Vec<u8> {
    let Ok(text) = str::from_utf8(file) else { return file.to_vec() };
    keys::dearmor_all(text, "PGP ").concat()
}

pub fn keys(file: &[u8]) -> Option<Vec<SignedPublicKey>> {
    keys::parse(&packets(file)).ok()
}

/// Returns `None` where none of the keys has signed any of the messages. The error goes on from
/// "the signature".
pub fn approver(
    keys: &[SignedPublicKey],
    file: &[u8],
    messages: &[Vec<u8>],
) -> Result<Option<Approver>, Problem> {
    let signatures = signature::read_signatures(&packets(file))
        .map_err(|_| problem!("is not an OpenPGP signature, such as `gpg --detach-sign` makes"))?;
    let mut signers = Vec::new();
    for key in keys {
        let signed = |message: &Vec<u8>| signature::signer(key, 0, &signatures, message);
        signers.extend(messages.iter().find_map(signed).map(|signer| (key, signer)));
    }
    // The file may have one key twice, from before its revocation and after.
    if let Some((_, revoked)) = signers.iter().find(|(_, signer)| signer.key_is_revoked) {
        return Err(problem!("is by key {}, which has been revoked", revoked.fingerprint.0));
    }
    let valid =
        signers.iter().find(|(_, signer)| !signer.key_has_expired && !signer.signature_has_expired);
    match (valid, signers.first()) {
        (Some((key, signer)), _) => {
            Ok(Some(Approver { key: signer.fingerprint.0.clone(), name: signature::name(key) }))
        }
        (None, Some((_, signer))) => {
            Err(problem!("or its key, {}, has expired", signer.fingerprint.0))
        }
        (None, None) => Ok(None),
    }
}
