//! The program `ase`.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod memory;

fn main() {
    // SAFETY: no other thread exists yet.
    unsafe { ase_host::cli::main() }
}
