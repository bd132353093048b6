//! The public API, which `lib.rs` re-exports.
//!
//! Internal values borrow from arenas. This module converts them into owned values, so that no
//! lifetime, arena or third-party type appears in a public signature.

mod convert;
mod error;
mod inventory;
mod node;
mod options;
#[cfg(test)]
mod tests;
mod value;

pub use error::Error;
pub use inventory::Inventory;
pub use node::Node;
pub use options::Options;
pub use value::Value;
