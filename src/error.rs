//! Errors that carry a next step, and whether they are an answer ("no") or a failure to answer.

use std::{fmt, io};

/// A cause that the user can act on.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    pub hint: Option<String>,
    /// The job was done and the answer is no: drift, or a failed verification.
    pub is_verdict: bool,
}

macro_rules! problem {
    ($($format:tt)*) => { $crate::error::Problem::new(format!($($format)*)) };
}
pub(crate) use problem;

impl Problem {
    pub fn new(message: String) -> Self {
        Self { message, hint: None, is_verdict: false }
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

    pub fn verdict(mut self) -> Self {
        self.is_verdict = true;
        self
    }

    /// Flattens a chain of causes, so that it can be cloned or cross an `io::Error`.
    pub fn of(error: &anyhow::Error) -> Self {
        let inner = find::<Self>(error);
        let disk_is_full = error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| cause.kind() == io::ErrorKind::StorageFull);
        let free_space = || {
            "free some space (`tfbake cache --prune` empties the cache), then run again".to_owned()
        };
        Self {
            message: format!("{error:#}"),
            hint: inner
                .and_then(|inner| inner.hint.clone())
                .or_else(|| disk_is_full.then(free_space)),
            is_verdict: inner.is_some_and(|inner| inner.is_verdict),
        }
    }
}

impl From<Problem> for io::Error {
    fn from(problem: Problem) -> Self {
        Self::other(problem)
    }
}

/// Finds a cause by its type, also where a reader or writer wrapped it in an `io::Error`.
pub fn find<T: std::error::Error + 'static>(error: &anyhow::Error) -> Option<&T> {
    error.chain().find_map(|cause| {
        cause
            .downcast_ref()
            .or_else(|| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())
    })
}

/// Independent failures, reported together so that a common cause stands out.
#[derive(Debug, thiserror::Error)]
pub struct Several(pub Vec<Problem>);

impl fmt::Display for Several {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages: Vec<&str> = self.0.iter().map(|problem| problem.message.as_str()).collect();
        f.write_str(&messages.join("\n"))
    }
}

/// Each problem that an error stands for.
pub fn problems(error: &anyhow::Error) -> Vec<Problem> {
    error
        .downcast_ref::<Several>()
        .map_or_else(|| vec![Problem::of(error)], |several| several.0.clone())
}

/// Fails with every one of the problems, if there are any.
pub fn none(found: Vec<Problem>) -> anyhow::Result<()> {
    if found.is_empty() { Ok(()) } else { Err(Several(found).into()) }
}

/// Every value, or every distinct failure.
pub fn all<T>(results: impl IntoIterator<Item = anyhow::Result<T>>) -> anyhow::Result<Vec<T>> {
    let (mut values, mut found) = (Vec::new(), Vec::<Problem>::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => {
                for problem in problems(&error) {
                    if !found.iter().any(|earlier| earlier.message == problem.message) {
                        found.push(problem);
                    }
                }
            }
        }
    }
    none(found).map(|()| values)
}

/// Both values, or the failures of both.
pub fn both<A, B>(first: anyhow::Result<A>, second: anyhow::Result<B>) -> anyhow::Result<(A, B)> {
    match (first, second) {
        (Err(first), Err(second)) => {
            all::<()>([Err(first), Err(second)]).map(|_| unreachable!("both failed"))
        }
        (first, second) => Ok((first?, second?)),
    }
}
