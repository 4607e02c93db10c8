//! The repository's files as a scan sees them: each is read and parsed once, and folders that a
//! stack would generate seem to exist.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock};

use super::carried::{Excerpt, ExcerptFiles};
use super::file::{File, TERRAGRUNT_FILES};
use super::memo::Memo;
use super::named_variables::{self, NamedVariables};
use super::terragrunt::Generator;
use crate::hcl::syntax::{self, Body, Expr, Flaw, Kind};
use crate::hcl::values::Text;
use crate::hcl::{Cause, Place};
use crate::support::{files, parallel};

/// In each folder that a stack has generated, this file lists the paths that it copied there.
const STACK_MANIFEST: &str = ".terragrunt-stack-manifest";

/// The kind of a folder's entry says whether a walk can enter it.
#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    RegularFile,
    /// This is a link to a file, or what fails when it is read: a broken link, a pipe or a device.
    OtherFile,
    Folder,
    LinkedFolder,
}

impl EntryKind {
    pub fn is_file(self) -> bool {
        matches!(self, Self::RegularFile | Self::OtherFile)
    }
}

pub type Listing = BTreeMap<String, EntryKind>;

/// This is what messages call a file, and its statements.
type Named = (Arc<str>, Arc<Body>);

/// The disk is the repository's files, each read and parsed once.
#[derive(Default)]
pub struct Disk {
    working_folder: PathBuf,
    listings: Memo<Result<Arc<Listing>, String>>,
    kept: Memo<Result<Arc<Listing>, String>>,
    existence: Memo<bool>,
    canonical: Memo<PathBuf>,
    texts: Memo<Result<Arc<str>, Cause>>,
    named_variables: Memo<NamedVariables>,
    parsed: Memo<Result<Named, Cause>>,
    templates: Memo<Result<Arc<(File, Expr)>, Cause>>,
    generated: Memo<Result<Arc<Body>, Flaw>>,
    excerpts: Memo<Arc<ExcerptFiles>>,
    generators: RwLock<HashMap<PathBuf, Arc<Generator>>>,
    /// Most repositories have none, and their threads need not meet at that lock.
    has_generators: AtomicBool,
    /// It has each fetched module's folder, and what messages call it.
    fetched: RwLock<BTreeMap<PathBuf, String>>,
    is_renamed: AtomicBool,
}

impl Disk {
    pub fn new(working_folder: &Path) -> Self {
        Self { working_folder: working_folder.to_owned(), ..Self::default() }
    }

    /// From now on the folder seems to be a copy of the generator's source.
    pub fn lay_over(&self, folder: &Path, generator: Arc<Generator>) {
        parallel::write(&self.generators).insert(folder.to_owned(), generator);
        self.has_generators.store(true, Ordering::Relaxed);
    }

    pub fn forget_generators(&self) {
        parallel::write(&self.generators).clear();
    }

    pub fn generator(&self, folder: &Path) -> Option<Arc<Generator>> {
        parallel::read(&self.generators).get(folder).cloned()
    }

    /// Returns the excerpt from which a stack has copied the folder, or one above it.
    pub fn excerpt_behind(&self, folder: &Path) -> Option<Arc<Excerpt>> {
        folder.ancestors().find_map(|above| self.generator(above))?.excerpt.clone()
    }

    pub fn excerpt_files(&self, top: &Path) -> Arc<ExcerptFiles> {
        self.excerpts.get(top, || ExcerptFiles::list(top).into())
    }

    /// Returns where the bytes are. What is in a generated folder but not in its source is the
    /// user's own.
    pub fn real(&self, path: &Path) -> PathBuf {
        self.real_or_same(path).into_owned()
    }

    fn real_or_same<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        if !self.has_generators.load(Ordering::Relaxed) {
            return path.into();
        }
        let generators = parallel::read(&self.generators);
        let in_source = |above: &Path| {
            Some(files::resolve(&generators.get(above)?.source, path.strip_prefix(above).ok()?))
        };
        match path.ancestors().find_map(in_source) {
            Some(source) if source.exists() => source.into(),
            _ => path.into(),
        }
    }

    /// Of two sources with the same content, the one that sorts first names it, whichever thread
    /// comes first.
    pub fn name_fetched(&self, package: &Path, source: String) {
        if parallel::read(&self.fetched).get(package).is_some_and(|name| *name <= source) {
            return;
        }
        let mut fetched = parallel::write(&self.fetched);
        let name = fetched.entry(package.to_owned()).or_insert_with(|| source.clone());
        if source < *name {
            *name = source;
            self.is_renamed.store(true, Ordering::Relaxed);
        }
    }

    /// Tells whether a fetched module has got another name, so that what was read so far is void.
    pub fn forget_if_renamed(&mut self) -> bool {
        let is_renamed = *self.is_renamed.get_mut();
        if is_renamed {
            let fetched = std::mem::take(&mut self.fetched);
            *self = Self { fetched, ..Self::new(&self.working_folder) };
        }
        is_renamed
    }

    /// Returns the fetched module in which the path is.
    pub fn fetched_around<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let fetched = parallel::read(&self.fetched);
        path.ancestors().find(|above| fetched.contains_key(*above))
    }

    /// Names a path for messages, relative to the working folder or by its module's source.
    pub fn name(&self, path: &Path) -> Arc<str> {
        let path = self.real_or_same(path);
        let fetched = parallel::read(&self.fetched);
        if fetched.is_empty() {
            return self.relative(&path).into();
        }
        match path
            .ancestors()
            .find_map(|above| Some((fetched.get(above)?, path.strip_prefix(above).ok()?)))
        {
            Some((label, inner)) => format!("{label}//{}", inner.display()).into(),
            None => self.relative(&path).into(),
        }
    }

    pub fn start(&self, path: &Path) -> Place {
        Place { file: self.name(path), line: 1 }
    }

    pub fn relative(&self, path: &Path) -> String {
        files::relative(path, &self.working_folder)
    }

    pub fn exists(&self, path: &Path) -> bool {
        let path = self.real_or_same(path);
        !self.is_surely_absent(&path) && self.existence.get(&*path, || path.exists())
    }

    /// Returns the listing of the folder in which a real path is, if that has been read, and its
    /// name there.
    fn listing_around<'p>(&self, real: &'p Path) -> Option<(Arc<Listing>, &'p str)> {
        let (folder, name) = real.to_str()?.rsplit_once('/')?;
        if matches!(name, "" | "." | "..") {
            return None;
        }
        Some((self.listings.known(folder)?.ok()?, name))
    }

    fn listed_kind(&self, real: &Path) -> Option<EntryKind> {
        let (listing, name) = self.listing_around(real)?;
        listing.get(name).copied()
    }

    /// Answers without asking the system. Some file systems take a name in any letter case. Of a
    /// large folder many units ask the same, and remembering the system's answer costs less.
    fn is_surely_absent(&self, real: &Path) -> bool {
        const LONGEST_SEARCHED: usize = 16;
        self.listing_around(real).is_some_and(|(listing, name)| {
            let is_other =
                |listed: &String| listed.is_ascii() && !listed.eq_ignore_ascii_case(name);
            name.is_ascii() && listing.len() <= LONGEST_SEARCHED && listing.keys().all(is_other)
        })
    }

    /// Tells whether it is known not to exist, which costs less to learn than why it cannot be
    /// listed.
    pub fn lacks(&self, path: &Path) -> bool {
        self.is_surely_absent(&self.real_or_same(path))
    }

    /// Resolves links, as far as the path exists.
    pub fn canonical(&self, path: &Path) -> PathBuf {
        if let Some((listing, name)) = self.listing_around(path)
            && listing.get(name) == Some(&EntryKind::Folder)
        {
            return self.canonical(files::parent(path)).join(name);
        }
        self.canonical.get(path, || path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    /// This is cheaper than `exists` where the folder has been listed.
    pub fn is_listed(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.list(files::parent(path)).is_ok_and(|listing| listing.contains_key(&*name))
    }

    /// A generated folder also has what the user keeps there, such as a lock file.
    pub fn list(&self, folder: &Path) -> Result<Arc<Listing>, String> {
        let real = self.real_or_same(folder);
        let copied = self.list_real(&real)?;
        if real == folder || !self.existence.get(folder, || folder.exists()) {
            return Ok(copied);
        }
        let mut listing = Listing::clone(&*self.list_kept(folder)?);
        listing.extend(Listing::clone(&copied));
        Ok(listing.into())
    }

    /// Returns what a generated folder has on the disk, except for the files that an earlier run
    /// copied there.
    fn list_kept(&self, folder: &Path) -> Result<Arc<Listing>, String> {
        self.kept.get(folder, || {
            let manifest = files::read_bytes(&folder.join(STACK_MANIFEST)).unwrap_or_default();
            let mut listing = Listing::clone(&*self.list_real(folder)?);
            listing
                .retain(|name, kind| !kind.is_file() || !was_copied(&manifest, &folder.join(name)));
            Ok(listing.into())
        })
    }

    fn list_real(&self, folder: &Path) -> Result<Arc<Listing>, String> {
        let entry = |entry: std::io::Result<std::fs::DirEntry>| {
            let entry = entry?;
            let kind = match entry.file_type()? {
                kind if kind.is_dir() => EntryKind::Folder,
                kind if kind.is_symlink() && entry.path().is_dir() => EntryKind::LinkedFolder,
                kind if kind.is_file() => EntryKind::RegularFile,
                _ => EntryKind::OtherFile,
            };
            Ok((entry.file_name().to_string_lossy().into_owned(), kind))
        };
        self.listings.get(folder, || {
            let listing = folder.read_dir().and_then(|entries| entries.map(entry).collect());
            listing
                .map(Arc::new)
                .map_err(|error| format!("cannot read the folder {}: {error}", self.name(folder)))
        })
    }

    /// Returns the folder's Terragrunt configuration.
    pub fn terragrunt_file(&self, folder: &Path) -> Option<PathBuf> {
        let listing = self.list(folder).ok()?;
        TERRAGRUNT_FILES
            .iter()
            .find(|name| listing.contains_key(**name))
            .map(|name| folder.join(name))
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>, Cause> {
        let bytes = match self.listed_kind(path) {
            Some(EntryKind::RegularFile) => files::read_regular(path),
            _ => files::read_bytes(path),
        };
        bytes.map_err(|error| self.unreadable(path, &error.to_string()))
    }

    fn unreadable(&self, path: &Path, why: &str) -> Cause {
        faulty_file(self.start(path), format!("cannot read the file: {why}"))
    }

    /// Returns the text with its BOM and its line ends, as `file()` gives it.
    pub fn text(&self, path: &Path) -> Result<Arc<str>, Cause> {
        let path = self.real_or_same(path);
        self.texts.get(&*path, || match String::from_utf8(self.read(&path)?) {
            Ok(text) => Ok(text.into()),
            Err(_) => Err(self.unreadable(&path, syntax::NOT_UTF8)),
        })
    }

    /// The line is not quoted, as it may hold a secret.
    fn flawed(&self, path: &Path, flaw: Flaw) -> Cause {
        faulty_file(Place { file: self.name(path), line: flaw.line }, flaw.reason)
    }

    pub fn file(&self, path: &Path) -> Result<Arc<File>, Cause> {
        let real = self.real_or_same(path);
        let (name, body) = self.parsed.get(&*real, || {
            let bytes = self.read(&real)?;
            let body = syntax::parse_file(&bytes, is_json(path))
                .map_err(|flaw| self.flawed(&real, flaw))?;
            self.named_variables.get(&*real, || named_variables::find(&bytes));
            Ok((self.name(&real), Arc::new(body)))
        })?;
        Ok(Arc::new(File::new(path, name, body)))
    }

    /// Returns each `get_env` in a file, by the variable's name.
    pub fn variables_named_in(&self, path: &Path) -> Vec<(String, Place)> {
        let real = self.real_or_same(path);
        let find = || named_variables::find(&self.read(&real).unwrap_or_default());
        let named = self.named_variables.get(&*real, find);
        let with_place = |(name, line): &(String, u32)| {
            (name.clone(), Place { file: self.name(path), line: *line })
        };
        named.iter().map(with_place).collect()
    }

    pub fn template(&self, path: &Path) -> Result<Arc<(File, Expr)>, Cause> {
        let path = self.real_or_same(path);
        self.templates.get(&*path, || {
            let text = self.text(&path)?;
            let elements =
                syntax::parse_template(&text, None).map_err(|flaw| self.flawed(&path, flaw))?;
            let file = File::without_statements(&path, self.name(&path));
            Ok(Arc::new((file, Expr { line: 1, kind: Kind::Template(elements) })))
        })
    }

    pub fn generated_file(&self, path: &Path, text: &Arc<Text>) -> Result<Arc<File>, Cause> {
        let key = format!("{}{}", is_json(path), text.string);
        let parsed = self
            .generated
            .get(key, || syntax::parse_generated(&text.string, is_json(path)).map(Arc::new));
        let file = |body| File::generated(path, text.clone(), body);
        match parsed {
            Ok(body) => Ok(Arc::new(file(body))),
            Err(flaw) => Err(Cause::new(
                file(Arc::default()).place(flaw.line),
                format!("in the generated text: {}", flaw.reason),
            )
            .hint("fix the contents of the generate block")),
        }
    }
}

fn faulty_file(place: Place, reason: String) -> Cause {
    let hint = match place.module() {
        Some(_) => "use another version of the module, or ask its publisher to fix the file",
        None => "fix the file, or add its folder to exclude in tfbake.toml if no job runs it",
    };
    Cause::new(place, reason).hint(hint)
}

/// Terragrunt removes such a file before it copies again. The manifest is in Go's gob encoding, in
/// which a zero ends the entry of a file.
fn was_copied(manifest: &[u8], path: &Path) -> bool {
    let entry = [path.as_os_str().as_encoded_bytes(), &[0]].concat();
    manifest.windows(entry.len()).any(|bytes| bytes == entry)
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}
