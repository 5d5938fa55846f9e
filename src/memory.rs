//! How the program gets its first memory. Left alone, a script's start spends a third of its time in faults of single
//! pages. The library makes no such choices for the program that embeds it.

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE};
use libmimalloc_sys::{mi_option_allow_thp, mi_option_get, mi_option_set, mi_reserve_os_memory};

const HUGE_PAGE: usize = 2 << 20;
/// The unit in which V8's heap grows.
const HEAP_PAGE: usize = 256 << 10;
/// What V8 maps to find room for one, aligned, on a system with pages of 4 KiB.
const HEAP_PAGE_REQUEST: usize = 2 * HEAP_PAGE - 4096;
/// About what V8 reads its snapshot into.
const POOL: usize = 3 * HUGE_PAGE;
/// What the C library's heap needs until V8 starts.
const SMALL_C_HEAP: usize = 64 << 10;

/// Runs before Rust's runtime makes the first allocation.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = set_up_allocators;

extern "C" fn set_up_allocators() {
    // SAFETY: no other thread exists yet. `malloc` expects others to move the break, and the advice changes no content.
    unsafe {
        // With huge pages, the one megabyte that Rust's code allocates at a start would take ten. They pay off later.
        let allowed = mi_option_get(mi_option_allow_thp);
        mi_option_set(mi_option_allow_thp, 0);
        mi_reserve_os_memory(32 << 20, true, false);
        mi_option_set(mi_option_allow_thp, allowed);

        // V8's C++ allocates densely, so it gets one heap for all threads, which runs into a huge page early on.
        let end = libc::sbrk(0).addr();
        let huge_page = (end + SMALL_C_HEAP).next_multiple_of(HUGE_PAGE);
        libc::sbrk((huge_page - SMALL_C_HEAP - end) as isize);
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 * HUGE_PAGE as c_int);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 * HUGE_PAGE as c_int);
        libc::mallopt(libc::M_TOP_PAD, (SMALL_C_HEAP + HUGE_PAGE) as c_int);
        libc::free(std::hint::black_box(libc::malloc(1)));
        libc::madvise(huge_page as *mut c_void, HUGE_PAGE, libc::MADV_HUGEPAGE);
    }
}

/// Stands in for the C library's function, because V8 offers Rust no say in where its heap comes from.
///
/// Every caller gets the mapping that it asked for. V8's first heap pages merely have zeroed memory behind them
/// already, moved there from huge pages.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    hint: *mut c_void,
    length: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: libc::off_t,
) -> *mut c_void {
    // SAFETY: the caller vouches for the arguments, and on a 64-bit system the two functions are the same.
    let start = unsafe { libc::mmap(hint, length, access, flags, file, offset) };
    if start != MAP_FAILED
        && (length, access, flags) == (HEAP_PAGE_REQUEST, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS)
        && let Some(page) = take_from_pool()
    {
        let place = start.map_addr(|start| start.next_multiple_of(HEAP_PAGE));
        // SAFETY: the page is ours alone, and `place` lies within a new mapping that no one else knows of yet.
        unsafe {
            page.cast::<u8>().write_volatile(0);
            if libc::mremap(page, HEAP_PAGE, HEAP_PAGE, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, place) == MAP_FAILED
            {
                // A failed move may leave a hole, which another thread may have by now. So this mapping is given up.
                return libc::mmap(hint, length, access, flags, file, offset);
            }
        }
    }
    start
}

fn take_from_pool() -> Option<*mut c_void> {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the mapping is new, and the advice concerns a part of it.
    static START: LazyLock<Option<usize>> = LazyLock::new(|| unsafe {
        let (access, flags) = (PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
        let mapping = libc::mmap(std::ptr::null_mut(), POOL + HUGE_PAGE, access, flags, -1, 0);
        let start = (mapping != MAP_FAILED).then(|| mapping.expose_provenance().next_multiple_of(HUGE_PAGE))?;
        (libc::madvise(start as *mut c_void, POOL, libc::MADV_HUGEPAGE) == 0).then_some(start)
    });
    let taken = TAKEN.fetch_add(HEAP_PAGE, Ordering::Relaxed);
    START.filter(|_| taken < POOL).map(|start| (start + taken) as *mut c_void)
}
