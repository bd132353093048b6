//! Finds templates by name. No name, and no symbolic link, leads out of the template path.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, SourceFile};
use crate::util::sync::lock_mutex;
use crate::value::Field;
use crate::value::workspace::Workspace;

/// Reads each template once, for all threads.
pub struct TemplateLoader<'a> {
    workspace: &'a Workspace,
    directories: Vec<PathBuf>,
    by_name: Mutex<HashMap<String, Result<Option<Arc<SourceFile>>>>>,
}

impl<'a> TemplateLoader<'a> {
    pub fn new(workspace: &'a Workspace, directories: Vec<PathBuf>) -> Self {
        Self { workspace, directories, by_name: Mutex::default() }
    }

    /// Returns the template `name` from the first directory that contains it.
    pub fn find_template(&self, name: &str) -> Result<Option<Arc<SourceFile>>> {
        lock_mutex(&self.by_name).entry(name.to_owned()).or_insert_with(|| self.read_template(name)).clone()
    }

    /// Returns the template whose name is the value of `field`.
    pub fn require_template(&self, field: &Field) -> Result<Arc<SourceFile>> {
        let name = field.read_string()?;
        let add_origin = |errors: Diagnostics| -> Diagnostics {
            errors.into_iter().map(|error| error.with_origin(field.origin)).collect()
        };
        self.find_template(name).map_err(add_origin)?.ok_or_else(|| {
            let format_directory =
                |directory: &PathBuf| self.workspace.shorten_path(directory).display().to_string();
            let directories: Vec<_> = self.directories.iter().map(format_directory).collect();
            let error =
                Diagnostic::new_error(Code::TemplateNotFound, format!("cannot find the template `{name}`"));
            let sibling_names = self.list_sibling_names(name);
            error
                .with_origin(field.origin)
                .with_help(format!("the search path is {}", directories.join(", ")))
                .with_suggestion(name, sibling_names.iter().map(String::as_str))
                .into()
        })
    }

    /// Returns the source of the template `name`, which the expansion of `main_file` loaded.
    pub fn get_loaded_file(&self, name: &str, main_file: &Arc<SourceFile>) -> Arc<SourceFile> {
        let get_imported = || lock_mutex(&self.by_name).get(name)?.clone().ok()?;
        (name != main_file.path).then(get_imported).flatten().unwrap_or_else(|| main_file.clone())
    }

    /// Returns the templates that have been read so far, sorted by path.
    pub fn list_loaded_templates(&self) -> Vec<Arc<SourceFile>> {
        let mut files: Vec<_> = lock_mutex(&self.by_name).values().flatten().flatten().cloned().collect();
        files.sort_by(|left, right| left.path.cmp(&right.path));
        files
    }

    fn read_template(&self, name: &str) -> Result<Option<Arc<SourceFile>>> {
        let create_path_error = |reason: &str| {
            let message = format!("invalid template name `{name}`: {reason}");
            let help = "add its directory with `--template-path` or the setting `template_path`";
            Err(Diagnostic::new_error(Code::TemplatePath, message).with_help(help).into())
        };
        if !Path::new(name)
            .components()
            .all(|component| matches!(component, Component::Normal(_) | Component::CurDir))
        {
            return create_path_error("expected a relative path without `..` inside the template path");
        }
        let file_system = self.workspace.get_file_system();
        for path in self.directories.iter().map(|directory| directory.join(name)) {
            let is_in_template_path = |canonical_path: &Path| {
                self.directories.iter().any(|directory| {
                    file_system
                        .canonicalize_path(directory)
                        .is_ok_and(|root| canonical_path.starts_with(root))
                })
            };
            match file_system.canonicalize_path(&path) {
                Ok(canonical_path) if !is_in_template_path(&canonical_path) => {
                    return create_path_error("it is a link that leads out of the template path");
                }
                Err(error) if error.kind() == io::ErrorKind::NotADirectory => continue,
                _ => {}
            }
            if let Some(file) = self.workspace.read_optional_file(&path)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    fn list_sibling_names(&self, name: &str) -> Vec<String> {
        let parent = Path::new(name).parent().unwrap_or(Path::new(""));
        let listings = self
            .directories
            .iter()
            .flat_map(|directory| self.workspace.get_file_system().list_directory(&directory.join(parent)));
        listings.flatten().map(|entry| parent.join(entry.name).to_string_lossy().into_owned()).collect()
    }
}
