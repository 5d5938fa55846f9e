//! Embeds what the build script made.

use ase_runtime_core::Image;

#[repr(C, align(16))]
struct Aligned<T: ?Sized>(T);

/// V8 copies data that is not aligned.
macro_rules! aligned {
    ($path:expr) => {{
        static DATA: &Aligned<[u8]> = &Aligned(*include_bytes!($path));
        &DATA.0
    }};
}

pub(crate) static IMAGE: Image = Image {
    snapshot: aligned!(concat!(env!("OUT_DIR"), "/snapshot.bin")),
    scripts: include!(concat!(env!("OUT_DIR"), "/scripts.rs")),
    modules: include!(concat!(env!("OUT_DIR"), "/modules.rs")),
    code_cache: include!(concat!(env!("OUT_DIR"), "/code_cache.rs")),
};
