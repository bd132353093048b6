//! The flags for templated models, which every command accepts.

use std::path::PathBuf;

use super::context::to_absolute_path;
use crate::diagnostic::Result;
use crate::engine::settings::Settings;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Templated models")]
pub struct ModelFlags {
    /// A Pharos pod descriptor, which .yml.j2 nodes and classes see as `conf`
    #[arg(long, global = true, value_name = "FILE")]
    pub pdf: Option<PathBuf>,
    /// Its installer descriptor, `conf.idf` [default: idf-<name> beside the PDF]
    #[arg(long, global = true, value_name = "FILE")]
    pub idf: Option<PathBuf>,
    /// Sets top-level keys of `conf`; may be repeated, and later files override earlier ones
    #[arg(long, global = true, value_name = "FILE")]
    vars: Vec<PathBuf>,
    /// A directory to search for templates after templates/; may be repeated
    #[arg(long, global = true, value_name = "DIR")]
    template_path: Vec<PathBuf>,
    /// Generates nodes from this node's reclass:storage:node entries
    #[arg(long, global = true, value_name = "NODE")]
    generate_from: Option<String>,
}

impl ModelFlags {
    /// Appends the repeatable flags to their settings, and replaces the settings of the other flags.
    pub fn apply_to_settings(&self, settings: &mut Settings) -> Result<()> {
        let model = &mut settings.model;
        if let Some(pdf) = &self.pdf {
            // The IDF in the settings belongs to the PDF in the settings.
            if model.pdf.is_some() {
                model.idf = None;
            }
            model.pdf = Some(to_absolute_path(pdf)?);
        }
        if let Some(idf) = &self.idf {
            model.idf = Some(to_absolute_path(idf)?);
        }
        for path in &self.vars {
            model.vars.push(to_absolute_path(path)?);
        }
        for path in &self.template_path {
            model.template_path.push(to_absolute_path(path)?);
        }
        if let Some(node_name) = &self.generate_from {
            model.generate_from = Some(node_name.clone());
        }
        Ok(())
    }
}
