//! Generated sources, each held against the real program. `scripts/fuzz-sources.sh` tries many more.

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::grammar::Grammar;
use super::trial::{Place, Trial};

const SOURCES_PER_SEED: usize = 10;

fn agrees_on_generated_sources(place: Place) {
    let seeds = std::env::var("TFBAKE_FUZZ_SEEDS").unwrap_or("0..1".to_owned());
    let (first, end) = seeds.split_once("..").expect("TFBAKE_FUZZ_SEEDS is FIRST..END");
    let trial = Trial::new(place);
    let (mut differences, mut tried, mut baked) = (Vec::new(), 0, 0);
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let mut grammar = Grammar(StdRng::seed_from_u64(4 * seed + place as u64));
        for _ in 0..SOURCES_PER_SEED {
            let (source, version) = grammar.source(place);
            trial.write(&source, version);
            match trial.compare() {
                Ok(folder) => baked += usize::from(folder.is_some()),
                Err(difference) => {
                    differences.push(format!("{seed}: {source} {version:?}: {difference}"))
                }
            }
            tried += 1;
        }
    }
    println!("{place:?}: {tried} sources, {baked} baked, {} differences", differences.len());
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert!(baked > 0, "no source was baked");
}

#[test]
fn terraform_agrees() {
    needs!("terraform");
    agrees_on_generated_sources(Place::Terraform);
}

#[test]
fn tofu_agrees() {
    needs!("tofu");
    agrees_on_generated_sources(Place::Tofu);
}

#[test]
fn a_units_source_agrees() {
    needs!("terragrunt");
    agrees_on_generated_sources(Place::UnitSource);
}

#[test]
fn a_stack_agrees() {
    needs!("terragrunt");
    agrees_on_generated_sources(Place::Stack);
}
