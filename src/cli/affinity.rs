//! Moves each new worker thread off the CPU core of its parent.
//!
//! Linux in a virtual machine can leave a new thread on its parent's core for 10 ms while another core is
//! idle, which is as long as a small command takes. `docs/performance.md` has the measurement.

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::util::parallel::{WORKER_MIGRATION, WorkerMigration};

/// Enables the migration for all worker threads of this process.
pub fn enable_worker_migration() {
    WORKER_MIGRATION.get_or_init(|| WorkerMigration { get_current_core: sched_getcpu, leave_core });
}

/// Moves this thread off `core` once, and then restores its affinity. A failure only costs time.
fn leave_core(core: usize) {
    if sched_getcpu() != core || core >= CpuSet::MAX_CPU {
        return;
    }
    let Ok(allowed_cores) = sched_getaffinity(None) else { return };
    let mut other_cores = allowed_cores;
    other_cores.unset(core);
    if sched_setaffinity(None, &other_cores).is_ok() {
        let _ = sched_setaffinity(None, &allowed_cores);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn migration_restores_the_affinity() {
        let expected_cores = sched_getaffinity(None).unwrap();
        leave_core(sched_getcpu());
        assert_eq!(sched_getaffinity(None).unwrap(), expected_cores);
    }
}
