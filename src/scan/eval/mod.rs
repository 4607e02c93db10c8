//! Evaluates HCL lazily and runs nothing. What cannot be known is a value like any other, and
//! spoils only what depends on it.
//!
//! An `Err` is a mistake that the real program would report too, and that `try` may catch. A gap in
//! tfbake's own knowledge is never one: `try` would turn it into a wrong answer.

mod calls;
mod config;
mod expression;
mod functions;
mod scope;
mod surroundings;
mod template;
pub mod text;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use scope::{Caller, ScopeId};
pub use value::{Members, Shape, Value};

use self::scope::Scope;
use super::disk::{Disk, File};
use super::syntax::Expr;
use super::{Cause, Place};
use crate::environment::Environment;
use crate::limits;

pub type Outcome = Result<Value, Cause>;

/// A place where something unknown decides between two ways. It is the same in every evaluation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fork {
    /// By the address of the deciding expression, which the parsed-file cache keeps alive.
    Expression(usize),
    Named(String),
}

impl Fork {
    fn at(expr: &Expr) -> Self {
        Self::Expression(std::ptr::from_ref(expr).addr())
    }
}

/// One guess at everything that is unknown.
#[derive(Clone, Default)]
pub struct World {
    /// The forks that go the "no" way; all others go the "yes" way.
    pub denied: BTreeSet<Fork>,
    /// An environment variable to treat as unknown, to learn what depends on it.
    pub hidden_variable: Option<String>,
}

pub struct Evaluator<'a> {
    pub disk: &'a Disk,
    environment: &'a Environment,
    world: &'a World,
    unit_folder: PathBuf,
    scopes: Vec<Scope>,
    holes: Vec<Cause>,
    /// Inside `try` or `can`, where an error must surface instead of becoming a hole.
    is_strict: bool,
    steps: usize,
    depth: usize,
    pub forks: Vec<(Fork, Cause)>,
    /// The files that were included, even where that led to an error.
    pub included: Vec<PathBuf>,
    /// Those that are set come with their value.
    pub variables_read: BTreeMap<String, Option<String>>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
pub struct Context<'c> {
    scope: ScopeId,
    file: &'c File,
    bindings: Option<&'c Bindings<'c>>,
}

/// Loop and template variables.
struct Bindings<'c> {
    values: &'c Members,
    outer: Option<&'c Bindings<'c>>,
}

impl<'c> Context<'c> {
    pub fn new(scope: ScopeId, file: &'c File) -> Self {
        Self { scope, file, bindings: None }
    }

    fn cause(&self, line: u32, reason: impl Into<String>) -> Cause {
        Cause::new(self.file.place(line), reason)
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(
        disk: &'a Disk,
        environment: &'a Environment,
        world: &'a World,
        unit_folder: &Path,
    ) -> Self {
        Self {
            disk,
            environment,
            world,
            unit_folder: unit_folder.to_owned(),
            scopes: vec![Scope::empty()],
            holes: Vec::new(),
            is_strict: false,
            steps: 0,
            depth: 0,
            forks: Vec::new(),
            included: Vec::new(),
            variables_read: BTreeMap::new(),
        }
    }

    /// Evaluates outside any `try`. An error becomes an unknown value, as it may not matter.
    pub fn value(&mut self, context: Context, expr: &Expr) -> Value {
        let was_strict = std::mem::replace(&mut self.is_strict, false);
        let outcome = self.evaluate(context, expr);
        self.is_strict = was_strict;
        outcome.unwrap_or_else(opaque)
    }

    /// Evaluates a part of a larger value, whose other parts stay usable if this one fails.
    fn part(&mut self, context: Context, expr: &Expr) -> Outcome {
        self.evaluate(context, expr).or_else(|cause| self.tolerate(cause))
    }

    fn tolerate(&self, cause: Cause) -> Outcome {
        if self.is_strict { Err(cause) } else { Ok(opaque(cause)) }
    }

    fn evaluate(&mut self, context: Context, expr: &Expr) -> Outcome {
        if !self.spend(1) || self.depth >= limits::EVALUATION_DEPTH {
            return Ok(opaque(context.cause(expr.line, TOO_MUCH_WORK)));
        }
        self.depth += 1;
        let outcome = self.expression(context, expr);
        self.depth -= 1;
        outcome
    }

    /// Tells whether the evaluation may go on.
    fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;
        self.steps <= limits::EVALUATION_STEPS
    }

    /// Takes this world's way at a fork, and notes the fork so that the other way is tried too.
    pub fn decide(&mut self, fork: Fork, cause: Cause) -> bool {
        let is_granted = !self.world.denied.contains(&fork);
        if !self.forks.iter().any(|(met, _)| *met == fork) {
            self.forks.push((fork, cause));
        }
        is_granted
    }

    /// Why the value itself, leaving aside its elements, is not known.
    pub fn doubt(&self, value: &Value) -> Option<Cause> {
        match value {
            Value::Unknown(unknown) => Some(unknown.cause.clone()),
            Value::Text(text) => self.holes.get(text::first_hole(&text.string)?).cloned(),
            _ => None,
        }
    }

    /// The value with nothing lazy left in it, and why some part of it is not known.
    fn settle(&mut self, value: &Value, place: &Place) -> (Value, Option<Cause>) {
        if !self.spend(1) || self.depth >= limits::EVALUATION_DEPTH {
            let cause = Cause::new(place.clone(), TOO_MUCH_WORK);
            return (opaque(cause.clone()), Some(cause));
        }
        let value = self.force(value.clone());
        let mut doubt = self.doubt(&value);
        self.depth += 1;
        let mut inner = |item: &Value| {
            let (settled, cause) = self.settle(item, place);
            doubt = doubt.take().or(cause);
            settled
        };
        let settled = match &value {
            Value::List(items) => Value::list(items.iter().map(inner)),
            Value::Object(members) => members
                .iter()
                .map(|(name, item)| (name.clone(), inner(item)))
                .collect::<Members>()
                .into(),
            _ => value,
        };
        self.depth -= 1;
        (settled, doubt)
    }

    /// A known string. `what` names it in the message if it is not one.
    pub fn known_text(&self, value: &Value, what: &str, place: &Place) -> Result<String, Cause> {
        match self.doubt(value) {
            Some(cause) => Err(cause.spoils(what, place)),
            None => value
                .to_str()
                .map_err(|reason| Cause::new(place.clone(), format!("{what}: {reason}"))),
        }
    }

    /// A flaw that quotes a hole is really about the unknown value that left it.
    pub fn explain(&self, place: Place, reason: String) -> Cause {
        match text::first_hole(&reason).and_then(|hole| self.holes.get(hole)) {
            Some(cause) => cause.spoils("the generated text here", &place),
            None => Cause::new(place, reason),
        }
    }

    pub fn variable(&mut self, name: &str, place: &Place) -> Option<Value> {
        let value = self.environment.raw(name);
        self.variables_read.insert(name.to_owned(), value.map(str::to_owned));
        if self.world.hidden_variable.as_deref() == Some(name) {
            return Some(opaque(Cause::new(place.clone(), format!("the variable {name}"))));
        }
        value.map(Value::from)
    }
}

const TOO_MUCH_WORK: &str = "the evaluation is past tfbake's limit of size or depth";

fn opaque(cause: Cause) -> Value {
    Value::unknown(cause, Shape::Opaque)
}

impl Cause {
    /// For where this cause leaves `what`, at `place`, unknown.
    pub fn spoils(&self, what: &str, place: &Place) -> Cause {
        let source =
            if self.place == *place { String::new() } else { format!(" ({})", self.place) };
        Cause::new(place.clone(), format!("{what} cannot be known: {}{source}", self.reason))
    }
}
