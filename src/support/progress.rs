//! How stages tell the user what is happening without knowing about the terminal.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::parallel;

pub type Progress = Arc<dyn Reporter>;

/// A reporter shows the user notes, warnings and transfers.
pub trait Reporter: Send + Sync {
    fn note(&self, message: &str);
    fn warn(&self, message: &str);
    /// Starts showing a transfer, which ends when the value is dropped.
    fn transfer(&self, label: &str, bytes: Option<u64>) -> Box<dyn Transfer>;
}

/// A transfer is a download or an upload as the user sees it.
pub trait Transfer: Send + Sync {
    fn advance(&self, bytes: u64);
}

/// This writer advances a transfer by what is written through it.
pub struct Watched<'a, W>(pub W, pub &'a dyn Transfer);

impl<W: std::io::Write> std::io::Write for Watched<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes).inspect(|count| self.1.advance(*count as u64))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// A warning log passes everything on to another reporter, and keeps the warnings.
pub struct WarningLog {
    inner: Progress,
    warnings: Mutex<BTreeSet<String>>,
}

impl WarningLog {
    pub fn new(inner: Progress) -> Self {
        Self { inner, warnings: Mutex::default() }
    }

    pub fn given(&self) -> BTreeSet<String> {
        parallel::lock(&self.warnings).clone()
    }
}

impl Reporter for WarningLog {
    fn note(&self, message: &str) {
        self.inner.note(message);
    }

    fn warn(&self, message: &str) {
        parallel::lock(&self.warnings).insert(message.to_owned());
        self.inner.warn(message);
    }

    fn transfer(&self, label: &str, bytes: Option<u64>) -> Box<dyn Transfer> {
        self.inner.transfer(label, bytes)
    }
}

/// This reporter is for a look that the user has not asked for.
pub struct Silent;

impl Reporter for Silent {
    fn note(&self, _: &str) {}

    fn warn(&self, _: &str) {}

    fn transfer(&self, _: &str, _: Option<u64>) -> Box<dyn Transfer> {
        Box::new(Self)
    }
}

impl Transfer for Silent {
    fn advance(&self, _: u64) {}
}
