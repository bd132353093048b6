//! Jinja2 templates, on MiniJinja. `docs/templates.md` lists the differences.
//!
//! MiniJinja's values are immutable and its operators have no hooks, so each template is rewritten
//! when it is loaded, to use this module's containers and operators.
//!
//! A module imports only from earlier layers, and no files import one another. `tests.rs` checks both.
//!
//! 1. `options`: options and limits
//! 2. `runtime`: Python's data model
//! 3. `rewrite`: the source-to-source translation
//! 4. `loader`, `node_lookup`: access to template files and to other nodes
//! 5. `session`: the state of one expansion
//! 6. `methods`: Python's methods
//! 7. `operators`: Python's operators
//! 8. `filters`, `node_objects`, `intrinsics`, `context`: the functions that templates call
//! 9. `expansion`, `limit_failures`: results of an expansion
//! 10. `error_report`: errors as diagnostics
//! 11. `engine`: the entry point for node files
//! 12. `model`: the entry point for `.yml.j2` nodes and classes

mod context;
mod engine;
mod error_report;
mod expansion;
mod filters;
mod intrinsics;
mod limit_failures;
mod loader;
mod methods;
mod model;
mod node_lookup;
mod node_objects;
mod operators;
mod options;
mod rewrite;
mod runtime;
mod session;
#[cfg(test)]
mod tests;

pub use engine::TemplateEngine;
pub use loader::TemplateLoader;
pub use model::TemplatedModel;
pub use node_lookup::{NodeLookup, NodeSection};
pub use options::{TemplateOptions, UndefinedMode, get_default_idf_path};
pub use runtime::address::Address;
pub use runtime::encrypted::has_read_marker;
