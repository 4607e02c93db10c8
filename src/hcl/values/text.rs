//! A string that remembers where its parts were written, and may have holes for unknown parts.

use memchr::memchr_iter;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{Answer, Failure};
use crate::hcl::Place;

/// A hole is this word, a number and an `x`: an identifier, so that generated HCL still parses
/// whether the hole falls inside quotes or outside them.
const HOLE: &str = "tfbakeunknown";

/// A text is a string that remembers where its lines were written.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub string: String,
    marks: Vec<Mark>,
}

#[derive(Clone, Debug)]
struct Mark {
    offset: usize,
    place: Place,
    spans_lines: bool,
}

impl Text {
    pub fn written_at(string: &str, place: Place, spans_lines: bool) -> Self {
        Self { string: string.to_owned(), marks: vec![Mark { offset: 0, place, spans_lines }] }
    }

    pub fn hole(number: usize) -> Self {
        format!("{HOLE}{number}x").into()
    }

    /// Returns the string, if it has no hole.
    pub fn known(&self) -> Answer<&str> {
        if has_hole(&self.string) {
            return Err(Failure::unsure("a string with an unknown part"));
        }
        Ok(&self.string)
    }

    /// cty keeps every string in Unicode's composed form.
    pub fn normalised(mut self) -> Self {
        if !self.string.is_ascii() && !is_nfc(&self.string) {
            self.string = self.string.nfc().collect();
            self.marks.truncate(1);
        }
        self
    }

    /// Appends `other`, which counts as written at `place` if it does not know better.
    pub fn push(&mut self, other: &Self, place: &Place) {
        let offset = self.string.len();
        if other.marks.is_empty() {
            self.marks.push(Mark { offset, place: place.clone(), spans_lines: false });
        }
        self.marks.extend(
            other.marks.iter().map(|mark| Mark { offset: offset + mark.offset, ..mark.clone() }),
        );
        self.string += &other.string;
    }

    /// Returns where the first word of a line of this text was written.
    pub fn place_of_line(&self, line: u32) -> Option<Place> {
        let mut line_ends = memchr_iter(b'\n', self.string.as_bytes());
        let start = match line.checked_sub(2) {
            Some(before) => line_ends.nth(before as usize).map_or(self.string.len(), |end| end + 1),
            None => 0,
        };
        let offset = self.string.len() - self.string[start..].trim_start().len();
        let mark = self.marks.iter().rev().find(|mark| mark.offset <= offset)?;
        let lines_on = if mark.spans_lines {
            memchr_iter(b'\n', &self.string.as_bytes()[mark.offset..offset]).count()
        } else {
            0
        };
        Some(Place { line: mark.place.line + lines_on as u32, ..mark.place.clone() })
    }
}

impl From<String> for Text {
    fn from(string: String) -> Self {
        Self { string, marks: Vec::new() }
    }
}

/// Returns the number of the first hole in the text.
pub fn first_hole(text: &str) -> Option<usize> {
    if has_hole(text) { holes(text).next() } else { None }
}

/// Returns the number of each hole in the text.
pub fn holes(text: &str) -> impl Iterator<Item = usize> {
    text.split(HOLE).skip(1).filter_map(|rest| rest.split_once('x')?.0.parse().ok())
}

pub fn has_hole(text: &str) -> bool {
    text.contains(HOLE)
}

/// Tells whether the holes could stand for something that makes the text `whole`, going by its two
/// ends.
pub fn may_become(text: &str, whole: &str) -> bool {
    let start = text.split(HOLE).next().unwrap_or_default();
    whole.starts_with(start) && whole.ends_with(after_holes(text))
}

/// Returns what follows the last hole, or all of the text.
pub fn after_holes(text: &str) -> &str {
    text.rsplit_once(HOLE).and_then(|(_, rest)| rest.split_once('x')).map_or(text, |(_, rest)| rest)
}

/// Tells whether the text is nothing but holes and white space.
pub fn is_only_holes(text: &str) -> bool {
    has_hole(text)
        && text.split(HOLE).all(|part| {
            matches!(part.trim().trim_start_matches(|c: char| c.is_ascii_digit()), "" | "x")
        })
}
