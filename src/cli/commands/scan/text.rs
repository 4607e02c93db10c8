//! A scan as a person reads it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::cli::terminal;
use crate::provider::Address;
use crate::resolve;
use crate::scan::{Origin, Requirement, Scan, Unit};
use crate::support::phrase::{count, listing, long_listing};

/// Something that units need or suffer, apart from the places that lead to it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fact<'a> {
    Provider { address: &'a Address, name: String, constraint: String, variables: &'a [String] },
    Module(&'a str),
    Unresolved(&'a str),
    Nothing,
}

/// The units, by their position in the scan, and the places of one fact.
#[derive(Default)]
struct Sharers {
    units: BTreeSet<usize>,
    /// In the order in which they were met.
    places: Vec<String>,
    known_places: HashSet<String>,
}

/// Each with its places.
fn facts_of(unit: &Unit) -> Vec<(Fact<'_>, Vec<String>)> {
    let mut facts = Vec::new();
    for Requirement { address, constraint, origins, variables, .. } in &unit.providers {
        let mut constraint = constraint.or_any();
        if let Some((locked, _)) = unit.pin(address) {
            constraint += &format!(" (locked at {})", locked.version);
        }
        let place = |origin: &Origin| {
            format!("{}{}", origin.place, if origin.is_declared { "" } else { " (implied)" })
        };
        let fact =
            Fact::Provider { address, name: address.short(unit.engine), constraint, variables };
        facts.push((fact, origins.iter().map(place).collect()));
    }
    for module in &unit.modules {
        facts.push((Fact::Module(&module.source), vec![module.place.to_string()]));
    }
    for cause in &unit.unresolved {
        facts.push((Fact::Unresolved(&cause.reason), vec![cause.place.to_string()]));
    }
    if facts.is_empty() {
        facts.push((Fact::Nothing, Vec::new()));
    }
    facts
}

/// Each fact is told once, under all the units that share it.
pub fn text(scan: &Scan, names_engine: bool) -> String {
    let mut facts = BTreeMap::<Fact, Sharers>::new();
    for (position, unit) in scan.units.iter().enumerate() {
        for (fact, places) in facts_of(unit) {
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
        let names = units.iter().map(|position| name_of(&scan.units[*position], names_engine));
        out += &format!("{}\n{}\n", long_listing(names), lines_of(&facts));
    }
    out.extend(scan.skipped.iter().map(|folder| format!("Skipped {folder}: no unit uses it\n")));
    let providers: BTreeSet<&Address> =
        resolve::needs(&scan.units).map(|need| &need.requirement.address).collect();
    out + &format!("{}, {}\n", count(scan.units.len(), "unit"), count(providers.len(), "provider"))
}

fn name_of(unit: &Unit, names_engine: bool) -> String {
    let mut notes = Vec::new();
    if names_engine {
        notes.push(unit.engine.to_string());
    }
    notes.extend(unit.sites.iter().map(|site| format!("site {site}")));
    if notes.is_empty() {
        unit.path.clone()
    } else {
        format!("{} ({})", unit.path, notes.join(", "))
    }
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
            Fact::Unresolved(reason) => {
                others += &format!("  UNRESOLVED {}: {reason}\n", long_listing(places))
            }
            Fact::Nothing => others += "  no provider\n",
        }
    }
    terminal::table("  ", &rows) + &others
}
