//! General-purpose code that depends on no other module of this crate.

pub mod atomic_write;
pub mod collections;
pub mod diagram_labels;
pub mod directory_lock;
pub mod dns;
pub mod file_system;
pub mod ip;
pub mod limits;
pub mod parallel;
pub mod stack;
pub mod sync;
