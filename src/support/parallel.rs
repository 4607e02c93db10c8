//! Threads for independent work. Stages are plain blocking code; only `net` is async inside.

use std::collections::{BinaryHeap, HashMap};
use std::hash::Hash;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{
    Arc, Condvar, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard,
    RwLockWriteGuard, mpsc,
};
use std::thread;
use std::time::Duration;

use super::error::Problem;

/// These are enough to keep a slow link busy, and few enough that their buffers stay small.
pub const WORKERS: usize = 16;
/// Evaluation recurses as deep as its stated limits allow, which is more than a usual stack holds.
pub const DEEP_STACK_BYTES: usize = 256 << 20;
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// Applies `work` to every item concurrently, and keeps the order.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    map_on(WORKERS, items, work)
}

/// Does what `map` does, on this many threads.
pub fn map_on<'a, T: Sync, R: Send>(
    workers: usize,
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    map_with(workers, thread::Builder::new, items, work)
}

/// Does what `map` does, for work that never waits and may recurse deeply.
pub fn map_on_cores<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let deep = || thread::Builder::new().stack_size(DEEP_STACK_BYTES);
    // Starting a thread takes as long as a few items do.
    let workers = CORES.min(WORKERS).min(items.len().div_ceil(4));
    map_with(workers, deep, items, work)
}

/// The calling thread takes part, and so does all the work if no other can be started.
fn map_with<'a, T: Sync, R: Send>(
    workers: usize,
    new_thread: impl Fn() -> thread::Builder,
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        claims.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let start = |_| new_thread().spawn_scoped(scope, drain).ok();
        let others: Vec<_> = (1..items.len().min(workers)).map_while(start).collect();
        let mut results = drain();
        results.extend(others.into_iter().flat_map(finish));
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Frees a value on another thread, where it has so many parts that this would hold the run up.
pub fn drop_aside(value: impl Send + 'static) {
    // Where no thread can be started, the value is dropped here.
    let _ = unattended(thread::Builder::new().stack_size(DEEP_STACK_BYTES), move || drop(value));
}

/// Starts a thread that nobody waits for. glibc may crash where a thread ends just as it is
/// detached, so this one cannot end before that is over.
///
/// <https://sourceware.org/bugzilla/show_bug.cgi?id=19951>
pub fn unattended(thread: thread::Builder, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let (detached, wait) = mpsc::channel();
    drop(thread.spawn(move || {
        work();
        let _ = wait.recv();
    })?);
    let _ = detached.send(());
    Ok(())
}

/// Runs two things at once.
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), finish(second))
    })
}

pub fn finish<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A panic elsewhere ends the program anyway, so poisoning is not worth a second one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}

/// Runs CPU-bound work on `bytes` of input when a core is free. The largest waiting job goes
/// first, so that it is not left to finish alone.
pub fn on_a_core<T>(bytes: u64, work: impl FnOnce() -> T) -> T {
    static GATE: LazyLock<Arc<Gate>> = LazyLock::new(|| Gate::new(*CORES));
    let _pass = GATE.enter(bytes);
    work()
}

/// Does the same ahead of all plain `on_a_core` work, for what a disk or a registry is waiting for.
pub fn on_a_core_first<T>(bytes: u64, work: impl FnOnce() -> T) -> T {
    on_a_core(bytes | 1 << 63, work)
}

/// A gate is a semaphore that admits the highest priority first.
pub struct Gate {
    queue: Mutex<Queue>,
    changed: Condvar,
}

struct Queue {
    free_places: usize,
    /// This is the priority of each thread that waits.
    waiting: BinaryHeap<u64>,
}

/// A pass holds one of a gate's places until it is dropped.
pub struct Pass(Arc<Gate>);

impl Gate {
    pub fn new(places: usize) -> Arc<Self> {
        let queue = Queue { free_places: places, waiting: BinaryHeap::new() };
        Arc::new(Self { queue: Mutex::new(queue), changed: Condvar::new() })
    }

    pub fn enter(self: &Arc<Self>, priority: u64) -> Pass {
        let mut queue = lock(&self.queue);
        queue.waiting.push(priority);
        let must_wait =
            |queue: &mut Queue| queue.free_places == 0 || queue.waiting.peek() != Some(&priority);
        queue = self.changed.wait_while(queue, must_wait).unwrap_or_else(PoisonError::into_inner);
        queue.free_places -= 1;
        queue.waiting.pop();
        self.changed.notify_all();
        Pass(self.clone())
    }

    /// Returns `None` where no place comes free in time. It goes by no priority.
    pub fn enter_within(self: &Arc<Self>, patience: Duration) -> Option<Pass> {
        let is_full = |queue: &mut Queue| queue.free_places == 0;
        let waited = self.changed.wait_timeout_while(lock(&self.queue), patience, is_full);
        let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
        queue.free_places = queue.free_places.checked_sub(1)?;
        Some(Pass(self.clone()))
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        lock(&self.0.queue).free_places += 1;
        self.0.changed.notify_all();
    }
}

/// This computes a value on first use. A failure is remembered too, so that it is not met twice.
pub struct TryOnce<T>(OnceLock<Result<T, Problem>>);

impl<T> Default for TryOnce<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> TryOnce<T> {
    pub fn is_set(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn get(&self, compute: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<&T> {
        match self.0.get_or_init(|| compute().map_err(Problem::wrap)) {
            Ok(value) => Ok(value),
            Err(problem) => Err(problem.clone().into()),
        }
    }
}

/// This map computes each key's value once, however many threads ask for it at the same time.
pub struct OnceMap<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for OnceMap<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> OnceMap<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = lock(&self.0).entry(key).or_default().clone();
        cell.get_or_init(compute).clone()
    }
}

impl<K: Eq + Hash, V: Clone> OnceMap<K, Result<V, Problem>> {
    /// A failure is remembered too, so that a host that is down is not asked again.
    pub fn try_get(
        &self,
        key: K,
        compute: impl FnOnce() -> anyhow::Result<V>,
    ) -> anyhow::Result<V> {
        Ok(self.get(key, || compute().map_err(Problem::wrap))?)
    }
}
