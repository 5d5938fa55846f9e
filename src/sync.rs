//! Locking between threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even after a panic of its holder. What this crate keeps in one is valid at each step.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
