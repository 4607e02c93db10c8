//! Errors that carry a next step. An error keeps its causes, with their types, until it is printed:
//! code decides by `find`, and never by a message.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

/// A problem is an error as the user is told of it, with the next step where one is known.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    pub hint: Option<String>,
    /// The message speaks for these. They are shared, so that a failure can be remembered.
    causes: Vec<Arc<anyhow::Error>>,
}

/// This cause says that the job was done and the answer is no, as with drift or a failed
/// verification. Any other error is a failure to answer.
#[derive(Debug, thiserror::Error)]
#[error("the answer is no")]
pub struct Verdict;

/// These are independent failures, reported together so that a common cause stands out.
#[derive(Debug, thiserror::Error)]
pub struct Several(Vec<Problem>);

macro_rules! problem {
    ($($format:tt)*) => { $crate::support::error::Problem::new(format!($($format)*)) };
}
pub(crate) use problem;

impl Problem {
    pub fn new(message: String) -> Self {
        Self { message, hint: None, causes: Vec::new() }
    }

    /// Takes over the error's words and its hint, and keeps it as the cause.
    pub fn wrap(error: anyhow::Error) -> Self {
        Self { message: format!("{error:#}"), hint: hint_for(&error), causes: vec![error.into()] }
    }

    pub fn caused_by(mut self, cause: impl Into<anyhow::Error>) -> Self {
        self.causes.push(Arc::new(cause.into()));
        self
    }

    pub fn verdict(self) -> Self {
        self.caused_by(Verdict)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets the hint unless a cause nearer to the fault has given one.
    pub fn or_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint.get_or_insert_with(|| hint.into());
        self
    }
}

impl From<Problem> for io::Error {
    fn from(problem: Problem) -> Self {
        Self::other(problem)
    }
}

impl fmt::Display for Several {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages: Vec<&str> = self.0.iter().map(|problem| problem.message.as_str()).collect();
        f.write_str(&messages.join("\n"))
    }
}

/// Returns the error and all that lies behind it, outermost first. `Error::source` alone would not
/// do: it has one cause, and skips what an `io::Error` wraps.
fn with_causes<'a>(error: &'a (dyn Error + 'static)) -> Vec<&'a (dyn Error + 'static)> {
    let mut found = vec![error];
    if let Some(problem) = error.downcast_ref::<Problem>() {
        for cause in &problem.causes {
            found.extend(with_causes(cause.as_ref().as_ref()));
        }
    } else if let Some(Several(problems)) = error.downcast_ref() {
        for problem in problems {
            found.extend(with_causes(problem));
        }
    } else if let Some(wrapped) = error.downcast_ref().and_then(io::Error::get_ref) {
        found.extend(with_causes(wrapped));
    } else if let Some(source) = error.source() {
        found.extend(with_causes(source));
    }
    found
}

fn find_all<T: Error + 'static>(error: &anyhow::Error) -> impl Iterator<Item = &T> {
    with_causes(error.as_ref()).into_iter().filter_map(|cause| cause.downcast_ref())
}

/// Finds a cause by its type, however deep it is.
pub fn find<T: Error + 'static>(error: &anyhow::Error) -> Option<&T> {
    find_all(error).next()
}

pub fn is_verdict(error: &anyhow::Error) -> bool {
    find::<Verdict>(error).is_some()
}

fn hint_for(error: &anyhow::Error) -> Option<String> {
    if let Some(hint) = find_all::<Problem>(error).find_map(|problem| problem.hint.clone()) {
        return Some(hint);
    }
    if find_all::<io::Error>(error).any(|cause| cause.kind() == io::ErrorKind::StorageFull) {
        let hint = "free some space (`tfbake cache --prune` empties the cache), then run again";
        return Some(hint.to_owned());
    }
    None
}

/// Returns each problem that an error stands for.
pub fn problems(error: anyhow::Error) -> Vec<Problem> {
    match error.downcast() {
        Ok(Several(problems)) => problems,
        Err(error) => vec![Problem::wrap(error)],
    }
}

/// Fails with every one of the problems, if there are any.
pub fn none(problems: Vec<Problem>) -> anyhow::Result<()> {
    if problems.is_empty() { Ok(()) } else { Err(several(problems)) }
}

/// Makes one error of the problems.
pub fn several(problems: Vec<Problem>) -> anyhow::Error {
    Several(problems).into()
}

fn distinct(errors: impl IntoIterator<Item = anyhow::Error>) -> Vec<Problem> {
    let mut found: Vec<Problem> = Vec::new();
    for problem in errors.into_iter().flat_map(problems) {
        if !found.iter().any(|earlier| earlier.message == problem.message) {
            found.push(problem);
        }
    }
    found
}

/// Returns every value, or every distinct failure.
pub fn all<T>(results: impl IntoIterator<Item = anyhow::Result<T>>) -> anyhow::Result<Vec<T>> {
    let mut values = Vec::new();
    let mut errors = Vec::new();
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    none(distinct(errors))?;
    Ok(values)
}

/// Returns both values, or the failures of both.
pub fn both<A, B>(first: anyhow::Result<A>, second: anyhow::Result<B>) -> anyhow::Result<(A, B)> {
    match (first, second) {
        (Err(first), Err(second)) => Err(Several(distinct([first, second])).into()),
        (first, second) => Ok((first?, second?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_and_its_hint_survive_every_wrapping_of_every_wrapping() {
        let wrappings: [fn(anyhow::Error) -> anyhow::Error; 5] = [
            |error| error.context("while doing something"),
            |error| Problem::wrap(error).into(),
            |error| io::Error::from(Problem::wrap(error)).into(),
            |error| all::<()>([Err(anyhow::anyhow!("another")), Err(error)]).unwrap_err(),
            |error| both::<(), ()>(Err(error), Err(anyhow::anyhow!("another"))).unwrap_err(),
        ];
        for inner in wrappings {
            for outer in wrappings {
                let error = outer(inner(problem!("wrong").hint("fix it").verdict().into()));
                assert!(is_verdict(&error), "{error:#}");
                assert_eq!(Problem::wrap(error).hint.as_deref(), Some("fix it"));
                assert!(!is_verdict(&outer(inner(problem!("down").into()))));
            }
        }
    }
}
