use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{ImagePin, Lock, LockedBase, format};
use crate::artifact::ArtifactPin;
use crate::oci::Digest;
use crate::provider::tests::pin;

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_lock_survives_being_written(pins in prop::collection::vec(pin(), 0..4), name in "[a-z]{1,4}([./:][a-z]{1,4}){0,3}") {
        let digest = Digest::of(&name);
        let base = name.parse().ok().map(|reference| ImagePin { reference, digest });
        let mut lock = Lock::new(base.map(LockedBase::new));
        for pin in pins {
            lock.insert(ArtifactPin::Package(pin));
        }
        prop_assert_eq!(format::parse(&format::render(&lock).unwrap()).unwrap(), lock);
    }
}
