//! How stages tell the user what is happening without knowing about the terminal.

use std::sync::Arc;

pub type Progress = Arc<dyn Report>;

pub trait Report: Send + Sync {
    fn note(&self, message: &str);
    fn warn(&self, message: &str);
    /// Starts showing a transfer, which ends when the value is dropped.
    fn transfer(&self, label: &str, bytes: Option<u64>) -> Box<dyn Transfer>;
}

pub trait Transfer: Send + Sync {
    fn advance(&self, bytes: u64);
}
