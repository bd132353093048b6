//! Stack growth for recursion whose depth depends on the input.

/// The stack size of a worker thread. The kernel commits its pages only when they are used.
pub(super) const WORKER_STACK_BYTES: usize = 24 << 20;

/// Runs one level of a recursion, on a new stack segment if less than 512 KiB of stack is free.
#[inline]
pub fn grow_stack_if_needed<R>(operation: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(512 << 10, 4 << 20, operation)
}

/// Runs `operation` with at least 16 MiB of free stack. On a worker thread this needs no allocation.
pub fn run_on_large_stack<R>(operation: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(16 << 20, WORKER_STACK_BYTES, operation)
}
