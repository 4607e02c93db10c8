//! A publisher's checksum list and its OpenPGP signature. The pgp crate does the mathematics; the
//! rules about subkeys, revocation and expiry are the engines'.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, Tag, Timestamp};

use crate::artifact::Sha256;
use crate::error::{Problem, problem};
use crate::phrase::listing;
use crate::provider::{Evidence, KeyFingerprint, Package};

const REPORT_IT: &str = "the files were damaged or tampered with on the way; run again, and if \
                         it stays, tell the publisher";

/// The signer is the key that has signed a checksum list.
///
/// <https://developer.hashicorp.com/terraform/cli/plugins/signing>
pub struct Signer {
    /// Among the keys that were offered.
    pub index: usize,
    pub fingerprint: KeyFingerprint,
    pub key_has_expired: bool,
    pub signature_has_expired: bool,
}

/// Finds the key that signed `list`. Each armored block may hold several keys.
pub fn verify(
    armored_keys: &[&[u8]],
    list: &[u8],
    signature_file: &[u8],
) -> Result<Signer, Problem> {
    let refuse = |why: String| Problem::new(why).hint(REPORT_IT).verdict();
    let parsed = DetachedSignature::from_bytes_many(signature_file)
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    let signatures: Vec<Signature> =
        parsed.map(|detached| detached.signature).filter(signs_a_document).collect();
    if signatures.is_empty() {
        return Err(refuse(
            "the signature of SHA256SUMS is not a binary, detached OpenPGP signature".to_owned(),
        ));
    }
    let mut tried = Vec::new();
    for (index, armored) in armored_keys.iter().enumerate() {
        let keys = SignedPublicKey::from_armor_many(*armored)
            .and_then(|(keys, _)| keys.collect::<Result<Vec<_>, _>>());
        for key in keys.map_err(|error| {
            problem!("signing key {} cannot be read: {error}", index + 1).verdict()
        })? {
            let fingerprint = KeyFingerprint(hex::encode_upper(key.fingerprint().as_bytes()));
            for signature in &signatures {
                let subkey = key.public_subkeys.iter().find(|subkey| {
                    may_sign(subkey, &key) && signature.verify(&subkey.key, list).is_ok()
                });
                if subkey.is_none() && signature.verify(&key.primary_key, list).is_err() {
                    continue;
                }
                if is_revoked(&key, subkey) {
                    let hint =
                        "choose a version that the publisher signed with a key that is still valid";
                    return Err(problem!(
                        "SHA256SUMS is signed by key {}, which has been revoked",
                        fingerprint.0
                    )
                    .hint(hint)
                    .verdict());
                }
                let signature_has_expired = signature
                    .created()
                    .is_some_and(|made| is_over(made, signature.signature_expiration_time()));
                return Ok(Signer {
                    index,
                    fingerprint,
                    key_has_expired: has_expired(&key, subkey),
                    signature_has_expired,
                });
            }
            tried.push(fingerprint.0);
        }
    }
    let issuers =
        listing(signatures.iter().flat_map(Signature::issuer_key_id).map(hex::encode_upper));
    Err(refuse(format!(
        "the signature does not match SHA256SUMS (SHA-256 {}): expected a valid one by key {}, \
         found one that claims key {issuers}",
        Sha256::of(list),
        tried.join(" or ")
    )))
}

fn signs_a_document(signature: &Signature) -> bool {
    matches!(signature.typ(), Some(SignatureType::Binary | SignatureType::Text))
        && signature.hash_alg() != Some(HashAlgorithm::Md5)
}

fn may_sign(subkey: &SignedPublicSubKey, key: &SignedPublicKey) -> bool {
    let grants_signing = |binding: &Signature| {
        binding.typ() == Some(SignatureType::SubkeyBinding) && binding.key_flags().sign()
    };
    subkey.signatures.iter().any(grants_signing) && subkey.verify_bindings(&key.primary_key).is_ok()
}

fn is_revoked(key: &SignedPublicKey, subkey: Option<&SignedPublicSubKey>) -> bool {
    let revokes_key = |revocation: &Signature| revocation.verify_key(&key.primary_key).is_ok();
    let revokes_subkey =
        |signature: &Signature| signature.typ() == Some(SignatureType::SubkeyRevocation);
    key.details.revocation_signatures.iter().any(revokes_key)
        || subkey.is_some_and(|subkey| subkey.signatures.iter().any(revokes_subkey))
}

/// The newest self-signature decides, since that is how a key's life is extended.
fn has_expired(key: &SignedPublicKey, subkey: Option<&SignedPublicSubKey>) -> bool {
    fn lifetime<'a>(signatures: impl Iterator<Item = &'a Signature>) -> Option<ExpirationDuration> {
        signatures
            .max_by_key(|signature| signature.created().map(Timestamp::as_secs))?
            .key_expiration_time()
    }
    let primary = &key.primary_key;
    let certifications = key.details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|signature| {
            signature.verify_certification(primary, Tag::UserId, &user.id).is_ok()
        })
    });
    is_over(primary.created_at(), lifetime(certifications.chain(&key.details.direct_signatures)))
        || subkey.is_some_and(|subkey| {
            is_over(subkey.key.created_at(), lifetime(subkey.signatures.iter()))
        })
}

fn is_over(start: Timestamp, lifetime: Option<ExpirationDuration>) -> bool {
    lifetime
        .and_then(ExpirationDuration::as_secs)
        .is_some_and(|seconds| start.as_secs().saturating_add(seconds) < Timestamp::now().as_secs())
}

/// Each line of a checksum list.
pub fn checksums(list: &[u8]) -> Vec<(Sha256, String)> {
    let entry = |line: &str| {
        let mut fields = line.split_whitespace();
        Some((fields.next()?.parse().ok()?, fields.next()?.to_owned()))
    };
    String::from_utf8_lossy(list).lines().filter_map(entry).collect()
}

pub fn require_listed(evidence: &Evidence, hash: Sha256) -> Result<(), Problem> {
    let name = &evidence.filename;
    let fault = match checksums(&evidence.checksums).into_iter().find(|(_, listed)| listed == name)
    {
        Some((listed, _)) if listed == hash => return Ok(()),
        Some((listed, _)) => {
            problem!("SHA256SUMS disagrees about {name}: expected {hash}, but it lists {listed}")
        }
        None => problem!("SHA256SUMS has no line for {name}: expected one with {hash}"),
    };
    Err(fault.hint(REPORT_IT).verdict())
}

/// Checks a package's stored evidence again, from the key down to the package's hash.
pub fn recheck(package: &Package) -> Result<Signer, Problem> {
    let missing = || problem!("its signature is not stored");
    let (evidence, published) =
        package.evidence.as_ref().zip(package.hashes().published()).ok_or_else(missing)?;
    let signer = verify(&[&evidence.key], &evidence.checksums, &evidence.signature)?;
    require_listed(evidence, published).map(|()| signer)
}
