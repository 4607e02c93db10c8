use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::unit_lock::{Locked, UnitLock};
use super::*;
use crate::support::hash::{H1, Sha256};
use crate::support::platform::Platform;

fn vectors(json: &str) -> Vec<Value> {
    let vectors: Vec<Value> = serde_json::from_str(json).unwrap();
    assert!(vectors.len() > 40);
    vectors
}

#[test]
fn constraints_select_what_the_engines_select() {
    for vector in vectors(include_str!("../../tests/conformance/constraints.json")) {
        let available: Vec<Version> = serde_json::from_value(vector["available"].clone()).unwrap();
        let answer =
            match vector["constraint"].as_str().map_or(Ok(Constraint::default()), str::parse) {
                Ok(constraint) => {
                    constraint.highest(&available).map_or("no-match".to_owned(), Version::to_string)
                }
                Err(_) => "invalid".to_owned(),
            };
        assert_eq!([&vector["terraform"], &vector["tofu"]], [&answer; 2], "{vector}");
    }
}

#[test]
fn constraints_display_in_lock_file_form() {
    for (written, canonical) in [
        ("<5,>=3.1 , >= 3.1.0", ">= 3.1.0, < 5.0.0"),
        ("~>3", "~> 3.0"),
        ("=1.2", "1.2.0"),
        (
            "!= 1, <= 1, ~> 1.0, ~> 1.0.0, 1, >= 1",
            ">= 1.0.0, 1.0.0, ~> 1.0.0, ~> 1.0, <= 1.0.0, != 1.0.0",
        ),
    ] {
        assert_eq!(written.parse::<Constraint>().unwrap().to_string(), canonical);
    }
}

#[test]
fn h1_matches_terraforms() {
    let files = [
        ("terraform-provider-demo_v1.0.0", Sha256::of("linux_amd64\n")),
        ("LICENSE", Sha256::of("x\n")),
    ];
    assert_eq!(H1::of(files).to_string(), "h1:0mqb9bZK7wzcimpA54Jz3owPKDRQgIV999cEeys2uQk=");
}

#[test]
fn locked_hashes_are_judged_as_init_judges_them() {
    let h1 = |text| H1::of([(text, Sha256::of(text))]);
    let linux = Hashes {
        zh: Some(Sha256::of("linux")),
        original: None,
        h1: h1("linux"),
        h1_unpacked: None,
    };
    let right_zh = Hash::Zh(Sha256::of("linux"));
    let wrong_zh = Hash::Zh(Sha256::of("darwin"));
    for (locked, packed, unpacked) in [
        (vec![Hash::H1(h1("darwin")), right_zh.clone(), wrong_zh.clone()], true, false),
        (vec![Hash::H1(h1("darwin"))], false, false),
        (vec![right_zh], true, true),
        (vec![wrong_zh], false, true),
        (vec![Hash::H1(h1("linux"))], true, true),
        (vec!["future:abc".parse().unwrap()], true, true),
        (vec!["h1:malformed".parse().unwrap()], false, false),
    ] {
        assert_eq!(
            [Layout::Packed, Layout::Unpacked].map(|layout| linux.satisfy(&locked, layout)),
            [packed, unpacked],
            "{locked:?}"
        );
    }
}

#[test]
fn a_short_pattern_covers_only_the_engines_host() {
    let admits = |pattern: &str, address: &str| {
        pattern.parse::<Pattern>().unwrap().matches(&address.parse().unwrap(), &[Engine::Terraform])
    };
    assert!(
        admits("*/*", "registry.terraform.io/a/b")
            && admits("*/*/*", "example.com/a/b")
            && admits("A/*", "registry.terraform.io/a/b")
    );
    assert!(!admits("*/*", "example.com/a/b") && !admits("a/b", "registry.opentofu.org/a/b"));
    assert!("*/b".parse::<Pattern>().is_err() && "a/b*".parse::<Pattern>().is_err());
}

#[test]
fn text_in_hcl_stays_text() {
    let text = "a\"${b}\\%{c}\n";
    assert_eq!(hcl_edit::parser::parse_expr(&hcl_string(text)).unwrap().as_str(), Some(text));
}

fn version() -> impl Strategy<Value = Version> {
    "[0-3]\\.[0-3]\\.[0-3](-[ab12]{1,2}(\\.[ab12]{1,2}){0,2})?(\\+[xy])?"
        .prop_map(|text| text.parse().unwrap())
}

fn constraint() -> impl Strategy<Value = Constraint> {
    let terms = prop::collection::vec("((=|!=|>|>=|<|<=|~>) ?)?[0-3](\\.[0-3]){0,2}(-a)?", 1..4);
    terms.prop_map(|terms| terms.join(",").parse().unwrap())
}

fn address() -> impl Strategy<Value = Address> {
    "[a-cÜ]{1,4}(\\.[a-c]{2})?(:[1-9][0-9]{1,3})?/[a-cA-Cя]{1,4}(-[a-c0-9])?/[a-c0-9]{1,5}"
        .prop_map(|text| text.parse().unwrap())
}

pub fn pin() -> impl Strategy<Value = Pin> {
    (address(), version(), any::<[u8; 32]>(), any::<[bool; 3]>()).prop_map(
        |(address, version, bytes, [repacked, folders, signed])| {
            let hash = Sha256(bytes);
            let h1 = |name| H1::of([(name, Sha256(bytes))]);
            Pin {
                id: PackageId { address, version, platform: Platform::default() },
                hashes: Hashes {
                    zh: Some(hash),
                    original: repacked.then_some(hash),
                    h1: h1("a"),
                    h1_unpacked: folders.then(|| h1("b")),
                },
                trust: if signed {
                    Trust::Signed { key: KeyFingerprint("AB".repeat(20)) }
                } else {
                    Trust::FirstUse
                },
            }
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_constraint_survives_its_canonical_form(constraint in constraint()) {
        prop_assert_eq!(constraint.to_string().parse::<Constraint>().unwrap(), constraint);
    }

    #[test]
    fn joined_constraints_allow_the_releases_that_both_allow(a in constraint(), b in constraint(), numbers in [0..4u64, 0..4, 0..4]) {
        let version = Version::stable(numbers);
        let mut both = a.clone();
        both.and(&b);
        prop_assert_eq!(both.allows(&version), a.allows(&version) && b.allows(&version));
    }

    #[test]
    fn satisfiable_agrees_with_a_search(constraint in constraint()) {
        let releases = (0..512).map(|n| Version::stable([n / 64, n / 8 % 8, n % 8]));
        let found = releases.chain(constraint.versions().cloned()).any(|version| constraint.allows(&version));
        prop_assert_eq!(constraint.is_satisfiable(), found);
    }

    #[test]
    fn versions_are_totally_ordered(mut versions in prop::collection::vec(version(), 3)) {
        versions.sort();
        prop_assert!(versions[0] <= versions[2]);
        prop_assert_eq!(versions[0].cmp(&versions[1]).is_eq(), versions[0] == versions[1]);
    }

    #[test]
    fn a_package_is_found_again_at_its_path(pin in pin()) {
        let packed = pin.id.path(Layout::Packed);
        let unpacked = pin.id.path(Layout::Unpacked) + "/a/b";
        prop_assert_eq!(PackageId::from_path(&packed), Some((pin.id.clone(), None)));
        prop_assert_eq!(PackageId::from_path(&unpacked), Some((pin.id, Some("a/b"))));
    }

    #[test]
    fn whatever_parses_is_a_safe_path_in_normal_form(text in "[a.:/\\\\0 -]{0,9}|\\PC{0,12}") {
        if let Ok(address) = Address::parse(&text, Engine::Terraform) {
            prop_assert!(crate::support::files::is_contained(&address.to_string()));
            prop_assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
        }
        if let Ok(version) = text.parse::<Version>() {
            prop_assert!(crate::support::files::is_contained(&version.to_string()));
        }
    }

    #[test]
    fn a_unit_lock_survives_being_written(pins in prop::collection::vec((pin(), constraint()), 0..4)) {
        let entry = |(pin, constraint): (Pin, Constraint)| {
            let hashes = [Hash::H1(pin.hashes.h1)].into_iter().chain(pin.hashes.original.map(Hash::Zh)).collect();
            (pin.id.address, Locked { version: pin.id.version, constraints: constraint, hashes })
        };
        let lock = UnitLock(pins.into_iter().map(entry).collect());
        prop_assert_eq!(UnitLock::parse(&lock.render(Engine::Terraform)).unwrap().pins, lock);
    }
}
