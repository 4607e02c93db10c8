//! Lists and numbers as messages word them.

use std::fmt;

/// The items as a phrase for a message, cut short where there are many.
pub fn listing<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    at_most(6, items)
}

/// For items that the user must go through one by one.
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

/// "1 unit", "2 units".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
