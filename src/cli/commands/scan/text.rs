//! A scan as a person reads it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::modules;
use crate::hcl::{Place, Places};
use crate::provider::{Address, Engine};
use crate::resolve::{self, Need};
use crate::scan::{Origin, Requirement, Scan, Unit};
use crate::support::layout;
use crate::support::phrase::{count, listing, long_listing};

/// This is something that units need or suffer, apart from the places that lead to it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fact<'a> {
    Provider { address: &'a Address, name: String, constraint: String, variables: &'a [String] },
    Download { origin: String, subject: String },
    Unresolved(String),
    Nothing,
}

/// These are the units, by their position in the scan, and the places of one fact.
#[derive(Default)]
struct Sharers<'a> {
    units: BTreeSet<usize>,
    /// They are in the order in which they were met.
    places: Vec<Mention<'a>>,
    known_places: HashSet<Mention<'a>>,
}

/// A mention is a place that leads to a fact.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mention<'a> {
    place: &'a Place,
    /// It is set where a resource's name stands for a provider that is not declared.
    is_implied: bool,
}

impl<'a> Mention<'a> {
    fn at(place: &'a Place) -> Self {
        Self { place, is_implied: false }
    }

    pub fn of(origin: &'a Origin) -> Self {
        Self { place: &origin.place, is_implied: !origin.is_declared }
    }

    pub fn text(&self) -> String {
        self.place.relative() + if self.is_implied { " (implied)" } else { "" }
    }
}

type PlacedFact<'a> = (Fact<'a>, Vec<Mention<'a>>);

fn fact_of_need(need: Need<'_>) -> PlacedFact<'_> {
    let Requirement { address, constraint, origins, variables, .. } = need.requirement;
    let mut constraint = constraint.or_any();
    if let Some(version) = need.locked_version() {
        constraint += &format!(" (locked at {version})");
    }
    let fact = Fact::Provider { address, name: address.short(need.engine), constraint, variables };
    (fact, origins.iter().map(Mention::of).collect())
}

fn facts_of(unit: &Unit) -> Vec<PlacedFact<'_>> {
    let mut facts = Vec::from_iter(Need::all_of(unit).map(fact_of_need));
    for download in &unit.downloads {
        let fact = Fact::Download { origin: download.origin(), subject: download.subject() };
        facts.push((fact, vec![Mention::at(&download.place)]));
    }
    for cause in &unit.unresolved {
        facts.push((Fact::Unresolved(cause.explanation()), vec![Mention::at(&cause.place)]));
    }
    if facts.is_empty() {
        facts.push((Fact::Nothing, Vec::new()));
    }
    facts
}

/// Each fact is told once, under all the units that share it.
pub fn text(scan: &Scan, names_engine: bool) -> String {
    let mut facts = BTreeMap::<Fact, Sharers>::new();
    let name = |path: &str, engine: Engine, sites: &[String]| {
        name_of(path, names_engine.then_some(engine), sites)
    };
    let of_units =
        scan.units.iter().map(|unit| (name(&unit.path, unit.engine, &unit.sites), facts_of(unit)));
    let of_extras = scan.extra_providers.iter().map(|extra| {
        (name(&extra.file, extra.engine, &[]), vec![fact_of_need(Need::of_extra(extra))])
    });
    let mut names = Vec::new();
    for (position, (name, own)) in of_units.chain(of_extras).enumerate() {
        names.push(name);
        for (fact, places) in own {
            let sharers = facts.entry(fact).or_default();
            sharers.units.insert(position);
            for place in places {
                if sharers.known_places.insert(place) {
                    sharers.places.push(place);
                }
            }
        }
    }
    let mut paragraphs = BTreeMap::<_, Vec<(&Fact, &[Mention])>>::new();
    for (fact, Sharers { units, places, .. }) in &facts {
        paragraphs.entry((Reverse(units.len()), units)).or_default().push((fact, places));
    }
    let mut out = String::new();
    for ((_, units), facts) in paragraphs {
        let names = units.iter().map(|position| &names[*position]);
        out += &format!("{}{}\n", layout::paragraph(0, &long_listing(names)), lines_of(&facts));
    }
    out += &modules::text(scan);
    for folder in &scan.skipped {
        out += &layout::paragraph(0, &format!("Skipped {folder}: no unit uses it"));
    }
    let providers: BTreeSet<&Address> =
        resolve::needs(scan).map(|need| &need.requirement.address).collect();
    out + &format!("{}, {}\n", count(scan.unit_count(), "unit"), count(providers.len(), "provider"))
}

fn name_of(path: &str, engine: Option<Engine>, sites: &[String]) -> String {
    let mut notes = Vec::from_iter(engine.map(|engine| engine.to_string()));
    notes.extend(sites.iter().map(|site| format!("site {site}")));
    if notes.is_empty() { path.to_owned() } else { format!("{path} ({})", notes.join(", ")) }
}

fn lines_of(facts: &[(&Fact, &[Mention])]) -> String {
    let mut rows = Vec::new();
    let mut others = String::new();
    for &(fact, mentions) in facts {
        let places = || Places::of(mentions.iter().map(|mention| mention.place)).long_listing();
        let line = match fact {
            Fact::Provider { name, constraint, variables, .. } => {
                rows.push([name.clone(), constraint.clone(), askers(mentions, variables)]);
                continue;
            }
            Fact::Download { origin, subject } => {
                format!("after terraform init, from {origin}: {subject} at {}", places())
            }
            Fact::Unresolved(reason) => format!("UNRESOLVED {}: {reason}", places()),
            Fact::Nothing => "no provider".to_owned(),
        };
        others += &format!("  {}\n", layout::message(&line, 2, 4));
    }
    layout::table(2, &rows).concat() + &others
}

/// The places in remote modules are only counted here, as each module has a paragraph of its own.
fn askers(mentions: &[Mention], variables: &[String]) -> String {
    let own = Vec::from_iter(mentions.iter().filter(|mention| mention.place.module().is_none()));
    let modules = BTreeSet::from_iter(mentions.iter().filter_map(|it| it.place.module()));
    let mut parts = Vec::new();
    if !own.is_empty() {
        parts.push(listing(own.into_iter().map(Mention::text)));
    }
    if !modules.is_empty() {
        parts.push(format!("in {}", count(modules.len(), "remote module")));
    }
    parts.extend(variables.iter().map(|name| format!("decided by ${name}")));
    parts.join(", ")
}
