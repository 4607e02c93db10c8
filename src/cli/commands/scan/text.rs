//! A scan as a person reads it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::cli::terminal;
use crate::provider::{Address, Engine};
use crate::resolve::{self, Need};
use crate::scan::{Origin, Requirement, Scan, Unit};
use crate::support::phrase::{count, listing, long_listing};

/// This is something that units need or suffer, apart from the places that lead to it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fact<'a> {
    Provider { address: &'a Address, name: String, constraint: String, variables: &'a [String] },
    Module(&'a str),
    Download { origin: String, subject: String },
    Unresolved(String),
    Nothing,
}

/// These are the units, by their position in the scan, and the places of one fact.
#[derive(Default)]
struct Sharers {
    units: BTreeSet<usize>,
    /// They are in the order in which they were met.
    places: Vec<String>,
    known_places: HashSet<String>,
}

type PlacedFact<'a> = (Fact<'a>, Vec<String>);

fn fact_of_need(need: Need<'_>) -> PlacedFact<'_> {
    let Requirement { address, constraint, origins, variables, .. } = need.requirement;
    let mut constraint = constraint.or_any();
    if let Some(version) = need.locked_version() {
        constraint += &format!(" (locked at {version})");
    }
    let place = |origin: &Origin| {
        format!("{}{}", origin.place, if origin.is_declared { "" } else { " (implied)" })
    };
    let fact = Fact::Provider { address, name: address.short(need.engine), constraint, variables };
    (fact, origins.iter().map(place).collect())
}

fn facts_of(unit: &Unit) -> Vec<PlacedFact<'_>> {
    let mut facts = Vec::from_iter(Need::all_of(unit).map(fact_of_need));
    for module in &unit.modules {
        facts.push((Fact::Module(&module.source), vec![module.place.to_string()]));
    }
    for download in &unit.downloads {
        let fact = Fact::Download { origin: download.origin(), subject: download.subject() };
        facts.push((fact, vec![download.place.to_string()]));
    }
    for cause in &unit.unresolved {
        facts.push((Fact::Unresolved(cause.explanation()), vec![cause.place.to_string()]));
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
                if sharers.known_places.insert(place.clone()) {
                    sharers.places.push(place);
                }
            }
        }
    }
    let mut paragraphs = BTreeMap::<_, Vec<(&Fact, &[String])>>::new();
    for (fact, Sharers { units, places, .. }) in &facts {
        paragraphs.entry((Reverse(units.len()), units)).or_default().push((fact, places));
    }
    let mut out = String::new();
    for ((_, units), facts) in paragraphs {
        let names = units.iter().map(|position| &names[*position]);
        out += &format!("{}\n{}\n", long_listing(names), lines_of(&facts));
    }
    out.extend(scan.skipped.iter().map(|folder| format!("Skipped {folder}: no unit uses it\n")));
    let providers: BTreeSet<&Address> =
        resolve::needs(scan).map(|need| &need.requirement.address).collect();
    out + &format!("{}, {}\n", count(scan.unit_count(), "unit"), count(providers.len(), "provider"))
}

fn name_of(path: &str, engine: Option<Engine>, sites: &[String]) -> String {
    let mut notes = Vec::from_iter(engine.map(|engine| engine.to_string()));
    notes.extend(sites.iter().map(|site| format!("site {site}")));
    if notes.is_empty() { path.to_owned() } else { format!("{path} ({})", notes.join(", ")) }
}

fn lines_of(facts: &[(&Fact, &[String])]) -> String {
    let mut rows = Vec::new();
    let mut others = String::new();
    for &(fact, places) in facts {
        match fact {
            Fact::Provider { name, constraint, variables, .. } => {
                let deciders: String =
                    variables.iter().map(|name| format!(", decided by ${name}")).collect();
                rows.push([name.clone(), constraint.clone(), listing(places) + &deciders]);
            }
            Fact::Module(source) => {
                others += &format!("  remote module {source} at {}\n", listing(places))
            }
            Fact::Download { origin, subject } => {
                others +=
                    &format!("  after init, from {origin}: {subject} at {}\n", long_listing(places))
            }
            Fact::Unresolved(reason) => {
                others += &format!("  UNRESOLVED {}: {reason}\n", long_listing(places))
            }
            Fact::Nothing => others += "  no provider\n",
        }
    }
    terminal::table("  ", &rows) + &others
}
