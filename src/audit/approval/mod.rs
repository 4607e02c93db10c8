//! A signature over an image's digest file, by which someone has approved that image.

mod ecdsa;
mod openpgp;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pgp::composed::SignedPublicKey;
use serde::Serialize;

use self::ecdsa::EcdsaKey;
use crate::oci::Digest;
use crate::support::error::{Problem, problem};
use crate::support::{files, limits};

pub struct Approval {
    signature: Vec<u8>,
    keys: Keys,
    signature_path: PathBuf,
    key_path: PathBuf,
}

struct Keys {
    openpgp: Vec<SignedPublicKey>,
    ecdsa: Vec<EcdsaKey>,
}

#[derive(Serialize)]
pub struct Approver {
    /// This is an OpenPGP fingerprint, or the SHA-256 of an ECDSA key in DER.
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
}

/// Either may come through a pipe.
fn read(path: &Path) -> Result<Vec<u8>> {
    files::read_limited(files::open(path)?, limits::METADATA_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// Returns the digest file in each way that it may have been saved, the usual one first. The file
/// itself is not at hand, and a signature does not tell what it is over.
fn messages(digest: Digest) -> Vec<Vec<u8>> {
    let mut endings = Vec::new();
    for blanks in ["", " ", "  ", "   ", "    ", "\t", " \t", "\t "] {
        endings.extend(["\n", "\r\n", "", "\r"].map(|end| format!("{blanks}{end}")));
    }
    for end in ["\n", "\r\n"] {
        endings.extend((2..=4).map(|lines| end.repeat(lines)));
        endings.extend((1..=4).map(|spaces| format!("{end}{}{end}", " ".repeat(spaces))));
    }
    let mut messages = Vec::new();
    for start in ["", "\u{feff}"] {
        messages.extend(endings.iter().map(|end| format!("{start}{digest}{end}").into_bytes()));
    }
    messages
}

impl Keys {
    fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(
            memchr::memmem::find(bytes, b"PRIVATE KEY").is_none(),
            problem!("it is a private key").hint("give the public key, and keep this one safe")
        );
        let openpgp = openpgp::keys(bytes).unwrap_or_default();
        let ecdsa = ecdsa::keys(bytes).unwrap_or_default();
        ensure!(
            !openpgp.is_empty() || !ecdsa.is_empty(),
            problem!(
                "it is neither an OpenPGP public key, nor an ECDSA key on P-256, P-384 or P-521"
            )
            .hint("give the output of `gpg --export` or `openssl ec -pubout`, or cosign.pub")
        );
        Ok(Self { openpgp, ecdsa })
    }
}

impl Approval {
    pub fn read(signature: &Path, key: &Path) -> Result<Self> {
        let parsed = Keys::parse(&read(key)?);
        Ok(Self {
            keys: parsed.with_context(|| format!("cannot use the key {}", key.display()))?,
            signature: read(signature)?,
            signature_path: signature.to_owned(),
            key_path: key.to_owned(),
        })
    }

    pub fn check(&self, digest: Digest) -> Result<Approver, Problem> {
        let messages = messages(digest);
        let Keys { openpgp, ecdsa } = &self.keys;
        let is_ecdsa = !ecdsa.is_empty() && ecdsa::signature(&self.signature).is_some();
        let found = if is_ecdsa || openpgp.is_empty() {
            ecdsa::approver(ecdsa, &self.signature, &messages)
        } else {
            openpgp::approver(openpgp, &self.signature, &messages)
        };
        let (signature, key) = (self.signature_path.display(), self.key_path.display());
        match found {
            Ok(Some(approver)) => Ok(approver),
            Ok(None) => Err(problem!(
                "the signature {signature} was not made with the key {key}, or not for this \
                 image; \
                 the signed file must have only this digest: {digest}"
            )),
            Err(why) => Err(problem!("the signature {signature} {why}")),
        }
    }
}

impl fmt::Display for Approver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "key {}", self.key)?;
        self.name.iter().try_for_each(|name| write!(f, " ({name:?})"))
    }
}
