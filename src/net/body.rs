//! The bridge between a connection's task and the thread that reads or writes its body. Each
//! direction holds a few chunks, which is what keeps memory flat.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read, Write};
use std::time::Duration;

use anyhow::Result;
use bytes::{Buf, Bytes};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::proxy::Peer;
use super::{Transient, retry};
use crate::support::error::Problem;
use crate::support::parallel::Pass;

/// Waking the other thread for every TLS record would cost more than the record.
const BATCH_BYTES: usize = 128 << 10;
const BATCH_WAIT: Duration = Duration::from_millis(50);
/// The system's buffers hide an upload's progress, and a registry hashes a blob before it answers.
const UPLOAD_STALL_FACTOR: u32 = 4;

/// A stream is a reply's body. It fails when no byte arrives for the stall timeout, however slow it
/// is otherwise.
pub struct Stream {
    batches: mpsc::Receiver<io::Result<VecDeque<Bytes>>>,
    batch: VecDeque<Bytes>,
}

impl Stream {
    pub(super) fn new(
        runtime: &Handle,
        response: reqwest::Response,
        peer: Peer,
        stall: Duration,
        pass: Pass,
    ) -> Self {
        let (sender, batches) = mpsc::channel(1);
        runtime.spawn(async move {
            let _pass = pass;
            tokio::select! {
                () = sender.closed() => {}
                () = pump(response, &peer, stall, &sender) => {}
            }
        });
        Self { batches, batch: VecDeque::new() }
    }
}

async fn pump(
    mut response: reqwest::Response,
    peer: &Peer,
    stall: Duration,
    sender: &mpsc::Sender<io::Result<VecDeque<Bytes>>>,
) {
    let mut batch = VecDeque::new();
    let mut size = 0;
    let fault = loop {
        let is_due = match timeout(if size == 0 { stall } else { BATCH_WAIT }, response.chunk())
            .await
        {
            Ok(Ok(Some(chunk))) => {
                size += chunk.len();
                batch.push_back(chunk);
                size >= BATCH_BYTES
            }
            Ok(Ok(None)) => break None,
            Ok(Err(error)) => {
                let error = retry::classify(peer, error);
                break Some(
                    error
                        .downcast::<Transient>()
                        .map_or_else(|error| Problem::wrap(error).into(), io::Error::other),
                );
            }
            Err(_) if size == 0 => break Some(io::Error::other(Transient::stalled(peer, stall))),
            Err(_) => true,
        };
        if is_due {
            size = 0;
            let _ = sender.send(Ok(std::mem::take(&mut batch))).await;
        }
    };
    let _ = sender.send(Ok(batch)).await;
    if let Some(fault) = fault {
        let _ = sender.send(Err(fault)).await;
    }
}

impl BufRead for Stream {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        loop {
            match self.batch.front().map(Bytes::len) {
                Some(0) => {
                    self.batch.pop_front();
                }
                Some(_) => return Ok(&self.batch[0]),
                None => match self.batches.blocking_recv() {
                    Some(batch) => self.batch = batch?,
                    None => return Ok(&[]),
                },
            }
        }
    }

    fn consume(&mut self, count: usize) {
        if let Some(chunk) = self.batch.front_mut() {
            chunk.advance(count);
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

/// An exchange is a request that was sent, as far as the head of its reply.
pub(super) enum Exchange {
    Ended(reqwest::Result<reqwest::Response>),
    Stalled,
}

/// Sends a request whose body `content` writes.
pub(super) fn send(
    runtime: &Handle,
    request: reqwest::RequestBuilder,
    stall: Duration,
    content: &dyn Fn(&mut dyn Write) -> Result<()>,
) -> Result<Exchange> {
    let (sender, mut chunks) = mpsc::channel::<Bytes>(2);
    let body = futures_util::stream::poll_fn(move |context| {
        chunks.poll_recv(context).map(|chunk| chunk.map(io::Result::Ok))
    });
    let reply = runtime.spawn(async {
        Exchange::Ended(request.body(reqwest::Body::wrap_stream(body)).send().await)
    });
    let stall = stall * UPLOAD_STALL_FACTOR;
    let mut writer =
        BodyWriter { runtime, sender, reply, stall, pending: Vec::new(), cut_short: None };
    let written = content(&mut writer).and_then(|()| Ok(writer.hand_over()?));
    let BodyWriter { sender, mut reply, cut_short, .. } = writer;
    drop(sender);
    let outcome = match (cut_short, written) {
        (Some(exchange), _) => Ok(exchange),
        (None, Ok(())) => match runtime.block_on(async { timeout(stall, &mut reply).await }) {
            Ok(Ok(exchange)) => Ok(exchange),
            _ => Ok(Exchange::Stalled),
        },
        (None, Err(error)) => Err(error),
    };
    reply.abort();
    outcome
}

struct BodyWriter<'a> {
    runtime: &'a Handle,
    sender: mpsc::Sender<Bytes>,
    reply: tokio::task::JoinHandle<Exchange>,
    stall: Duration,
    /// The last chunk stays here until the content has passed its own checks.
    pending: Vec<u8>,
    /// It is set where the server answered, hung up or stalled before it had the whole body.
    cut_short: Option<Exchange>,
}

impl BodyWriter<'_> {
    fn hand_over(&mut self) -> io::Result<()> {
        let chunk = Bytes::from(std::mem::take(&mut self.pending));
        if self.cut_short.is_none() {
            self.cut_short = self.runtime.block_on(async {
                tokio::select! {
                    biased;
                    Ok(()) = self.sender.send(chunk) => None,
                    reply = &mut self.reply => Some(reply.unwrap_or(Exchange::Stalled)),
                    () = tokio::time::sleep(self.stall) => Some(Exchange::Stalled),
                }
            });
        }
        if self.cut_short.is_some() { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }
}

impl Write for BodyWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == BATCH_BYTES {
            self.hand_over()?;
        }
        let room = BATCH_BYTES - self.pending.len();
        self.pending.reserve_exact(room);
        self.pending.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
