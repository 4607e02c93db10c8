//! A line of a file, and how messages list several of them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::support::phrase::{count, listing, long_listing, on_one_line};

const MOST_MODULES_SHOWN: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    /// It is `MODULE//PATH` for a file of a remote module.
    pub file: Arc<str>,
    pub line: u32,
}

/// These places are sorted by where their files are, so that a remote module is named once.
#[derive(Default)]
pub struct Places<'a> {
    in_repository: Vec<String>,
    in_modules: BTreeMap<&'a str, Vec<String>>,
}

impl Place {
    fn module_and_path(&self) -> Option<(&str, &str)> {
        self.file.rsplit_once("//")
    }

    /// Returns the name of the remote module that has the file.
    pub fn module(&self) -> Option<&str> {
        self.module_and_path().map(|(module, _)| module)
    }

    /// Returns `FILE:LINE`, with the file relative to its module.
    pub fn relative(&self) -> String {
        let file = self.module_and_path().map_or(&*self.file, |(_, path)| path);
        format!("{}:{}", on_one_line(file), self.line)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.module() {
            Some(module) => write!(f, "{} in {}", self.relative(), on_one_line(module)),
            None => f.write_str(&self.relative()),
        }
    }
}

impl<'a> Places<'a> {
    pub fn of(places: impl IntoIterator<Item = &'a Place>) -> Self {
        let mut sorted = Self::default();
        for place in places {
            match place.module() {
                Some(module) => sorted.in_modules.entry(module).or_default().push(place.relative()),
                None => sorted.in_repository.push(place.relative()),
            }
        }
        sorted
    }

    /// Returns a phrase for the repository and one for each module, cut short where there are many.
    pub fn phrases(&self) -> Vec<String> {
        self.phrases_with(listing(&self.in_repository))
    }

    /// Lists places that the user must go through one by one.
    pub fn long_listing(&self) -> String {
        self.phrases_with(long_listing(&self.in_repository)).join("; ")
    }

    fn phrases_with(&self, own: String) -> Vec<String> {
        let mut phrases = Vec::from_iter((!self.in_repository.is_empty()).then_some(own));
        for (module, places) in self.in_modules.iter().take(MOST_MODULES_SHOWN) {
            phrases.push(format!("{} in {}", listing(places), on_one_line(module)));
        }
        if self.in_modules.len() > MOST_MODULES_SHOWN {
            let hidden = count(self.in_modules.len() - MOST_MODULES_SHOWN, "more module");
            phrases.push(format!("places in {hidden}"));
        }
        phrases
    }
}

impl fmt::Display for Places<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.phrases().join("; "))
    }
}
