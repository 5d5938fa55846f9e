//! The program `ase`.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // SAFETY: no other thread exists yet.
    unsafe { ase_host::cli::main() }
}
