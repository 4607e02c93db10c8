//! Which image of an archive the user means, in the ways that skopeo takes.
//!
//! <https://github.com/containers/image/blob/main/docs/containers-transports.5.md>

use std::collections::BTreeSet;
use std::path::Path;

use crate::oci::Reference;
use crate::support::error::{Problem, problem};
use crate::support::phrase::{long_listing, on_one_line};

/// A candidate is one entry of `index.json` or, where there is none, of `manifest.json`.
pub struct Candidate {
    /// It is the same for two entries of one image.
    pub image: String,
    pub names: Vec<Reference>,
    /// This is its `org.opencontainers.image.ref.name`, which is often a bare tag.
    pub ref_name: Option<String>,
}

/// A choice is what the user has written to name an image in an archive.
#[derive(Clone, Copy)]
pub struct ImageChoice<'a> {
    /// This is `oci`, `oci-archive` or `docker-archive`, for the hint.
    pub transport: &'a str,
    pub path: &'a Path,
    /// This is a name, a tag, or `@` and a position from 0.
    pub image: Option<&'a str>,
}

impl Candidate {
    fn answers_to(&self, position: usize, wanted: &str) -> bool {
        wanted == format!("@{position}")
            || self.ref_name.as_deref() == Some(wanted)
            || wanted.parse().is_ok_and(|name| self.names.contains(&name))
    }
}

impl ImageChoice<'_> {
    /// Returns the position of the first candidate that is the chosen image.
    pub fn among(self, candidates: &[Candidate]) -> Result<usize, Problem> {
        let chosen = positions(candidates, self.image);
        let images = BTreeSet::from_iter(chosen.iter().map(|at| &candidates[*at].image));
        let problem = match (images.len(), self.image) {
            (1, _) => return Ok(chosen[0]),
            (0, None) => return Err(problem!("it lists no image")),
            (0, Some(_)) => problem!("it has no image of that name"),
            (count, None) => problem!("it contains {count} images"),
            (count, Some(_)) => problem!("it contains {count} images of that name"),
        };
        let (transport, path) = (self.transport, self.path.display());
        let spellings = (0..candidates.len())
            .map(|position| format!("{transport}:{path}:{}", shortest_name(candidates, position)));
        Err(problem.hint(format!("choose one of {}", long_listing(spellings))))
    }
}

fn positions(candidates: &[Candidate], wanted: Option<&str>) -> Vec<usize> {
    let is_wanted = |at: &usize| wanted.is_none_or(|name| candidates[*at].answers_to(*at, name));
    (0..candidates.len()).filter(is_wanted).collect()
}

/// Returns a name that the candidate shares with no other.
fn shortest_name(candidates: &[Candidate], position: usize) -> String {
    let Candidate { names, ref_name, .. } = &candidates[position];
    let mut spellings = ref_name.iter().cloned().chain(names.iter().map(Reference::to_string));
    match spellings.find(|name| positions(candidates, Some(name)) == [position]) {
        Some(name) => on_one_line(&name),
        None => format!("@{position}"),
    }
}
