//! Functions whose result depends on their arguments alone. A new one is one more arm of an `apply`.

mod collections;
mod strings;
mod yaml;

use super::Value;

/// The most elements that a function makes out of few, or compares pairwise.
const LONGEST_RANGE: usize = 1024;

type Answer<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl<'a> Args<'a> {
    pub fn get(self, index: usize) -> Answer<&'a Value> {
        self.0.get(index).ok_or_else(|| "too few arguments".to_owned())
    }

    pub fn text(self, index: usize) -> Answer<String> {
        self.get(index)?.to_str()
    }

    fn list(self, index: usize) -> Answer<&'a [Value]> {
        self.get(index)?.as_list()
    }

    fn texts(self, index: usize) -> Answer<Vec<String>> {
        self.list(index)?.iter().map(Value::to_str).collect()
    }

    fn numbers(self) -> Answer<Vec<f64>> {
        self.0.iter().map(Value::to_number).collect()
    }
}

/// `None` for a function, or a use of one, that tfbake does not know.
pub fn call(name: &str, args: Args) -> Option<Answer<Value>> {
    strings::apply(name, args).transpose().or_else(|| collections::apply(name, args).transpose())
}
