//! Text for a person to read, in which labels such as `error:` may have colour.

use crate::support::layout;

/// The numbers are those of the terminal's escape codes.
#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Yellow = 33,
    Cyan = 36,
}

/// A page keeps its colours apart from its text, as every escape code in the text is removed.
#[derive(Default)]
pub struct Page(Vec<(Option<Colour>, String)>);

impl Page {
    /// Adds text as it is.
    pub fn push(&mut self, text: impl Into<String>) {
        self.0.push((None, text.into()));
    }

    /// Adds `LABEL: MESSAGE`, wrapped.
    pub fn labelled(&mut self, label: &str, colour: Colour, message: &str) {
        self.0.push((Some(colour), format!("{label}:")));
        self.push(format!(" {}\n", layout::message(message, label.len() + 2, 4)));
    }

    /// `clean` makes a text safe to print.
    pub fn render(&self, has_colour: bool, clean: impl Fn(&str) -> String) -> String {
        let rendered = |(colour, text): &(Option<Colour>, String)| match colour {
            Some(colour) if has_colour => {
                format!("\x1b[1;{}m{}\x1b[0m", *colour as u8, clean(text))
            }
            _ => clean(text),
        };
        self.0.iter().map(rendered).collect()
    }
}

impl From<String> for Page {
    fn from(text: String) -> Self {
        Self(vec![(None, text)])
    }
}
