//! Lists and numbers as messages word them.

use std::fmt;

/// Lists the items as a phrase for a message, cut short where there are many.
pub fn listing<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    at_most(6, items)
}

/// Lists items that the user must go through one by one.
pub fn long_listing<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    at_most(40, items)
}

fn at_most<T: fmt::Display>(shown: usize, items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.len() {
        0 => "none".to_owned(),
        count if count <= shown => items.join(", "),
        count => format!("{} and {} more", items[..shown].join(", "), count - shown),
    }
}

/// Returns "1 unit" or "2 units".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Escapes a name from a target, which must not pass for further lines of a report.
pub fn on_one_line(text: &str) -> String {
    // With the marks that turn the direction of writing round.
    let is_unseen =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if is_unseen(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}
