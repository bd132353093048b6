//! Read-only analyses of an inventory: explain, diff, find, the lints and the HTML report. All of
//! them mask secrets. `rename` also writes the edits that it has verified.

pub mod diff;
pub mod explain;
pub mod find;
pub mod format;
pub mod html_report;
pub mod lint;
mod pillar_filter;
pub mod rename;
