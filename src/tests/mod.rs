//! Tests that run the whole engine on an in-memory inventory, and the support that unit tests share.

mod conformance;
mod host_diagnostics;
mod masking;
pub(crate) mod memory_file_system;
pub(crate) mod support;
