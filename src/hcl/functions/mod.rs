//! Functions whose result depends on their arguments alone. A new one is one more row of a table.

mod collections;
mod encodings;
mod format;
mod maps;
mod numbers;
mod patterns;
mod strings;
mod terragrunt;
mod yaml;

use std::ops::RangeInclusive;

pub use self::encodings::to_json;
pub use self::maps::{deep_merge, merge};
pub use self::yaml::decode as decode_yaml;
use super::values::{Answer, Failure, Number, Type, Value, convert};
use crate::support::limits;

const MANY: usize = usize::MAX;

/// This is a function that depends on its arguments alone.
pub struct Function {
    pub name: &'static str,
    arity: RangeInclusive<usize>,
    pub input: Input,
    apply: fn(Args) -> Answer<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    /// It must know all. It is not called where any part is unknown.
    Known,
    /// It only moves elements around, so they may be lazy or unknown.
    Outline,
    /// Nothing is lazy, and it copes with unknown parts itself.
    Partial,
    /// An unknown part comes as a string that is a hole, and stays one.
    Holes,
}

impl Function {
    const fn new(
        name: &'static str,
        arity: RangeInclusive<usize>,
        apply: fn(Args) -> Answer<Value>,
    ) -> Self {
        Self { name, arity, input: Input::Known, apply }
    }

    const fn taking(self, input: Input) -> Self {
        Self { input, ..self }
    }

    pub fn call(&self, args: &[Value]) -> Answer<Value> {
        let args = Args(args);
        args.require(self.arity.clone())?;
        (self.apply)(args)
    }
}

/// Returns those that Terraform, OpenTofu and Terragrunt all have.
pub fn common() -> impl Iterator<Item = &'static Function> {
    let tables = [
        strings::FUNCTIONS,
        collections::FUNCTIONS,
        maps::FUNCTIONS,
        format::FUNCTIONS,
        encodings::FUNCTIONS,
        patterns::FUNCTIONS,
        numbers::FUNCTIONS,
    ];
    tables.into_iter().flatten()
}

pub fn only_in_terragrunt() -> impl Iterator<Item = &'static Function> {
    terragrunt::FUNCTIONS.iter()
}

/// These are a call's arguments, whose number has been checked. Each accessor converts as the
/// engines do.
#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl<'a> Args<'a> {
    pub fn require(self, arity: RangeInclusive<usize>) -> Answer<()> {
        if arity.contains(&self.0.len()) { Ok(()) } else { Err("wrong number of arguments".into()) }
    }

    fn get(self, index: usize) -> &'a Value {
        &self.0[index]
    }

    pub fn text(self, index: usize) -> Answer<String> {
        self.get(index).to_str()
    }

    fn number(self, index: usize) -> Answer<Number> {
        self.get(index).to_number()
    }

    /// Converts it to a list of this type, whose elements may be null.
    fn list_of(self, index: usize, element: Type) -> Answer<(Type, Vec<Value>)> {
        match convert(self.get(index), &Type::list(element))? {
            Value::List(element, items) => Ok((element, items.to_vec())),
            other => Err(other.mismatch("a list")),
        }
    }

    fn texts(self, index: usize) -> Answer<Vec<String>> {
        self.get(index).as_string_items()?.iter().map(Value::to_str).collect()
    }
}

/// Called before a string is built whose length is a product of its arguments' lengths.
fn check_length(bytes: usize) -> Answer<()> {
    if bytes as u64 > limits::CONFIG_FILE_BYTES {
        return Err(Failure::unsure("a string past the limit of size"));
    }
    Ok(())
}
