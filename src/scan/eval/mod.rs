//! Evaluates HCL lazily and runs nothing. What cannot be known is a value like any other, and
//! leaves unknown only what depends on it.
//!
//! An `Err` is a mistake that the real program would report too, and that `try` may catch. A gap in
//! tfbake's own knowledge is never one: `try` would turn it into a wrong answer.

mod calls;
mod conditional;
mod config;
mod constraints;
mod everything;
mod expansion;
mod expression;
mod forks;
mod includes;
mod loops;
mod operators;
mod possibilities;
mod scope;
mod stacks;
mod surroundings;
mod template;
mod variables;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub use self::expansion::Instance;
use self::forks::Hole;
pub use self::forks::{Decision, World};
pub use self::includes::{ConfigLayer, Merge};
use self::scope::Scope;
pub use self::scope::{CONSTANTS, ModuleScope};
pub use self::variables::{Assignments, Caller};
use super::disk::Disk;
use super::file::File;
use crate::hcl::syntax::Expr;
use crate::hcl::values::{Answer, Failure, Members, ScopeId, Shape, Value, text};
use crate::hcl::{Cause, Fork, Lack, Place};
use crate::support::environment::Environment;
use crate::support::limits;

#[cfg(test)]
pub use self::calls::OWN_FUNCTIONS;

/// An evaluation gives a value, or the cause for which the real program would fail.
pub type Evaluation = Result<Value, Cause>;

const TOO_MUCH_WORK: &str = "the evaluation is past tfbake's limit of size or depth";

/// An evaluator works out the expressions of one unit, in one world.
pub struct Evaluator<'a> {
    pub disk: &'a Disk,
    environment: &'a Environment,
    world: &'a World,
    unit_folder: PathBuf,
    scopes: Vec<Scope>,
    /// These are the files that were opened by themselves, and not through an include.
    configs: HashMap<PathBuf, ScopeId>,
    holes: Vec<Hole>,
    errors: Errors,
    pub steps: usize,
    depth: usize,
    /// These are the files that were included, even where that led to an error.
    pub included: Vec<PathBuf>,
    /// These are the ones that a function has read.
    pub files_read: Vec<PathBuf>,
    pub variables_read: BTreeSet<String>,
    /// This is what no message may show, each with the variable that it came from.
    pub secrets: BTreeSet<(String, String)>,
    /// These are the values of the modules' variables that are sensitive, by their mark or their name.
    pub sensitive: BTreeSet<String>,
}

/// This is what becomes of an error in a part of a larger value.
enum Errors {
    /// It leaves that part unknown, as the rest may be all that matters.
    Tolerated,
    /// It ends the evaluation, as inside `try`. With a cause, something unknown has been used that
    /// could make the real program fail.
    Caught(Option<Cause>),
}

/// This is what an evaluator had noted before it stepped aside.
pub struct Noted {
    steps: usize,
    files_read: Vec<PathBuf>,
    variables_read: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct Context<'c> {
    scope: ScopeId,
    file: &'c File,
    bindings: Option<&'c Bindings<'c>>,
    /// These are `each` and `count`, in a block that has an expansion.
    instance: Option<&'c Members>,
    /// It tells one round of a loop from another.
    round: Fork,
}

struct Bindings<'c> {
    values: &'c Members,
    outer: Option<&'c Bindings<'c>>,
}

impl<'c> Context<'c> {
    pub fn new(scope: ScopeId, file: &'c File) -> Self {
        Self { scope, file, bindings: None, instance: None, round: Fork::default() }
    }

    /// Gives it `each`, `count` or the iterator of a dynamic block.
    pub fn with_names(self, names: &'c Members) -> Self {
        Self { instance: Some(names), ..self }
    }

    fn cause(&self, line: u32, reason: impl Into<String>) -> Cause {
        Cause::new(self.file.place(line), reason)
    }

    /// A refusal is an error, and what tfbake is unsure of is unknown.
    fn conclude(&self, line: u32, answer: Answer<Value>) -> Evaluation {
        match answer {
            Ok(value) => Ok(value),
            Err(Failure::Refused(reason)) => Err(self.cause(line, reason)),
            Err(Failure::Unsure(reason)) => Ok(opaque(self.cause(line, reason))),
        }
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
            scopes: vec![Scope::for_constants()],
            configs: HashMap::new(),
            holes: Vec::new(),
            errors: Errors::Tolerated,
            steps: 0,
            depth: 0,
            included: Vec::new(),
            files_read: Vec::new(),
            variables_read: BTreeSet::new(),
            secrets: BTreeSet::new(),
            sensitive: BTreeSet::new(),
        }
    }

    /// Evaluates outside any `try`. An error becomes an unknown value, as it may not matter.
    pub fn value(&mut self, context: Context, expr: &Expr) -> Value {
        let outer = std::mem::replace(&mut self.errors, Errors::Tolerated);
        let outcome = self.part(context, expr);
        self.errors = outer;
        outcome.unwrap_or_else(opaque)
    }

    /// Evaluates a part of a larger value, whose other parts stay usable if this one fails.
    fn part(&mut self, context: Context, expr: &Expr) -> Evaluation {
        self.evaluate(context, expr).or_else(|cause| self.tolerate(context, cause))
    }

    fn tolerate(&mut self, context: Context, cause: Cause) -> Evaluation {
        if self.catches_errors() {
            return Err(cause);
        }
        let error = &mut self.scopes[context.scope.0].error;
        if error.is_none() || cause.lack == Some(Lack::StackValues) {
            *error = Some(cause.clone());
        }
        Ok(opaque(cause))
    }

    fn catches_errors(&self) -> bool {
        matches!(self.errors, Errors::Caught(_))
    }

    /// Also returns the unknown, if there is one, through which the real program may yet fail.
    fn catching(&mut self, context: Context, expr: &Expr) -> (Evaluation, Option<Cause>) {
        let outer = std::mem::replace(&mut self.errors, Errors::Caught(None));
        let outcome = self.evaluate(context, expr);
        match std::mem::replace(&mut self.errors, outer) {
            Errors::Caught(risk) => (outcome, risk),
            Errors::Tolerated => (outcome, None),
        }
    }

    fn may_fail(&mut self, cause: &Cause) {
        if let Errors::Caught(risk @ None) = &mut self.errors {
            *risk = Some(cause.clone());
        }
    }

    /// Does work that the real program may never come to, so that an error in it is none of ours.
    fn tentatively<T>(&mut self, context: Context, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.errors, Errors::Tolerated);
        let error = self.scopes[context.scope.0].error.clone();
        let result = work(self);
        self.scopes[context.scope.0].error = error;
        self.errors = outer;
        result
    }

    /// Does work whose result other units may share, so that it must not matter which one does it.
    /// Tells whether that is so; a new hole belongs to this unit alone.
    pub fn for_all_units<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let own_steps = std::mem::take(&mut self.steps);
        let own_holes = self.holes.len();
        let result = work(self);
        let is_general = self.holes.len() == own_holes;
        self.steps = if is_general { own_steps } else { own_steps + self.steps };
        (result, is_general)
    }

    /// Starts work that has no bearing on the unit's providers, and so must leave no trace.
    pub fn step_aside(&mut self) -> Noted {
        Noted {
            steps: std::mem::take(&mut self.steps),
            files_read: std::mem::take(&mut self.files_read),
            variables_read: std::mem::take(&mut self.variables_read),
        }
    }

    pub fn step_back(&mut self, noted: Noted) {
        self.steps = noted.steps;
        self.files_read = noted.files_read;
        self.variables_read = noted.variables_read;
    }

    /// Tells whether this reading serves only to show what a variable decides.
    pub fn hides_a_variable(&self) -> bool {
        self.world.hidden_variable.is_some()
    }

    fn evaluate(&mut self, context: Context, expr: &Expr) -> Evaluation {
        let value = if self.spend(1) && self.depth < limits::EVALUATION_DEPTH {
            self.depth += 1;
            let outcome = self.expression(context, expr);
            self.depth -= 1;
            outcome?
        } else {
            opaque(context.cause(expr.line, TOO_MUCH_WORK))
        };
        if let Value::Unknown(unknown) = &value {
            self.may_fail(&unknown.cause);
        }
        Ok(value)
    }

    /// Tells whether the evaluation may go on.
    fn spend(&mut self, steps: usize) -> bool {
        self.steps += steps;
        self.steps <= limits::EVALUATION_STEPS
    }

    /// Returns why the value itself, leaving aside its elements, is not known.
    pub fn why_unknown(&self, value: &Value) -> Option<Cause> {
        match value {
            Value::Unknown(unknown) => Some(unknown.cause.clone()),
            Value::Text(text) => self.hole_in(&text.string),
            _ => None,
        }
    }

    /// Returns the cause of the first hole in the text.
    pub fn hole_in(&self, text: &str) -> Option<Cause> {
        Some(self.holes.get(text::first_hole(text)?)?.cause.clone())
    }

    /// Returns the value with nothing lazy left in it, and why some part of it is not known.
    pub fn settle(&mut self, value: &Value, place: &Place) -> (Value, Option<Cause>) {
        if !self.spend(1) || self.depth >= limits::EVALUATION_DEPTH {
            let cause = Cause::new(place.clone(), TOO_MUCH_WORK);
            return (opaque(cause.clone()), Some(cause));
        }
        let value = self.force(value.clone());
        let mut unknown_part = self.why_unknown(&value);
        self.depth += 1;
        let settled = value.map_parts(|part| {
            let (settled, cause) = self.settle(part, place);
            unknown_part = unknown_part.take().or(cause);
            settled
        });
        self.depth -= 1;
        (settled, unknown_part)
    }

    /// Returns a known string. `what` names it in the message if it is not one.
    pub fn known_text(&self, value: &Value, what: &str, place: &Place) -> Result<String, Cause> {
        match self.why_unknown(value) {
            Some(cause) => Err(cause.makes_unknown(what, place)),
            None => value.to_str().map_err(|failure| {
                Cause::new(place.clone(), format!("{what}: {}", failure.into_reason()))
            }),
        }
    }

    pub fn known_texts(
        &self,
        list: &Value,
        what: &str,
        place: &Place,
    ) -> Result<Vec<String>, Cause> {
        if let Some(cause) = self.why_unknown(list) {
            return Err(cause.makes_unknown(what, place));
        }
        let items = list.as_items().map_err(|failure| {
            Cause::new(place.clone(), format!("{what}: {}", failure.into_reason()))
        })?;
        items.iter().map(|item| self.known_text(item, what, place)).collect()
    }

    /// A flaw that quotes a hole is really about the unknown value that left it.
    pub fn explain(&self, cause: Cause) -> Cause {
        match self.hole_in(&cause.reason) {
            Some(of_hole) => of_hole.makes_unknown("the generated text here", &cause.place),
            None => cause,
        }
    }

    pub fn variable(&mut self, name: &str, place: &Place) -> Option<Value> {
        let value = self.environment.raw(name);
        self.variables_read.insert(name.to_owned());
        self.secrets.extend(value.map(|value| (value.to_owned(), name.to_owned())));
        if self.world.hidden_variable.as_deref() == Some(name) {
            return Some(opaque(Cause::new(place.clone(), format!("the variable {name}"))));
        }
        value.map(Value::from)
    }

    /// Returns the first of these variables that is set. They steer the programs themselves, and
    /// are no part of what decides a unit unless they are set.
    pub fn steering(&mut self, names: &[&str], place: &Place) -> Option<Value> {
        let name = names.iter().find(|name| self.environment.get(name).is_some())?;
        self.variable(name, place)
    }
}

pub fn opaque(cause: Cause) -> Value {
    Value::unknown(cause, Shape::Opaque)
}
