//! Large bodies: resumed where they are cut, and fetched in parallel ranges.
//!
//! <https://www.rfc-editor.org/rfc/rfc9110#name-range-requests>

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::retry::Backoff;
use super::{Net, Reply, Request, StatusCode, Stream, Transient, header};
use crate::support::error::Problem;
use crate::support::limits::{DOWNLOAD_BYTES, MIB};
use crate::support::progress::Transfer;
use crate::support::{files, parallel};

/// Its reply tells the file's size, and whether the server has ranges at all.
const FIRST_RANGE: u64 = 8 * MIB;
/// Below this a new connection costs more than it saves.
const LEAST_RANGE: u64 = 8 * MIB;
const MOST_RANGES: u64 = 6;
const TO_THE_END: u64 = u64::MAX;
const RANGE_REFUSALS: [StatusCode; 3] =
    [StatusCode::RANGE_NOT_SATISFIABLE, StatusCode::BAD_REQUEST, StatusCode::NOT_IMPLEMENTED];

/// This cause says that a body did not arrive, which says nothing about its bytes.
#[derive(Debug, thiserror::Error)]
#[error("the download failed")]
pub struct DownloadFailed;

/// This makes one attempt at a request.
type Opener<'a> = Box<dyn Fn(&Request) -> Result<Reply<Stream>> + Send + 'a>;
/// This puts a status other than success into words.
type Explainer<'a> = Box<dyn Fn(Reply<Stream>) -> anyhow::Error + Send + 'a>;

/// This is a body, or a range of it, that reconnects for as long as each attempt gets further.
pub struct Resumable<'a> {
    net: &'a Net,
    request: Request,
    open: Opener<'a>,
    explain: Explainer<'a>,
    remaining: Range<u64>,
    stream: Option<Stream>,
    /// These are the whole file's size and version, as the first reply gave them.
    size: Option<u64>,
    validator: Option<String>,
    backoff: Backoff,
}

impl<'a> Resumable<'a> {
    pub fn new(net: &'a Net, request: Request, open: Opener<'a>, explain: Explainer<'a>) -> Self {
        Self {
            net,
            request,
            open,
            explain,
            remaining: 0..TO_THE_END,
            stream: None,
            size: None,
            validator: None,
            backoff: Backoff::new(),
        }
    }

    /// Reads the first byte alone, and gives the whole size where the server tells it.
    pub fn probe(mut self) -> Result<Option<u64>> {
        self.remaining = 0..1;
        self.fill_buf()?;
        Ok(self.size)
    }

    /// Asks for the remaining range and, where ranges are refused, for all of the file. The engines
    /// ask for no range, so a server that refuses them serves the engines well enough.
    fn ask(&self) -> Result<Reply<Stream>> {
        let range = match self.remaining {
            Range { start: 0, end: TO_THE_END } => return (self.open)(&self.request),
            Range { start, end: TO_THE_END } => format!("bytes={start}-"),
            Range { start, end } => format!("bytes={start}-{}", end - 1),
        };
        let reply = (self.open)(&self.request.clone().header(header::RANGE, &range))?;
        if !RANGE_REFUSALS.contains(&reply.status) {
            return Ok(reply);
        }
        // The reply holds a connection that the next request may need.
        drop(reply);
        (self.open)(&self.request)
    }

    /// Tells whether the server sent just the range that was asked for.
    fn connect(&mut self) -> Result<bool> {
        let start = self.remaining.start;
        let mut reply = self.ask()?;
        if !reply.status.is_success() {
            return Err((self.explain)(reply));
        }
        let is_partial = reply.status == StatusCode::PARTIAL_CONTENT;
        let (first, size) = if is_partial {
            reply
                .header("content-range")
                .and_then(parse_content_range)
                .context("the server sent a malformed Content-Range")?
        } else {
            (0, reply.header("content-length").and_then(|length| length.parse().ok()))
        };
        // ETags can differ between the servers behind one name; the date and the size do not.
        let validator = reply.header("last-modified").map(str::to_owned);
        let is_changed = self.size.zip(size).is_some_and(|(old, new)| old != new)
            || self.validator.as_ref().zip(validator.as_ref()).is_some_and(|(old, new)| old != new);
        ensure!(!is_changed, "the file changed on the server during the download; run again");
        ensure!(first <= start, "the server sent a different range than tfbake asked for");
        io::copy(&mut (&mut reply.body).take(start - first), &mut io::sink())?;
        self.size = size.or(self.size);
        self.validator = validator;
        self.stream = Some(reply.body);
        Ok(is_partial)
    }

    /// Makes sure that the stream has bytes ready, unless the body is complete.
    fn fill(&mut self) -> Result<()> {
        if self.stream.is_none() {
            self.connect()?;
        }
        let is_dry = self
            .stream
            .as_mut()
            .map_or(Ok(true), |stream| stream.fill_buf().map(<[u8]>::is_empty))?;
        if is_dry && self.size.is_some_and(|size| self.remaining.start < size) {
            return Err(Transient::new("the download ended early".to_owned()).into());
        }
        Ok(())
    }

    fn save(mut self, file: &File, transfer: &dyn Transfer) -> Result<()> {
        loop {
            let offset = self.remaining.start;
            let chunk = self.fill_buf()?;
            let count = chunk.len();
            if count == 0 {
                return Ok(());
            }
            ensure!(offset + count as u64 <= DOWNLOAD_BYTES, files::too_large(DOWNLOAD_BYTES));
            file.write_all_at(chunk, offset)?;
            transfer.advance(count as u64);
            self.consume(count);
        }
    }
}

/// Returns the first byte and the whole size, from `bytes FIRST-LAST/SIZE`.
fn parse_content_range(value: &str) -> Option<(u64, Option<u64>)> {
    let (range, size) = value.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()))
}

impl BufRead for Resumable<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.remaining.is_empty() {
            return Ok(&[]);
        }
        while let Err(error) = self.fill() {
            self.stream = None;
            if let Err(error) = self.backoff.wait_or_give_up(self.net, error) {
                return Err(Problem::wrap(error).caused_by(DownloadFailed).into());
            }
        }
        let wanted =
            usize::try_from(self.remaining.end - self.remaining.start).unwrap_or(usize::MAX);
        let ready = self.stream.as_mut().map_or(Ok(&[][..]), Stream::fill_buf)?;
        Ok(&ready[..ready.len().min(wanted)])
    }

    fn consume(&mut self, count: usize) {
        if count > 0
            && let Some(stream) = &mut self.stream
        {
            stream.consume(count);
            self.remaining.start += count as u64;
            self.backoff = Backoff::new();
        }
    }
}

impl Read for Resumable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl Net {
    /// Saves a file at `path`. `explain` words a status other than success, and `on_start` is told
    /// the size, if the server gives one.
    pub fn download(
        &self,
        request: &Request,
        path: &Path,
        explain: impl Fn(&Reply<Stream>) -> Problem + Copy + Send + Sync,
        on_start: impl FnOnce(Option<u64>) -> Box<dyn Transfer>,
    ) -> Result<()> {
        let part = |remaining| {
            let open = Box::new(|request: &Request| self.open(request));
            let explain = Box::new(move |reply| explain(&reply).into());
            Resumable { remaining, ..Resumable::new(self, request.clone(), open, explain) }
        };
        let mut first = part(0..FIRST_RANGE);
        let has_ranges = self.retrying(|| first.connect())?;
        let size = first.size;
        let validator = first.validator.clone();
        ensure!(size.is_none_or(|size| size <= DOWNLOAD_BYTES), files::too_large(DOWNLOAD_BYTES));
        let rest = match size {
            Some(size) if has_ranges => split(FIRST_RANGE..size),
            None if has_ranges => {
                // Without the size there is no telling which ranges exist.
                first = part(0..TO_THE_END);
                Vec::new()
            }
            _ => {
                first.remaining.end = TO_THE_END;
                Vec::new()
            }
        };
        let file = files::create(path)?;
        let transfer = on_start(size);
        let save = |range: &Range<u64>| {
            Resumable { size, validator: validator.clone(), ..part(range.clone()) }
                .save(&file, &*transfer)
        };
        let (first, rest) =
            parallel::join(|| first.save(&file, &*transfer), || parallel::map(&rest, save));
        first.and(rest.into_iter().collect())
    }
}

fn split(whole: Range<u64>) -> Vec<Range<u64>> {
    let length = whole.end.saturating_sub(whole.start);
    let count = length.div_ceil(LEAST_RANGE).min(MOST_RANGES);
    let boundary = |index| whole.start + length * index / count;
    (0..count).map(|index| boundary(index)..boundary(index + 1)).collect()
}
