//! A publisher's checksum list and its OpenPGP signature. The pgp crate does the mathematics; the
//! rules about subkeys, revocation and expiry are the engines'.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, SignedUser, Tag, Timestamp};

use super::keys;
use crate::provider::{Evidence, KeyFingerprint, Package, Trust};
use crate::support::error::{Problem, problem};
use crate::support::hash::Sha256;
use crate::support::phrase::listing;

const REPORT_IT: &str = "the files were damaged or tampered with on the way; run again, and if it happens again, \
     tell the publisher";

const TAKE_IT_ELSEWHERE: &str = "take the package through a [[source]] in tfbake.toml, with its \
                                 checksum, or ask the publisher for another key";

/// The signer is the key that has signed a checksum list.
///
/// <https://developer.hashicorp.com/terraform/cli/plugins/signing>
pub struct Signer {
    /// This is its position among the keys that were offered.
    pub index: usize,
    pub fingerprint: KeyFingerprint,
    pub key_is_revoked: bool,
    pub key_has_expired: bool,
    pub signature_has_expired: bool,
}

/// Finds the key that signed `list`. Each armored block may hold several keys. A key that has been
/// renewed may be listed twice, and then its valid copy is taken.
pub fn verify(
    armored_keys: &[&[u8]],
    list: &[u8],
    signature_file: &[u8],
) -> Result<Signer, Problem> {
    let signatures = read_signatures(signature_file)?;
    let mut expired = None;
    let mut unreadable = None;
    let mut tried = Vec::new();
    for (index, armored) in armored_keys.iter().enumerate() {
        let keys = match keys::read(armored) {
            Ok(keys) => keys,
            Err(why) => {
                let problem = problem!("signing key {} cannot be used: {why}", index + 1);
                unreadable.get_or_insert(problem.hint(TAKE_IT_ELSEWHERE).verdict());
                continue;
            }
        };
        for key in keys {
            match signer(&key, index, &signatures, list) {
                Some(signer) if signer.key_is_revoked => return Err(revoked(&signer.fingerprint)),
                Some(signer) if signer.key_has_expired || signer.signature_has_expired => {
                    expired.get_or_insert(signer);
                }
                Some(signer) => return Ok(signer),
                None => tried.push(fingerprint(&key).0),
            }
        }
    }
    match (expired, unreadable) {
        (Some(signer), _) => Ok(signer),
        (None, Some(problem)) => Err(problem),
        (None, None) => Err(mismatch(list, &signatures, &tried)),
    }
}

pub fn read_signatures(file: &[u8]) -> Result<Vec<Signature>, Problem> {
    let parsed =
        DetachedSignature::from_bytes_many(file).into_iter().flatten().map_while(Result::ok);
    let signatures: Vec<Signature> =
        parsed.map(|detached| detached.signature).filter(signs_a_document).collect();
    if signatures.is_empty() {
        let problem =
            problem!("the signature of SHA256SUMS is not a binary, detached OpenPGP signature");
        return Err(problem.hint(REPORT_IT).verdict());
    }
    Ok(signatures)
}

fn revoked(key: &KeyFingerprint) -> Problem {
    problem!("SHA256SUMS is signed by key {}, which has been revoked", key.0)
        .hint("choose a version that the publisher signed with a key that is still valid")
        .verdict()
}

fn mismatch(list: &[u8], signatures: &[Signature], tried: &[String]) -> Problem {
    let issuers =
        listing(signatures.iter().flat_map(Signature::issuer_key_id).map(hex::encode_upper));
    problem!(
        "the signature does not match SHA256SUMS (SHA-256 {}): expected a valid one by key {}, \
         found one that claims key {issuers}",
        Sha256::of(list),
        tried.join(" or ")
    )
    .hint(REPORT_IT)
    .verdict()
}

fn fingerprint(key: &SignedPublicKey) -> KeyFingerprint {
    KeyFingerprint(hex::encode_upper(key.fingerprint().as_bytes()))
}

/// Returns those of the keys in an armored block.
pub fn fingerprints(armored: &[u8]) -> Vec<KeyFingerprint> {
    keys::read(armored).unwrap_or_default().iter().map(fingerprint).collect()
}

/// Returns what the key calls itself, which nobody else vouches for.
pub fn name(key: &SignedPublicKey) -> Option<String> {
    let is_certified = |user: &&SignedUser| {
        let certifies = |signature: &Signature| {
            signature.verify_certification(&key.primary_key, Tag::UserId, &user.id).is_ok()
        };
        user.signatures.iter().any(certifies)
    };
    let user =
        key.details.users.iter().filter(is_certified).min_by_key(|user| !user.is_primary())?;
    Some(String::from_utf8_lossy(user.id.id()).into_owned())
}

/// Returns `None` where none of the signatures is by this key.
pub fn signer(
    key: &SignedPublicKey,
    index: usize,
    signatures: &[Signature],
    list: &[u8],
) -> Option<Signer> {
    for signature in signatures {
        let subkey = key
            .public_subkeys
            .iter()
            .find(|subkey| may_sign(subkey, key) && signature.verify(&subkey.key, list).is_ok());
        if subkey.is_none() && signature.verify(&key.primary_key, list).is_err() {
            continue;
        }
        let signature_has_expired = signature
            .created()
            .is_some_and(|made| is_over(made, signature.signature_expiration_time()));
        return Some(Signer {
            index,
            fingerprint: fingerprint(key),
            key_is_revoked: is_revoked(key, subkey),
            key_has_expired: has_expired(key, subkey),
            signature_has_expired,
        });
    }
    None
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

/// Returns each line of a checksum list.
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
    recheck_evidence(package.evidence.as_ref(), package.hashes().published())
}

/// Does what `recheck` does, for any file that was `published` with this hash.
pub fn recheck_evidence(
    evidence: Option<&Evidence>,
    published: Option<Sha256>,
) -> Result<Signer, Problem> {
    let missing = || problem!("its signature is not stored");
    let (evidence, published) = evidence.zip(published).ok_or_else(missing)?;
    let signer = verify(&[&evidence.key], &evidence.checksums, &evidence.signature)?;
    require_listed(evidence, published).map(|()| signer)
}

/// Returns the name in the stored key, if that is the one on record and has signed the package.
pub fn signer_name(package: &Package) -> Option<String> {
    let signer = recheck(package).ok()?.fingerprint;
    let keys = keys::read(&package.evidence.as_ref()?.key).ok()?;
    let key = keys.iter().find(|key| fingerprint(key) == signer)?;
    name(key).filter(|_| package.pin.trust == Trust::Signed { key: signer })
}
