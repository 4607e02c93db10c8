//! Armored OpenPGP keys, as publishers have pasted them into a registry.
//!
//! <https://www.rfc-editor.org/rfc/rfc9580#name-forming-ascii-armor>

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pgp::composed::{Deserializable, SignedPublicKey};
use pgp::types::{EcdsaPublicParams, KeyDetails, PublicParams};

/// The error is for the user. The crate's own would list the key's bytes.
pub fn read(armored: &[u8]) -> Result<Vec<SignedPublicKey>, String> {
    parse(&dearmor(&String::from_utf8_lossy(armored)).unwrap_or_default())
}

/// Returns the bytes of each block whose label starts with these words.
pub fn dearmor_all(text: &str, label: &str) -> Vec<Vec<u8>> {
    let first_line = format!("-----BEGIN {label}");
    text.match_indices(&first_line).filter_map(|(start, _)| dearmor(&text[start..])).collect()
}

/// Returns the packets of the first block.
fn dearmor(armored: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(body(armored)).ok()
}

pub fn parse(packets: &[u8]) -> Result<Vec<SignedPublicKey>, String> {
    let keys = SignedPublicKey::from_bytes_many(packets).ok();
    let parsed = keys.and_then(|keys| keys.collect::<Result<Vec<_>, _>>().ok());
    let mut usable = Vec::new();
    let mut why_none = "it is not an armored OpenPGP public key".to_owned();
    for key in parsed.unwrap_or_default() {
        match key.public_params() {
            PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, .. }) => {
                why_none = format!("tfbake cannot check signatures on the curve {}", curve.name());
            }
            _ => usable.push(key),
        }
    }
    if usable.is_empty() { Err(why_none) } else { Ok(usable) }
}

/// Returns the Base64 of the first block. The engines skip spaces at the ends of lines, the form of
/// the headers and the checksum, each of which the crate insists on.
fn body(armored: &str) -> String {
    let lines = armored.lines().map(str::trim);
    let block = lines.skip_while(|line| !line.starts_with("-----BEGIN ")).skip(1);
    let is_checksum = |line: &str| line.len() == "=ABCD".len() && line.starts_with('=');
    block
        .take_while(|line| !line.starts_with("-----END ") && !is_checksum(line))
        .filter(|line| !line.contains(':'))
        .collect()
}
