//! How results and messages read: their width, their colour, and their hints.

mod hints;
mod reports;
