//! The process's variables, captured once so that every stage receives them as a value.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// The environment is the process's variables. It has no `Debug`, as it holds tokens.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn capture() -> Self {
        Self::of(std::env::vars_os())
    }

    pub fn of(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let text = |(name, value): (OsString, OsString)| {
            (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
        };
        Self(variables.into_iter().map(text).collect())
    }

    pub fn with(&self, overrides: &BTreeMap<String, String>) -> Self {
        Self(self.0.clone().into_iter().chain(overrides.clone()).collect())
    }

    /// Only the variables of these names that are set.
    pub fn only(&self, names: &[&str]) -> BTreeMap<String, String> {
        let set = names.iter().filter_map(|name| Some((*name, self.get(name)?)));
        set.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// Returns the value as it is, even if empty.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// CI systems set an undefined variable to the empty string, so that counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.raw(name).filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
