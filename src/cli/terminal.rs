//! Results go to stdout and all else to stderr: as progress bars on a terminal, as lines elsewhere.

use std::collections::HashSet;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use indicatif::{BinaryBytes, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::actions::{self, Annotation};
use super::page::{Colour, Page};
use crate::support::environment::Environment;
use crate::support::error::Problem;
use crate::support::layout;
use crate::support::parallel::lock;
use crate::support::progress::{Reporter, Transfer};

/// Every `--json` report has this number.
const JSON_FORMAT: u32 = 1;
/// A smaller transfer is over before a line about it is read.
const NOTEWORTHY_BYTES: u64 = 64 << 10;

// These are facts about the process's output, and so hold for all that is printed.
static IS_READ_BY_ACTIONS: AtomicBool = AtomicBool::new(false);
static STDOUT_HAS_COLOUR: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    bars: Option<MultiProgress>,
    has_colour: bool,
    /// Each platform of a provider would otherwise repeat its warnings.
    warned: Mutex<HashSet<String>>,
    is_interrupted: AtomicBool,
}

impl Terminal {
    pub fn new(environment: &Environment) -> Self {
        IS_READ_BY_ACTIONS.store(actions::is_job(environment), Ordering::Relaxed);
        let has_escapes = environment.get("TERM").is_some_and(|term| term != "dumb");
        let wants_colour = has_escapes && environment.get("NO_COLOR").is_none();
        STDOUT_HAS_COLOUR.store(wants_colour && io::stdout().is_terminal(), Ordering::Relaxed);
        let is_terminal = has_escapes && io::stderr().is_terminal();
        Self {
            bars: (is_terminal && environment.get("CI").is_none()).then(MultiProgress::new),
            has_colour: is_terminal && wants_colour,
            warned: Mutex::default(),
            is_interrupted: AtomicBool::new(false),
        }
    }

    fn say(&self, label: Option<(&str, Colour)>, message: &str) {
        let mut page = Page::default();
        match label {
            Some((label, colour)) => page.labelled(label, colour, message),
            None => page.push(layout::message(message, 0, 4) + "\n"),
        }
        let line = page.render(self.has_colour, printable);
        let write = || drop(io::stderr().write_all(line.as_bytes()));
        if !self.is_interrupted.load(Ordering::Relaxed) {
            self.bars.as_ref().map_or_else(write, |bars| bars.suspend(write));
        }
    }

    /// Problems that share a hint get it once, after the last of them.
    pub fn fail(&self, problems: &[Problem]) {
        for (index, problem) in problems.iter().enumerate() {
            self.say(Some(("error", Colour::Red)), &problem.message);
            let next_shares_hint =
                problems.get(index + 1).is_some_and(|next| next.hint == problem.hint);
            if !next_shares_hint && let Some(hint) = &problem.hint {
                self.say(Some(("  hint", Colour::Cyan)), hint);
            }
        }
    }

    /// What fails from here on fails because its files are being removed, which is no news.
    pub fn interrupted(&self) {
        if let Some(bars) = &self.bars {
            let _ = bars.clear();
            bars.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        }
        self.note("Interrupted; nothing is left half written");
        self.is_interrupted.store(true, Ordering::Relaxed);
    }
}

impl Reporter for Terminal {
    fn note(&self, message: &str) {
        self.say(None, message);
    }

    fn warn(&self, message: &str) {
        if lock(&self.warned).insert(message.to_owned()) {
            self.say(Some(("warning", Colour::Yellow)), message);
        }
    }

    fn transfer(&self, label: &str, bytes: Option<u64>) -> Box<dyn Transfer> {
        let Some(bars) = &self.bars else {
            if bytes.is_none_or(|bytes| bytes >= NOTEWORTHY_BYTES) {
                self.note(&bytes.map_or_else(
                    || label.to_owned(),
                    |bytes| format!("{label} ({})", BinaryBytes(bytes)),
                ));
            }
            return Box::new(ProgressBar::hidden());
        };
        let style = ProgressStyle::with_template("{bar:16} {binary_total_bytes:>10} {wide_msg}")
            .expect("it is valid");
        let bar = bars.add(
            bytes
                .map_or_else(ProgressBar::no_length, ProgressBar::new)
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
        );
        bar.set_message(printable(label).replace("registry.terraform.io/", ""));
        Box::new(bar)
    }
}

impl Transfer for ProgressBar {
    fn advance(&self, bytes: u64) {
        self.inc(bytes);
    }
}

/// Messages quote servers and files, whose escape codes must not reach the terminal, nor their
/// commands a CI runner.
fn printable(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    if IS_READ_BY_ACTIONS.load(Ordering::Relaxed) { actions::defused(&text) } else { text }
}

/// The runner reads stderr too, and the result on stdout stays as it is.
pub fn annotate(annotation: &Annotation) {
    drop(io::stderr().write_all(format!("{annotation}\n").as_bytes()));
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn to_stdout(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the result"),
    }
}

pub fn print(page: impl Into<Page>) -> Result<()> {
    let text = page.into().render(STDOUT_HAS_COLOUR.load(Ordering::Relaxed), printable);
    to_stdout(|out| out.write_all(text.as_bytes()))
}

/// Prints the report as JSON, with its format's number, or else what `text` gives.
pub fn report<T: Serialize, Text: Into<Page>>(
    as_json: bool,
    report: &T,
    text: impl FnOnce() -> Text,
) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        format: u32,
        #[serde(flatten)]
        report: &'a T,
    }
    if as_json { print_json(&Versioned { format: JSON_FORMAT, report }) } else { print(text()) }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    if IS_READ_BY_ACTIONS.load(Ordering::Relaxed) {
        let text = actions::defused_json(&serde_json::to_string_pretty(value)?);
        return to_stdout(|out| writeln!(out, "{text}"));
    }
    to_stdout(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        out.write_all(b"\n")
    })
}
