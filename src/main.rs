//! The program `ase`.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs before Rust's runtime makes the first allocation.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    use libmimalloc_sys::{mi_option_allow_thp, mi_option_get, mi_option_set, mi_reserve_os_memory};

    /// With huge pages, the one megabyte that an agent allocates at its start would take ten. They pay off later.
    extern "C" fn begin_with_small_pages() {
        // SAFETY: no other thread exists yet, and the calls take no pointers.
        unsafe {
            let allowed = mi_option_get(mi_option_allow_thp);
            mi_option_set(mi_option_allow_thp, 0);
            mi_reserve_os_memory(32 << 20, true, false);
            mi_option_set(mi_option_allow_thp, allowed);
        }
    }
    begin_with_small_pages
};

fn main() {
    // SAFETY: no other thread exists yet.
    unsafe { ase_host::cli::main() }
}
