//! Gets a blob into a repository: not at all if it is there, by a mount if it is near, and otherwise
//! in the first way that the registry takes.
//!
//! <https://github.com/opencontainers/distribution-spec/blob/main/spec.md#pushing-blobs>

use std::io::{self, Write};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};

use super::{Presence, Repository};
use crate::net::{Method, Reply, Request, StatusCode, Transient, Url, header};
use crate::oci::{Blob, Descriptor, Store};
use crate::support::error::problem;
use crate::support::limits;
use crate::support::parallel::Gate;
use crate::support::progress::Watched;

const OCTETS: &str = "application/octet-stream";
const FALLBACK_CHUNK: usize = 4 << 20;
const LARGEST_CHUNK: usize = 32 << 20;
/// Chunks are held in memory, so that few may be under way.
static CHUNKED_UPLOADS: LazyLock<Arc<Gate>> = LazyLock::new(|| Gate::new(2));

#[derive(Clone, Copy)]
enum UploadMethod {
    /// No chunk size suits every registry, so this comes first.
    OnePut,
    OnePatch,
    Chunks(usize),
}

struct Upload {
    /// This is the latest `Location`, whose query may carry the registry's state.
    url: Url,
    least_chunk: usize,
}

impl Repository {
    pub fn push_blob(&self, blob: &Blob) -> Result<()> {
        self.upload_if_absent(blob)?;
        // A registry may accept a blob, and keep the damaged copy that it has under that digest.
        if let Ok(Presence::WrongSize(size)) = self.presence(&blob.descriptor) {
            let Descriptor { digest, size: right, .. } = blob.descriptor;
            let (host, label) = (&self.session.host, &blob.label);
            return Err(problem!(
                "{host} has damaged {label}: {digest} has {size} bytes, not {right}"
            )
            .hint("delete that blob from the registry's storage, and run again")
            .verdict()
            .into());
        }
        Ok(())
    }

    fn upload_if_absent(&self, blob: &Blob) -> Result<()> {
        let mut method = self.chunk_size.map_or(UploadMethod::OnePut, UploadMethod::Chunks);
        let mut home = blob.home.as_ref();
        self.net.retrying(|| {
            // Also after a failure, as the reply may have been lost and not the blob.
            if self.has(&blob.descriptor)? {
                return Ok(());
            }
            loop {
                let Some(upload) = self.begin(blob, home.take())? else { return Ok(()) };
                let reply = self.transfer(blob, upload, method)?;
                method = match (reply.status.as_u16(), method) {
                    (200..=299, _) => return Ok(()),
                    (413, UploadMethod::OnePut | UploadMethod::OnePatch) => {
                        UploadMethod::Chunks(FALLBACK_CHUNK)
                    }
                    (400 | 404 | 405 | 411 | 416 | 501, UploadMethod::OnePut) => {
                        UploadMethod::OnePatch
                    }
                    (404 | 416, _) => {
                        return Err(Transient::new(
                            self.refusal("continue an upload to", &reply).message,
                        )
                        .into());
                    }
                    (413, _) => {
                        return Err(self
                            .refusal("take a blob for", &reply)
                            .hint("pass a smaller --chunk-size")
                            .into());
                    }
                    _ => return Err(self.refusal("take a blob for", &reply).into()),
                };
            }
        })
    }

    /// Fails unless an upload can be started, which shows the login and the right to push.
    pub fn require_writable(&self) -> Result<()> {
        let upload = self.net.retrying(|| self.start_upload())?;
        // A registry also drops an abandoned upload by itself.
        let _ = self.open(&Request::new(Method::DELETE, upload.url));
        Ok(())
    }

    fn upload_request(&self) -> Request {
        Request::new(Method::POST, self.url.below(["blobs", "uploads", ""])).body(OCTETS, "")
    }

    fn start_upload(&self) -> Result<Upload> {
        let reply = self.open(&self.upload_request())?.read_whole(limits::MANIFEST_BYTES)?;
        ensure!(reply.status.is_success(), self.refusal("start an upload to", &reply));
        self.upload_after(&reply)
    }

    /// Returns `None` where the blob was mounted.
    fn begin(&self, blob: &Blob, home: Option<&Self>) -> Result<Option<Upload>> {
        // Only within one registry: Harbor answers 401 for a repository that it does not know.
        if let Some(home) = home.filter(|home| Arc::ptr_eq(&home.session, &self.session)) {
            let mut mount = self.upload_request();
            mount.url = mount
                .url
                .with_parameter("mount", &blob.descriptor.digest.to_string())
                .with_parameter("from", &home.path);
            let scopes = [self.scope(), format!("repository:{}:pull", home.path)];
            let ask = || {
                self.session
                    .authorized(&self.net, &scopes, &mount, &|request| self.net.open(request))?
                    .read_whole(limits::MANIFEST_BYTES)
            };
            match self.net.retrying(ask) {
                Ok(reply) if reply.status == StatusCode::CREATED => return Ok(None),
                Ok(reply) if reply.status == StatusCode::ACCEPTED => {
                    return self.upload_after(&reply).map(Some);
                }
                _ => {}
            }
        }
        self.start_upload().map(Some)
    }

    fn upload_after(&self, reply: &Reply) -> Result<Upload> {
        let mut url = reply
            .link(reply.header("location").context("the registry did not say where to upload")?)?;
        let host = url.authority();
        if !url.has_tls() && !self.net.options().allows_plain_http(&host) {
            ensure!(
                host == self.url.authority(),
                problem!("the registry wants the upload at {host} over plain HTTP")
                    .hint(format!("to allow that, pass --plain-http {host}"))
            );
            // A registry behind a TLS proxy often believes that it speaks plain HTTP.
            url = url.with_tls();
        }
        Ok(Upload {
            url,
            least_chunk: reply
                .header("oci-chunk-min-length")
                .and_then(|size| size.parse().ok())
                .unwrap_or(0),
        })
    }

    /// Returns the reply that ended the upload, well or badly.
    fn transfer(&self, blob: &Blob, mut upload: Upload, method: UploadMethod) -> Result<Reply> {
        let size = blob.descriptor.size;
        let transfer = self.progress.transfer(&format!("Uploading {}", blob.label), Some(size));
        let content = |out: &mut dyn Write| blob.write_to(&mut Watched(out, &*transfer));
        let stream = |request: Request| {
            let send = |request: &Request| self.net.upload(request, size, &content);
            self.session
                .authorized(
                    &self.net,
                    &[self.scope()],
                    &request.header(header::CONTENT_TYPE, OCTETS),
                    &send,
                )?
                .read_whole(limits::MANIFEST_BYTES)
        };
        let closing = |upload: &Upload| {
            let digest = blob.descriptor.digest.to_string();
            Request::new(Method::PUT, upload.url.clone().with_parameter("digest", &digest))
        };
        match method {
            UploadMethod::OnePut => return stream(closing(&upload)),
            UploadMethod::OnePatch => {
                match stream(Request::new(Method::PATCH, upload.url.clone()))? {
                    reply if reply.status.is_success() => self.advance(&mut upload, &reply)?,
                    reply => return Ok(reply),
                }
            }
            UploadMethod::Chunks(chunk_size) => {
                let _pass = CHUNKED_UPLOADS.enter(size);
                let chunk_size = chunk_size.max(upload.least_chunk.min(LARGEST_CHUNK));
                let mut chunker = Chunker {
                    repository: self,
                    upload: &mut upload,
                    chunk_size,
                    chunk: Vec::new(),
                    sent: 0,
                    ended: None,
                };
                let outcome = content(&mut chunker).and_then(|()| Ok(chunker.flush()?));
                if let Some(ended) = chunker.ended {
                    return ended;
                }
                outcome?;
            }
        }
        self.open(&closing(&upload).body(OCTETS, ""))?.read_whole(limits::MANIFEST_BYTES)
    }

    fn advance(&self, upload: &mut Upload, reply: &Reply) -> Result<()> {
        if reply.header("location").is_some() {
            upload.url = self.upload_after(reply)?.url;
        }
        Ok(())
    }
}

struct Chunker<'a> {
    repository: &'a Repository,
    upload: &'a mut Upload,
    chunk_size: usize,
    chunk: Vec<u8>,
    sent: usize,
    /// This is the refusal or the error that stopped it.
    ended: Option<Result<Reply>>,
}

impl Write for Chunker<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() == self.chunk_size {
            self.flush()?;
        }
        let room = self.chunk_size - self.chunk.len();
        self.chunk.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        let repository = self.repository;
        let chunk = std::mem::take(&mut self.chunk);
        if chunk.is_empty() {
            return Ok(());
        }
        let range = format!("{}-{}", self.sent, self.sent + chunk.len() - 1);
        self.sent += chunk.len();
        let request = Request::new(Method::PATCH, self.upload.url.clone())
            .header(header::CONTENT_RANGE, &range)
            .header(header::CONTENT_TYPE, OCTETS);
        let send = |request: &Request| {
            repository.net.upload(request, chunk.len() as u64, &|out| Ok(out.write_all(&chunk)?))
        };
        let reply =
            repository.session.authorized(&repository.net, &[repository.scope()], &request, &send);
        self.ended = match reply.and_then(|reply| reply.read_whole(limits::MANIFEST_BYTES)) {
            Ok(reply) if reply.status.is_success() => {
                repository.advance(self.upload, &reply).err().map(Err)
            }
            other => Some(other),
        };
        if self.ended.is_some() { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    }
}
