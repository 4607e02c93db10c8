//! Whether the holes in a generated file can change what it needs.
//!
//! A hole of which nothing is known is taken to stay inside the value or comment that it stands in.
//! A choice between two known texts is held to that: where it could reach further, or adds a
//! statement that bears on providers, its fork has to be decided.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;

use super::Cause;
use crate::hcl::syntax;
use crate::hcl::values::{Text, text};
use crate::scan::eval::Evaluator;
use crate::scan::terraform::{DeclarationCache, HoleSite};

/// Fails for the first choice that could change how the text around it is read.
pub fn check_boundaries(
    evaluator: &Evaluator,
    generated: &str,
    is_json: bool,
) -> Result<(), Cause> {
    if !text::has_hole(generated) {
        return Ok(());
    }
    let mut checked = HashSet::default();
    let mut waiting = vec![(generated, true)];
    while let Some((text, has_own_lines)) = waiting.pop() {
        for line in text.lines() {
            let is_alone =
                has_own_lines && text::is_only_holes(line) && text::holes(line).count() == 1;
            for number in text::holes(line).filter(|number| checked.insert((*number, is_alone))) {
                let Some(hole) = evaluator.hole(number) else { continue };
                for way in hole.alternatives.iter().flatten() {
                    let stays_inside = (is_alone || !way.string.contains('\n'))
                        && !(is_json && way.string.contains(['"', '\\']))
                        && syntax::is_balanced(&way.string);
                    if !stays_inside {
                        return Err(hole.cause.clone());
                    }
                    waiting.push((&way.string, is_alone));
                }
            }
        }
    }
    Ok(())
}

/// This judges the holes that stand for whole statements in one module.
pub struct Statements<'a, 'e> {
    evaluator: &'a mut Evaluator<'e>,
    declarations: &'a DeclarationCache,
    /// The local names that the module declares or uses whichever way the holes go.
    certain: &'a HashSet<&'a str>,
    harmless: HashSet<(usize, HoleSite)>,
}

impl<'a, 'e> Statements<'a, 'e> {
    pub fn new(
        evaluator: &'a mut Evaluator<'e>,
        declarations: &'a DeclarationCache,
        certain: &'a HashSet<&'a str>,
    ) -> Self {
        Self { evaluator, declarations, certain, harmless: HashSet::default() }
    }

    /// `name` is the statement's, which has the holes in it.
    pub fn are_harmless(&mut self, name: &str, site: HoleSite) -> bool {
        let mut holes = text::holes(name);
        match (holes.next(), holes.next()) {
            (Some(only), None) if text::is_only_holes(name) => self.is_harmless(only, site),
            _ => false,
        }
    }

    fn is_harmless(&mut self, number: usize, site: HoleSite) -> bool {
        if self.harmless.contains(&(number, site)) {
            return true;
        }
        let Some(ways) = self.evaluator.hole(number).and_then(|hole| hole.alternatives.clone())
        else {
            return false;
        };
        let adds_nothing = ways.iter().all(|way| self.adds_nothing(way, site));
        if adds_nothing {
            self.harmless.insert((number, site));
        }
        adds_nothing
    }

    fn adds_nothing(&mut self, statements: &Arc<Text>, site: HoleSite) -> bool {
        let Ok(file) = self.evaluator.disk.generated_file(Path::new(""), statements) else {
            return false;
        };
        match site {
            HoleSite::Decisive => false,
            HoleSite::Block(decisive) => file.body().items.iter().all(|item| {
                if text::has_hole(&item.name) {
                    return self.are_harmless(&item.name, site);
                }
                !decisive.contains(&item.name.as_str())
            }),
            HoleSite::TopLevel => {
                let found = self.declarations.of(&file, self.evaluator);
                let is_certain = |name: &String| self.certain.contains(name.as_str());
                found.flaws.is_empty()
                    && found.requirement_blocks.is_empty()
                    && found.calls.is_empty()
                    && found.imports.is_empty()
                    && found
                        .providers
                        .iter()
                        .all(|block| block.constraint.is_none() && is_certain(&block.local_name))
                    && found.resources.iter().all(|resource| is_certain(&resource.local_name))
                    && found.holes.iter().all(|hole| self.are_harmless(&hole.name, hole.site))
            }
        }
    }
}
