//! Settings for templated models.

use std::path::PathBuf;

use super::Settings;
use crate::template::TemplateOptions;

/// The lab descriptors, variables and template directories of a templated model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelSettings {
    pub pdf: Option<PathBuf>,
    pub idf: Option<PathBuf>,
    /// Files that set top-level keys of `conf`; later ones take precedence.
    pub vars: Vec<PathBuf>,
    /// Directories that are searched for templates after `templates/`.
    pub template_path: Vec<PathBuf>,
    /// The node whose `reclass:storage:node` lists more nodes.
    pub generate_from: Option<String>,
}

impl ModelSettings {
    /// Returns whether `.yml.j2` files are nodes and classes. Otherwise they are ignored, as in reclass.
    pub fn is_templated(&self) -> bool {
        self.pdf.is_some() || self.idf.is_some() || !self.vars.is_empty()
    }
}

impl Settings {
    /// Iterates over the template directories in search order.
    pub fn iter_template_directories(&self) -> impl Iterator<Item = PathBuf> {
        std::iter::once(self.base.join("templates")).chain(self.model.template_path.iter().cloned())
    }
}

impl From<&Settings> for TemplateOptions {
    fn from(settings: &Settings) -> Self {
        Self {
            directories: settings.iter_template_directories().collect(),
            pdf: settings.model.pdf.clone(),
            idf: settings.model.idf.clone(),
            variable_files: settings.model.vars.clone(),
            decryption_mode: settings.review.get_decryption_mode(),
        }
    }
}
