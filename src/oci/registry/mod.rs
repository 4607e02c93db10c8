//! The registry client. Requests go through `net` and not through oci-client's `Client`, which
//! cannot answer a 401, honour `Retry-After`, trade an identity token or share our connections.

mod auth;
mod logins;
mod upload;

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use self::auth::Session;
pub use self::logins::Login;
use super::{
    BlobMissing, Descriptor, Digest, MediaTypes, RawManifest, Reference, Store, StoredImage,
    api_host,
};
use crate::net::{Method, Net, Reply, Request, Resumable, StatusCode, Stream, Url, header};
use crate::support::environment::Environment;
use crate::support::error::{Problem, find, problem};
use crate::support::limits;
use crate::support::parallel::{self, OnceMap};
use crate::support::progress::Progress;

/// A near registry answers several short requests in the time of one TLS handshake, so each waits
/// this long for an open connection. To a far one, they soon go side by side all the same.
const WAIT_FOR_A_LANE: Duration = Duration::from_millis(50);
const MOST_PAGES: usize = 1000;

/// This is the client for all image registries, with one session for each.
///
/// <https://github.com/opencontainers/distribution-spec/blob/main/spec.md>
pub struct Registries {
    net: Net,
    environment: Environment,
    progress: Progress,
    /// It is set where uploads must be cut into requests of this size.
    chunk_size: Option<usize>,
    own_host: OnceLock<String>,
    /// They are kept by host, and by the source of any login that was given.
    sessions: OnceMap<(String, Option<String>), Arc<Session>>,
    /// They are kept by repository.
    seen: OnceMap<String, SeenBlobs>,
}

/// These are the blobs that a repository has shown in this run, with the sizes that it gave. It is
/// not asked about them again.
type SeenBlobs = Arc<Mutex<HashMap<Digest, Option<u64>>>>;

/// This is what a repository answers when it is asked for a blob.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Absent,
    RightSize,
    /// It has the blob, and does not give its size.
    UnknownSize,
    /// It has this many bytes under the blob's digest, as after a full disk.
    WrongSize(u64),
}

impl Presence {
    pub fn is_usable(self) -> bool {
        matches!(self, Self::RightSize | Self::UnknownSize)
    }
}

/// The permission is what a token for a repository must allow.
#[derive(Clone, Copy, PartialEq)]
pub enum Permission {
    Pull,
    Push,
}

/// A repository is one name in a registry, under which manifests and blobs are kept.
#[derive(Clone)]
pub struct Repository {
    net: Net,
    progress: Progress,
    session: Arc<Session>,
    url: Url,
    path: String,
    permission: Permission,
    chunk_size: Option<usize>,
    seen: SeenBlobs,
}

impl Registries {
    pub fn new(
        net: Net,
        environment: Environment,
        progress: Progress,
        chunk_size: Option<usize>,
    ) -> Self {
        Self {
            net,
            environment,
            progress,
            chunk_size,
            own_host: OnceLock::new(),
            sessions: OnceMap::default(),
            seen: OnceMap::default(),
        }
    }

    /// The login variables go to one registry: the first that is named here, unless they name their own.
    /// A base's registry is never named, as it may be a public one.
    pub fn prefer(&self, reference: &Reference) {
        self.own_host.get_or_init(|| reference.host.clone());
    }

    pub fn repository(&self, reference: &Reference, permission: Permission) -> Result<Repository> {
        self.repository_as(None, reference, permission)
    }

    /// With no `login`, it takes the one that this machine has for the host.
    pub fn repository_as(
        &self,
        login: Option<Login>,
        reference: &Reference,
        permission: Permission,
    ) -> Result<Repository> {
        let host = &reference.host;
        let scheme = if self.net.options().allows_plain_http(host) { "http" } else { "https" };
        let url: Url = format!("{scheme}://{}/v2/{}/", api_host(host), reference.path).parse()?;
        let key = (host.clone(), login.as_ref().map(|login| login.source.clone()));
        let takes_variables = self.own_host.get() == Some(host);
        let session = self.sessions.get(key, || {
            Arc::new(Session::new(host, &url, takes_variables, self.environment.clone(), login))
        });
        Ok(Repository {
            net: self.net.clone(),
            progress: self.progress.clone(),
            session,
            url,
            path: reference.path.clone(),
            permission,
            chunk_size: self.chunk_size,
            seen: self.seen.get(reference.repository(), SeenBlobs::default),
        })
    }

    pub fn image(&self, reference: &Reference) -> Result<StoredImage> {
        let repository = self.repository(reference, Permission::Pull)?;
        let missing = || problem!("{reference} does not exist").hint("check the name and the tag");
        let root = repository.manifest(&reference.selector())?.ok_or_else(missing)?;
        ensure!(
            reference.digest.is_none_or(|digest| digest == root.digest),
            problem!("asked for {reference}, the registry sent {}", root.digest).verdict()
        );
        Ok(StoredImage::new(root, Arc::new(repository), vec![reference.clone()]))
    }
}

impl Repository {
    fn request(&self, method: Method, segments: [&str; 2]) -> Request {
        Request::new(method, self.url.below(segments))
    }

    fn scope(&self) -> String {
        format!(
            "repository:{}:{}",
            self.path,
            if self.permission == Permission::Push { "pull,push" } else { "pull" }
        )
    }

    /// Makes one attempt, with a login if the registry asks for one.
    fn open(&self, request: &Request) -> Result<Reply<Stream>> {
        self.session
            .authorized(&self.net, &[self.scope()], request, &|request| self.net.open(request))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let _lane = self.session.lanes.enter_within(WAIT_FOR_A_LANE);
        self.net.retrying(|| self.open(request)?.read_whole(limits::MANIFEST_BYTES))
    }

    pub fn manifest(&self, selector: &str) -> Result<Option<RawManifest>> {
        let accepted = [MediaTypes::Oci, MediaTypes::Docker]
            .map(|media_types| [media_types.index(), media_types.manifest()])
            .concat()
            .join(", ");
        let reply = self.send(
            &self.request(Method::GET, ["manifests", selector]).header(header::ACCEPT, &accepted),
        )?;
        match reply.status {
            StatusCode::OK => RawManifest::parse(reply.body).map(Some),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(self.refusal("read", &reply).into()),
        }
    }

    /// Reads every page of the list.
    pub fn tags(&self) -> Result<Vec<String>> {
        let mut tags = Vec::new();
        let mut request = self.request(Method::GET, ["tags", "list"]);
        for _ in 0..MOST_PAGES {
            let reply = self.send(&request)?;
            ensure!(reply.status == StatusCode::OK, self.refusal("list the tags of", &reply));
            let list: serde_json::Value = reply.json()?;
            let page = list["tags"].as_array().into_iter().flatten();
            tags.extend(page.filter_map(|tag| tag.as_str().map(str::to_owned)));
            let Some(link) = reply.header("link") else { return Ok(tags) };
            let next = link.split(['<', '>']).nth(1).context("the next page has no URL")?;
            request = Request::get(&reply.link(next)?);
        }
        bail!("its tags fill more pages than the limit of {MOST_PAGES}")
    }

    /// Tells whether the registry's list of tags shows that there is no such tag.
    pub fn lacks_tag(&self, tag: &str) -> Result<bool> {
        let reply = self.send(&self.request(Method::GET, ["tags", "list"]))?;
        let has_more_pages = reply.header("link").is_some();
        if reply.status != StatusCode::OK || has_more_pages {
            return Ok(reply.status == StatusCode::NOT_FOUND);
        }
        let list: serde_json::Value = reply.json()?;
        Ok(!list["tags"].as_array().is_some_and(|tags| tags.contains(&tag.into())))
    }

    pub fn put_manifest(&self, manifest: &RawManifest, selector: &str) -> Result<()> {
        let reply = self.send(
            &self
                .request(Method::PUT, ["manifests", selector])
                .body(&manifest.parsed.media_type, manifest.bytes.clone()),
        )?;
        let hint = "the registry may forbid overwriting a tag, or may take only one kind of \
                    manifest (see --media-types)";
        ensure!(
            reply.status.is_success(),
            self.refusal(&format!("store the manifest {selector} in"), &reply).or_hint(hint)
        );
        Ok(())
    }

    /// Returns the registry's own reason, `detail` included: some disguise the real one in it.
    fn refusal(&self, action: &str, reply: &Reply) -> Problem {
        let problem = problem!(
            "{} refused to {action} {}: {}{}",
            self.session.host,
            self.path,
            reply.outcome(),
            auth::reason(reply)
        );
        match reply.status {
            StatusCode::UNAUTHORIZED
            | StatusCode::FORBIDDEN
            | StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                problem.hint(self.session.hint_for(reply))
            }
            StatusCode::NOT_FOUND if self.permission == Permission::Push => {
                problem.hint("some registries need the repository to be created first")
            }
            _ => problem,
        }
    }

    pub fn presence(&self, blob: &Descriptor) -> Result<Presence> {
        let seen = parallel::lock(&self.seen).get(&blob.digest).copied();
        let size = match seen {
            Some(size) => size,
            None => {
                let request = self.request(Method::HEAD, ["blobs", &blob.digest.to_string()]);
                let reply = self.send(&request)?;
                if !reply.status.is_success() {
                    return Ok(Presence::Absent);
                }
                match reply.header("content-length").and_then(|size| size.parse().ok()) {
                    // Some proxies give the length of their own empty reply.
                    Some(size) if size != blob.size => {
                        self.download(blob).probe().unwrap_or(Some(size))
                    }
                    size => size,
                }
            }
        };
        if let Some(size) = size.filter(|size| *size != blob.size) {
            return Ok(Presence::WrongSize(size));
        }
        parallel::lock(&self.seen).insert(blob.digest, size);
        Ok(if size.is_some() { Presence::RightSize } else { Presence::UnknownSize })
    }

    fn download(&self, blob: &Descriptor) -> Resumable<'_> {
        let open = |request: &Request| self.open(request);
        let explain = |reply: Reply<Stream>| match reply.read_whole(limits::MANIFEST_BYTES) {
            Ok(reply) if reply.status == StatusCode::NOT_FOUND => {
                self.refusal("read a blob of", &reply).caused_by(BlobMissing).into()
            }
            Ok(reply) => self.refusal("read a blob of", &reply).into(),
            Err(error) => error,
        };
        let request = self.request(Method::GET, ["blobs", &blob.digest.to_string()]);
        Resumable::new(&self.net, request, Box::new(open), Box::new(explain))
    }
}

impl Store for Repository {
    fn open(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.download(blob)))
    }

    fn open_manifest(&self, manifest: &Descriptor) -> Result<Box<dyn Read + '_>> {
        let found = self.manifest(&manifest.digest.to_string())?;
        Ok(Box::new(Cursor::new(
            found
                .with_context(|| {
                    format!("{} does not have the manifest {}", self.path, manifest.digest)
                })?
                .bytes,
        )))
    }

    fn has(&self, blob: &Descriptor) -> Result<bool> {
        Ok(self.presence(blob)?.is_usable())
    }

    fn serves(&self, blob: &Descriptor) -> Result<bool> {
        match self.download(blob).probe() {
            Ok(size) => Ok(size.is_none_or(|size| size == blob.size)),
            Err(error) if find::<BlobMissing>(&error).is_some() => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn repository(&self) -> Option<&Repository> {
        Some(self)
    }
}
