use std::collections::BTreeSet;

use super::{Keep, Need, Rules, Versions, *};
use crate::hcl::Place;
use crate::provider::{Address, Constraint, Engine, Version};
use crate::scan::ExtraProvider;

const PUBLISHED: [&str; 4] = ["1.0.0", "1.2.0", "1.3.0", "2.0.0"];

fn address() -> Address {
    "registry.terraform.io/acme/widget".parse().unwrap()
}

fn parse(versions: &[&str]) -> BTreeSet<Version> {
    versions.iter().map(|version| version.parse().unwrap()).collect()
}

#[test]
fn selection_follows_the_rules_and_then_stays_put() {
    type Texts = &'static [&'static str];
    let cases: [(Texts, Texts, Keep, bool, Texts); 8] = [
        (&["~> 1.0"], &[], Keep::LastVersions, false, &["1.3.0"]),
        (&["~> 1.0"], &["1.0.0"], Keep::LastVersions, false, &["1.0.0"]),
        (&["~> 1.0"], &["1.0.0"], Keep::LastVersions, true, &["1.3.0"]),
        (&["~> 1.0", "2.0.0"], &["1.0.0"], Keep::LastVersions, false, &["1.0.0", "2.0.0"]),
        // The first unit will take 1.2.0 once it is there, so 1.0.0 is superseded.
        (&["~> 1.0", "1.2.0"], &["1.0.0"], Keep::LastVersions, false, &["1.2.0"]),
        (&["1.2.0"], &["1.0.0"], Keep::Everything, false, &["1.0.0", "1.2.0"]),
        (&[], &["1.0.0", "1.2.0"], Keep::LastVersions, false, &["1.2.0"]),
        (&[], &["1.0.0"], Keep::Nothing, false, &[]),
    ];
    for (constraints, known, keep, upgrade, expected) in cases {
        let place = Place { file: "main.tf".into(), line: 1 };
        let providers: Vec<ExtraProvider> = constraints
            .iter()
            .map(|text| {
                ExtraProvider::new(
                    &address(),
                    text.parse().unwrap(),
                    place.clone(),
                    Engine::Terraform,
                )
            })
            .collect();
        let newest = |_: &Address, constraint: &Constraint| {
            Ok(constraint.highest(&parse(&PUBLISHED)).unwrap().clone())
        };
        let run = |known: &Versions| {
            select(
                providers.iter().map(Need::of_extra),
                &Rules {
                    known,
                    keep,
                    is_upgraded: &|_| upgrade,
                    newest: &newest,
                    moves_unit_pins: false,
                },
            )
            .unwrap()
            .versions
        };
        let selected = run(&Versions::from([(address(), parse(known))]));
        assert_eq!(
            selected.get(&address()).cloned().unwrap_or_default(),
            parse(expected),
            "{constraints:?} from {known:?}"
        );
        assert_eq!(run(&selected), selected);
    }
}
