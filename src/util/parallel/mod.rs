//! Distributes work over threads, and returns the results in input order.
//!
//! Threads are scoped to one call. Without a pool, the process can fork between calls, as Salt
//! does, and a worker can block on a value that another worker is computing.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, OnceLock, PoisonError};
use std::thread::{self, Scope};

use super::stack::{WORKER_STACK_BYTES, run_on_large_stack};
use super::sync::lock_mutex;

const MAX_BATCH_SIZE: usize = 8;
/// With more than one, a thread can start a batch while an earlier batch is unfinished.
const UNFLUSHED_BATCHES_PER_THREAD: usize = 2;
/// Starting a thread costs about as much as reading a few small files.
const QUEUED_ITEMS_PER_THREAD: usize = 4;

/// Set only by the command, which owns its process. A host process such as Salt keeps its own scheduling.
pub static WORKER_MIGRATION: OnceLock<WorkerMigration> = OnceLock::new();

/// The functions that move a new worker thread off the CPU core of its parent.
pub struct WorkerMigration {
    /// Called on the parent thread.
    pub get_current_core: fn() -> usize,
    /// Called on the worker thread, with the parent's core.
    pub leave_core: fn(usize),
}

/// The maximum number of threads for one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parallelism(Option<NonZeroUsize>);

impl Parallelism {
    /// A `thread_count` of `None` means one thread per core.
    pub fn new(thread_count: Option<NonZeroUsize>) -> Self {
        Self(thread_count)
    }

    fn get_thread_count(self, item_count: usize) -> usize {
        // Cached, because `available_parallelism` reads several cgroup files.
        static CORE_COUNT: LazyLock<Option<NonZeroUsize>> =
            LazyLock::new(|| thread::available_parallelism().ok());
        if item_count < 2 {
            return 1;
        }
        let max_thread_count = self.0.or_else(|| *CORE_COUNT);
        max_thread_count.map_or(1, NonZeroUsize::get).min(item_count)
    }

    /// Returns the result of `map_item` for each of `items`.
    pub fn map_items<T: Sync, R: Send>(self, items: &[T], map_item: impl Fn(&T) -> R + Sync) -> Vec<R> {
        self.map_items_with_state(items, || (), |(), item| map_item(item))
    }

    /// Like [`Self::map_items`], with one state from `create_state` for each thread.
    pub fn map_items_with_state<T: Sync, S, R: Send>(
        self,
        items: &[T],
        create_state: impl Fn() -> S + Sync,
        map_item: impl Fn(&mut S, &T) -> R + Sync,
    ) -> Vec<R> {
        let batches = Batches::new(items, self);
        let batch_results = Mutex::new(Vec::new());
        batches.run_workers(|| {
            let mut state = create_state();
            while let Some((batch_index, batch)) = batches.take_next_batch() {
                let results: Vec<R> = batch.iter().map(|item| map_item(&mut state, item)).collect();
                lock_mutex(&batch_results).push((batch_index, results));
            }
        });
        let mut batch_results = batch_results.into_inner().unwrap_or_else(PoisonError::into_inner);
        batch_results.sort_unstable_by_key(|(batch_index, _)| *batch_index);
        batch_results.into_iter().flat_map(|(_, results)| results).collect()
    }

    /// Calls `visit_item` on each of `items` and on every item that it returns, in unspecified
    /// order. Additional threads start only when the queue grows.
    pub fn process_work_queue<T: Send>(self, items: Vec<T>, visit_item: impl Fn(T) -> Vec<T> + Sync) {
        if !items.is_empty() {
            let queue = Mutex::new(WorkQueue { items, thread_count: 1 });
            thread::scope(|scope| self.drain_work_queue(scope, &queue, &visit_item));
        }
    }

    fn drain_work_queue<'s, T: Send>(
        self,
        scope: &'s Scope<'s, '_>,
        queue: &'s Mutex<WorkQueue<T>>,
        visit_item: &'s (impl Fn(T) -> Vec<T> + Sync),
    ) {
        let mut new_items = Vec::new();
        loop {
            let mut guard = lock_mutex(queue);
            guard.items.append(&mut new_items);
            let Some(item) = guard.items.pop() else {
                guard.thread_count -= 1;
                return;
            };
            let target_thread_count = self.get_thread_count(1 + guard.items.len() / QUEUED_ITEMS_PER_THREAD);
            let should_spawn = guard.thread_count < target_thread_count;
            guard.thread_count += usize::from(should_spawn);
            drop(guard);
            if should_spawn {
                spawn_worker(scope, move || self.drain_work_queue(scope, queue, visit_item));
            }
            new_items = visit_item(item);
        }
    }

    /// Calls `process_item` on each item of a batch, with the thread's state and the batch's
    /// buffer, and then `flush_buffer` on that buffer.
    ///
    /// Flushes run one at a time in item order, and only a few buffers per thread are in memory.
    /// If `flush_buffer` returns `false`, the remaining batches are cancelled.
    pub fn stream_batches<T: Sync, S: Default, B: Default + Send>(
        self,
        items: &[T],
        process_item: impl Fn(&mut S, &mut B, &T) + Sync,
        flush_buffer: impl FnMut(&mut B) -> bool + Send,
    ) {
        let batches = Batches::new(items, self);
        let max_unflushed_count = batches.thread_count * UNFLUSHED_BATCHES_PER_THREAD;
        let queue = Mutex::new(FlushQueue::default());
        let queue_changed = Condvar::new();
        let flush_buffer = Mutex::new(flush_buffer);
        batches.run_workers(|| {
            let _panic_guard = PanicGuard(|| {
                lock_mutex(&queue).is_cancelled = true;
                queue_changed.notify_all();
            });
            let mut state = S::default();
            while let Some((batch_index, batch)) = batches.take_next_batch() {
                let must_wait = |queue: &mut FlushQueue<B>| {
                    !queue.is_cancelled && batch_index >= queue.next_index + max_unflushed_count
                };
                let mut guard = queue_changed
                    .wait_while(lock_mutex(&queue), must_wait)
                    .unwrap_or_else(PoisonError::into_inner);
                if guard.is_cancelled {
                    return;
                }
                let mut buffer = guard.free_buffers.pop().unwrap_or_default();
                drop(guard);
                for item in batch {
                    process_item(&mut state, &mut buffer, item);
                }
                guard = lock_mutex(&queue);
                guard.completed_buffers.insert(batch_index, buffer);
                while let Some(mut next_buffer) = guard.take_next_buffer() {
                    drop(guard);
                    let should_continue = lock_mutex(&flush_buffer)(&mut next_buffer);
                    guard = lock_mutex(&queue);
                    guard.next_index += 1;
                    guard.is_cancelled |= !should_continue;
                    guard.free_buffers.push(next_buffer);
                    queue_changed.notify_all();
                }
            }
        });
    }
}

fn spawn_worker<'s>(scope: &'s Scope<'s, '_>, worker: impl FnOnce() + Send + 's) {
    let migration = WORKER_MIGRATION.get().map(|hooks| (hooks.leave_core, (hooks.get_current_core)()));
    let run_worker = move || {
        if let Some((leave_core, parent_core)) = migration {
            leave_core(parent_core);
        }
        worker();
    };
    // If the system cannot create a thread, the existing threads process all the items.
    let _ = thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn_scoped(scope, run_worker);
    if migration.is_some() {
        // The worker must run before it can migrate.
        thread::yield_now();
    }
}

/// The unvisited items of [`Parallelism::process_work_queue`].
struct WorkQueue<T> {
    items: Vec<T>,
    thread_count: usize,
}

/// Orders the buffers of [`Parallelism::stream_batches`] for flushing.
#[derive(Default)]
struct FlushQueue<B> {
    /// The batch to flush next. It is incremented after the flush, so flushes never overlap.
    next_index: usize,
    is_cancelled: bool,
    /// Unflushed buffers by batch index.
    completed_buffers: BTreeMap<usize, B>,
    /// Flushed buffers, whose allocations are reused.
    free_buffers: Vec<B>,
}

impl<B> FlushQueue<B> {
    fn take_next_buffer(&mut self) -> Option<B> {
        if self.is_cancelled {
            return None;
        }
        self.completed_buffers.remove(&self.next_index)
    }
}

/// Calls its function if it is dropped during a panic.
struct PanicGuard<F: Fn()>(F);

impl<F: Fn()> Drop for PanicGuard<F> {
    fn drop(&mut self) {
        if thread::panicking() {
            (self.0)();
        }
    }
}

/// Splits `items` into batches, each of which is taken by one thread.
struct Batches<'i, T> {
    items: &'i [T],
    thread_count: usize,
    batch_size: usize,
    next_index: AtomicUsize,
}

impl<'i, T: Sync> Batches<'i, T> {
    fn new(items: &'i [T], parallelism: Parallelism) -> Self {
        let thread_count = parallelism.get_thread_count(items.len());
        let batch_size = (items.len() / (thread_count * 16)).clamp(1, MAX_BATCH_SIZE);
        Self { items, thread_count, batch_size, next_index: AtomicUsize::new(0) }
    }

    fn take_next_batch(&self) -> Option<(usize, &'i [T])> {
        let batch_index = self.next_index.fetch_add(1, Ordering::Relaxed);
        let batch = self.items.chunks(self.batch_size).nth(batch_index)?;
        Some((batch_index, batch))
    }

    /// Runs `worker` on `thread_count` threads, including the current one.
    fn run_workers(&self, worker: impl Fn() + Sync) {
        thread::scope(|scope| {
            for _ in 1..self.thread_count {
                spawn_worker(scope, &worker);
            }
            run_on_large_stack(&worker);
        });
    }
}
