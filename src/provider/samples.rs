//! One package in each state of trust, for the tables of the tests.

use super::{Evidence, Hashes, KeyFingerprint, Package, PackageId, Pin, Trust};
use crate::support::hash::{H1, Sha256};
use crate::support::platform::Platform;

fn hashes(content: &str) -> Hashes {
    let hash = Sha256::of(content);
    Hashes { zh: Some(hash), original: None, h1: H1::of([("program", hash)]), h1_unpacked: None }
}

pub fn unsigned() -> Package {
    let id = PackageId {
        address: "registry.example/acme/widget".parse().unwrap(),
        version: "1.0.0".parse().unwrap(),
        platform: Platform::default(),
    };
    Package {
        pin: Pin { id, hashes: hashes("right"), trust: Trust::FirstUse },
        size: 5,
        evidence: None,
    }
}

pub fn known() -> Package {
    let mut package = unsigned();
    package.pin.trust = Trust::KnownHash;
    package
}

pub fn signed() -> Package {
    let mut package = unsigned();
    package.pin.trust = Trust::Signed { key: KeyFingerprint("AB".to_owned()) };
    package.evidence = Some(Evidence {
        filename: "widget.zip".to_owned(),
        checksums: b"checksums".to_vec(),
        signature: b"signature".to_vec(),
        key: b"key".to_vec(),
    });
    package
}

pub fn other_bytes(mut package: Package) -> Package {
    package.pin.hashes = hashes("other");
    package
}
