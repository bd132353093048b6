//! The reclass language: settings, syntax, loading, class order, merging and resolving.

pub mod classes;
pub mod loader;
pub mod merge;
pub mod node_files;
mod peer_errors;
pub mod resolve;
pub mod settings;
pub mod syntax;
