//! The allocator. A scan makes millions of small allocations, which take a quarter of its time with
//! glibc's.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// From now on, freed memory goes back to the system at once. That costs a little time, and keeps the
/// buffers of many transfers from adding up.
pub fn keep_no_spare_memory() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
}
