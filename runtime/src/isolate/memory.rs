//! The memory limit, over the heap and the buffers together.
//!
//! V8 tells of trouble in places where nothing may be done: inside the collector or the allocator. So those only
//! raise a doubt and ask for an interrupt, and [`Gauge::is_exhausted`] settles it at the next safe moment.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use ase_runtime_core::deno_core::{JsRuntime, v8};

use super::thread::{self, Local};

/// The isolate can be torn down only if the allocation under way fits, and one array can take 1 GiB.
const HEADROOM_TO_UNWIND: usize = 2 << 30;

#[derive(Default)]
pub(super) struct Gauge {
    limit: usize,
    /// The bytes of the buffers that our allocator made.
    allocated: AtomicUsize,
    /// The bytes of the heap after the latest collection.
    heap: AtomicUsize,
    in_doubt: AtomicBool,
    exhausted: AtomicBool,
    isolate: OnceLock<v8::IsolateHandle>,
}

impl Gauge {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, ..Self::default() })
    }

    pub(super) fn create_params(self: &Arc<Self>) -> v8::CreateParams {
        static ALLOCATOR: v8::RustAllocatorVtable<Gauge> =
            v8::RustAllocatorVtable { allocate, allocate_uninitialized: allocate, free, drop: release };
        // SAFETY: the pointer stays valid until V8 hands it to `release`.
        let allocator = unsafe { v8::new_rust_allocator(Arc::into_raw(self.clone()), &ALLOCATOR) };
        v8::CreateParams::default().heap_limits(0, self.limit).array_buffer_allocator(allocator.make_shared())
    }

    pub(super) fn watch(self: &Arc<Self>, runtime: &mut JsRuntime) {
        self.isolate.get_or_init(|| runtime.v8_isolate().thread_safe_handle());
        // The allocator keeps the gauge alive for as long as the isolate lives.
        let gauge = Arc::as_ptr(self).cast_mut().cast();
        runtime.v8_isolate().add_gc_epilogue_callback(after_collection, gauge, v8::GCType::kGCTypeAll);
        runtime.v8_isolate().add_near_heap_limit_callback(near_heap_limit, gauge);
    }

    /// Whether the script is over its limit even without its garbage. Costs nothing unless there is doubt.
    pub(super) fn is_exhausted(&self, isolate: &mut v8::Isolate) -> bool {
        if self.in_doubt.load(Relaxed) && !self.exhausted.load(Relaxed) {
            // This collects twice at least. After one collection, another thread may still be freeing buffers.
            isolate.low_memory_notification();
            let usage = isolate.get_heap_statistics();
            // V8's count leaves out shared buffers, and the allocator's those that ops made.
            let buffers = usage.external_memory().max(self.allocated.load(Relaxed));
            self.exhausted.fetch_or(usage.used_heap_size() + buffers > self.limit, Relaxed);
            self.in_doubt.store(false, Relaxed);
        }
        self.exhausted.load(Relaxed)
    }

    fn doubt(&self) {
        if let Some(isolate) = self.isolate.get()
            && !self.in_doubt.swap(true, Relaxed)
        {
            isolate.request_interrupt(settle_doubt, std::ptr::null_mut());
        }
    }

    fn exhaust(&self) {
        self.exhausted.store(true, Relaxed);
        self.doubt();
    }

    /// Garbage on the heap is V8's to collect in its own time, so small buffers raise no doubt.
    fn weigh(&self, buffers: usize) {
        if buffers > self.limit / 16 && buffers + self.heap.load(Relaxed) > self.limit {
            self.doubt();
        }
    }
}

unsafe extern "C" fn settle_doubt(isolate: v8::UnsafeRawIsolatePtr, _: *mut c_void) {
    // SAFETY: V8 calls this as an interrupt of `isolate`.
    unsafe { thread::in_interrupt(isolate, |scope, local: &Local| local.enforce_memory_limit(scope)) }
}

unsafe extern "C" fn near_heap_limit(gauge: *mut c_void, _: usize, initial_limit: usize) -> usize {
    // SAFETY: `watch` registered this pointer.
    unsafe { &*gauge.cast::<Gauge>() }.exhaust();
    initial_limit + HEADROOM_TO_UNWIND
}

/// Also sees the buffers that ops made in Rust, such as the contents of a file, which pass the allocator by.
unsafe extern "C" fn after_collection(
    isolate: v8::UnsafeRawIsolatePtr,
    _: v8::GCType,
    _: v8::GCCallbackFlags,
    gauge: *mut c_void,
) {
    // SAFETY: V8 passes its live isolate, on that isolate's thread, and the pointer that `watch` registered.
    let (mut isolate, gauge) = unsafe { (v8::Isolate::from_raw_isolate_ptr(isolate), &*gauge.cast::<Gauge>()) };
    let usage = isolate.get_heap_statistics();
    gauge.heap.store(usage.used_heap_size(), Relaxed);
    gauge.weigh(usage.external_memory());
}

/// Refuses only what could never fit, because V8 takes some refusals as fatal.
unsafe extern "C" fn allocate(gauge: &Gauge, length: usize) -> *mut c_void {
    if length > gauge.limit {
        gauge.exhaust();
        return std::ptr::null_mut();
    }
    gauge.weigh(gauge.allocated.fetch_add(length, Relaxed) + length);
    // SAFETY: any size may be asked for, and V8 handles null.
    unsafe { libc::calloc(length, 1) }
}

unsafe extern "C" fn free(gauge: &Gauge, data: *mut c_void, length: usize) {
    gauge.allocated.fetch_sub(length, Relaxed);
    // SAFETY: V8 frees only what `allocate` returned, once.
    unsafe { libc::free(data) }
}

unsafe extern "C" fn release(gauge: *const Gauge) {
    // SAFETY: this is the pointer from `create_params`, which V8 gives back once.
    drop(unsafe { Arc::from_raw(gauge) });
}
