//! mimalloc, on Linux. glibc is slow to free the many small blocks of opened messages, and gives large
//! ones in small pages, which made reading a checkpoint twice as slow.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The default reserves 1 GiB of address space at once, which counts against `ulimit -v`.
const ARENA_KIB: std::ffi::c_long = 64 << 10;

/// To be called before the first allocation.
pub fn configure() {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, ARENA_KIB);
}
