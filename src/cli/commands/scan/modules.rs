//! The remote modules of a scan, each once, with what its own files require.

use std::collections::{BTreeMap, BTreeSet};

use super::text::Mention;
use crate::hcl::{Place, Places};
use crate::scan::Scan;
use crate::support::layout;
use crate::support::phrase::{listing, on_one_line};

/// This is what the units of a scan have found out about one remote module.
#[derive(Default)]
struct Module<'a> {
    units: BTreeSet<&'a str>,
    calls: BTreeSet<&'a Place>,
    /// It has the places that ask for each provider and constraint.
    providers: BTreeMap<(String, String), BTreeSet<String>>,
}

pub fn text(scan: &Scan) -> String {
    let mut modules = BTreeMap::<&str, Module>::new();
    for unit in &scan.units {
        for remote in &unit.modules {
            let module = modules.entry(&remote.name).or_default();
            module.units.insert(&unit.path);
            module.calls.insert(&remote.place);
        }
        for requirement in &unit.providers {
            for origin in &requirement.origins {
                let Some(name) = origin.place.module() else { continue };
                let module = modules.entry(name).or_default();
                let provider = (requirement.address.short(unit.engine), origin.constraint.or_any());
                module.units.insert(&unit.path);
                module.providers.entry(provider).or_default().insert(Mention::of(origin).text());
            }
        }
    }
    modules.into_iter().map(|(name, module)| module.text(name)).collect()
}

impl Module<'_> {
    fn text(self, name: &str) -> String {
        let mut out = layout::paragraph(0, &format!("remote module {}", on_one_line(name)));
        out += &layout::paragraph(2, &format!("used by {}", listing(self.units)));
        for places in Places::of(self.calls).phrases() {
            out += &layout::paragraph(2, &format!("called at {places}"));
        }
        let mut rows = Vec::new();
        for ((provider, constraint), places) in self.providers {
            rows.push([provider, constraint, listing(places)]);
        }
        out + &layout::table(2, &rows).concat() + "\n"
    }
}
