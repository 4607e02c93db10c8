//! Where something unknown chooses between two ways. Until a world decides such a fork, its result
//! is unknown, and names the fork; so only the forks that turn out to matter are ever decided.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Context, Evaluator};
use crate::hcl::syntax::Expr;
use crate::hcl::values::{Answer, Shape, Text, Value};
use crate::hcl::{Cause, Fork, Place};

/// A world is one guess at some of what is unknown.
#[derive(Clone, Default)]
pub struct World {
    pub decided: BTreeMap<Fork, bool>,
    /// This is an environment variable to treat as unknown, to learn what depends on it.
    pub hidden_variable: Option<String>,
}

/// A decision is the way that a world goes at a fork, if it has chosen one.
pub enum Decision {
    Made(bool),
    /// The cause names the fork to decide next.
    Open(Cause),
}

/// A hole is an unknown part of a string.
pub struct Hole {
    pub cause: Cause,
    /// It is set where the hole is known to be one of two texts, which may have holes in turn.
    pub alternatives: Option<[Arc<Text>; 2]>,
}

impl Evaluator<'_> {
    /// An expression is told by its address, which the cache of parsed files keeps alive.
    pub(super) fn fork_at(&self, context: Context, expr: &Expr) -> Fork {
        self.scopes[context.scope.0].identity.then((context.round, std::ptr::from_ref(expr).addr()))
    }

    /// Where `cause` comes from an earlier fork, that one is decided first. So two conditions on
    /// one unknown never go ways that contradict each other.
    pub fn decide(&self, fork: Fork, cause: Cause) -> Decision {
        match (cause.fork, self.world.decided.get(&fork)) {
            (Some(_), _) => Decision::Open(cause),
            (None, Some(way)) => Decision::Made(*way),
            (None, None) => Decision::Open(Cause { fork: Some(fork), ..cause }),
        }
    }

    pub fn hole(&self, number: usize) -> Option<&Hole> {
        self.holes.get(number)
    }

    pub fn text_or_hole(&mut self, value: &Value) -> Answer<Arc<Text>> {
        let Value::Unknown(unknown) = value else { return value.to_text() };
        let cause = unknown.cause.clone();
        if let Shape::Either([first, second]) = &unknown.shape
            && self.spend(2)
        {
            // A way that gives no text makes the real program fail, and so adds nothing.
            let first = self.text_or_hole(first).unwrap_or_default();
            let second = self.text_or_hole(second).unwrap_or_default();
            return Ok(self.choice(cause, [first, second]));
        }
        Ok(self.new_hole(Hole { cause, alternatives: None }).into())
    }

    /// Returns a hole for one of two texts. It keeps the line break that both start or end with, so
    /// that it stands on a line of its own where they would.
    pub fn choice(&mut self, cause: Cause, alternatives: [Arc<Text>; 2]) -> Arc<Text> {
        let [first, second] = &alternatives;
        if first.string == second.string {
            return first.clone();
        }
        let all = |has_break: fn(&str) -> bool| {
            let mut texts = alternatives.iter().map(|text| text.string.trim_matches([' ', '\t']));
            texts.clone().any(has_break) && texts.all(|text| text.is_empty() || has_break(text))
        };
        let (before, after) = if all(|text| text.ends_with('\n')) {
            ("", "\n")
        } else if all(|text| text.starts_with(['\r', '\n'])) {
            ("\n", "")
        } else {
            ("", "")
        };
        let place: Place = cause.place.clone();
        let hole = self.new_hole(Hole { cause, alternatives: Some(alternatives) });
        Text::written_at(&format!("{before}{}{after}", hole.string), place, false).into()
    }

    fn new_hole(&mut self, hole: Hole) -> Text {
        self.holes.push(hole);
        Text::hole(self.holes.len() - 1)
    }
}
