//! The output directory that `render` writes.

pub mod directory;
mod file_index;
pub mod manifest;
pub mod output_path;
pub mod render;
