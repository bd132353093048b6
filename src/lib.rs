//! Renders reclass inventories.
//!
//! Open an [`Inventory`] with [`Options`], and render a [`Node`] or a Salt pillar. Results are owned
//! [`Value`]s that implement `serde::Serialize`. An [`Error`] has its secrets masked.
//!
//! ```
//! use reclassify::{Inventory, Options};
//!
//! // Without `with_file`, the files are read from the directory `example`.
//! let options = Options::new()
//!     .with_file("classes/web.yml", "parameters: {port: 80, url: 'http://localhost:${port}'}")
//!     .with_file("nodes/web1.yml", "{classes: [web], parameters: {port: 8080}}");
//! let node = Inventory::open("example", options)?.render_node("web1")?;
//!
//! assert_eq!(node.get_parameters().get_member("url"), Some(&"http://localhost:8080".into()));
//! # Ok::<(), reclassify::Error>(())
//! ```
//!
//! The default feature `cli` adds the command and its dependencies. Apart from the command, the library
//! never prints or exits. `docs/architecture.md` describes the private modules.

#![deny(missing_docs)]
// Parts of the remaining modules serve only the command.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod adapters;
#[cfg(feature = "cli")]
mod analysis;
mod api;
#[cfg(feature = "cli")]
mod cli;
mod diagnostic;
mod encryption;
mod engine;
mod inventory;
mod k3s;
#[cfg(feature = "cli")]
mod lsp;
mod network;
#[cfg(feature = "cli")]
mod scaffold;
mod secrets;
mod template;
mod util;
mod value;

#[cfg(test)]
mod tests;

pub use api::{Error, Inventory, Node, Options, Value};

/// Runs the `reclassify` command and returns its exit status. `arguments` starts with the program name.
///
/// The command does not free its memory, so call this once in a process.
#[cfg(feature = "cli")]
pub fn run_command_line(arguments: Vec<std::ffi::OsString>) -> u8 {
    cli::run(arguments)
}

/// Runs the example in `docs/rust.md` as a doc test.
#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct ManualExample;
