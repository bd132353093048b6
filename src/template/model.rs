//! Templated models: `conf`, and the node and class files that are expanded with it.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::engine::TemplateEngine;
use super::expansion::Expansion;
use super::options::{TemplateOptions, UndefinedMode, get_default_idf_path};
use super::runtime::encrypted::has_read_marker;
use crate::diagnostic::{CachedResult, Code, Diagnostic, Diagnostics, Result, SourceFile};
use crate::encryption::{DecryptionMode, eyaml};
use crate::value::workspace::Workspace;
use crate::value::{Entry, Field, Key, Value, yaml};

/// Expands `.yml.j2` files with the variable `conf`.
pub struct TemplatedModel<'a> {
    workspace: &'a Workspace,
    engine: TemplateEngine<'a>,
    conf: IndexMap<Key<'a>, Entry<'a>>,
    /// The help text for an undefined value, which names the source of `conf`.
    conf_help: String,
    decryption_mode: DecryptionMode,
    /// `conf` with its eyaml values decrypted, once a template has needed one.
    decrypted_conf: OnceLock<Result<Value<'a>>>,
}

impl<'a> TemplatedModel<'a> {
    /// Builds `conf` from the PDF, the IDF and each file of variables, in that order.
    pub fn open(workspace: &'a Workspace, options: impl Into<TemplateOptions>) -> Result<Self> {
        let options = options.into();
        let engine = TemplateEngine::new(workspace, options.clone(), UndefinedMode::Lenient);
        let conf_help = "`conf` has no PDF; name one with `--pdf`".to_owned();
        let mut model = Self {
            workspace,
            engine,
            conf: IndexMap::new(),
            conf_help,
            decryption_mode: options.decryption_mode,
            decrypted_conf: OnceLock::new(),
        };
        let format_path = |path: &Path| workspace.shorten_path(path).display().to_string();
        if let Some(pdf) = &options.pdf {
            model.set_keys(&yaml::read_document(workspace, pdf)?)?;
        }
        if let Some(path) = options.idf.clone().or(options.pdf.as_deref().map(get_default_idf_path)) {
            let file = match options.idf {
                Some(_) => Some(workspace.read_file(&path)?),
                None => workspace.read_optional_file(&path)?,
            };
            model.conf_help = match file {
                Some(file) => {
                    model.set_idf(&file)?;
                    format!("`conf.idf` is the IDF {}, which may lack this key", format_path(&path))
                }
                None => format!("there is no IDF {}; name it with `--idf`", format_path(&path)),
            };
        }
        for path in &options.variable_files {
            let document = if path.extension().is_some_and(|extension| extension == "j2") {
                model.load_document(&workspace.read_file(path)?)?
            } else {
                yaml::read_document(workspace, path)?
            };
            model.set_keys(&document)?;
        }
        Ok(model)
    }

    fn set_keys(&mut self, document: &Field<'a>) -> Result<()> {
        document.read_dict()?;
        self.decrypted_conf.take();
        self.conf.extend(document.value.as_entries().iter().map(|entry| (entry.key, *entry)));
        Ok(())
    }

    fn set_idf(&mut self, file: &SourceFile) -> Result<()> {
        let arena = self.workspace.get_arena();
        let Field { value, origin, .. } =
            yaml::load_document(arena, file)?.read_dict()?.require_field("idf")?;
        let key = Key::new(arena, "idf");
        self.conf.insert(key, Entry { key, value, origin });
        Ok(())
    }

    /// Returns the output of the template `file`.
    pub fn expand_template(&self, file: &Arc<SourceFile>) -> Result<String> {
        Ok(self.expand_with_conf(file)?.text)
    }

    /// Expands the template `file`, and parses its output as YAML.
    pub fn load_document(&self, file: &Arc<SourceFile>) -> Result<Field<'a>> {
        self.expand_with_conf(file)?.load_yaml(self.workspace)
    }

    /// Decrypts the eyaml values of `conf` only if the template `file` reads one.
    fn expand_with_conf(&self, file: &Arc<SourceFile>) -> Result<Expansion> {
        let arena = self.workspace.get_arena();
        let conf = Value::from_entries(arena, self.conf.values().copied());
        if !eyaml::contains_ciphertext(conf) {
            return self.expand_file(file, conf);
        }
        let result = self.expand_file(file, eyaml::replace_with_markers(arena, conf));
        if !has_read_marker(result.as_ref().map(|expansion| expansion.text.as_str())) {
            return result;
        }
        let first_label = result.err().and_then(|errors| errors.first()?.labels.first().cloned());
        let origin = first_label.map_or(file.get_line_origin(1), |label| label.origin);
        let add_origin = |error: Diagnostic| error.with_label(origin, "needed here");
        let decrypted_conf =
            self.decrypted_conf.get_or_init(|| eyaml::decrypt_document(arena, conf, self.decryption_mode));
        let decrypted_conf = decrypted_conf
            .as_result()
            .map_err(|errors| errors.into_iter().map(add_origin).collect::<Diagnostics>())?;
        self.expand_file(file, *decrypted_conf)
    }

    fn expand_file(&self, file: &Arc<SourceFile>, conf: Value) -> Result<Expansion> {
        let variables = Value::new_map(self.workspace.get_arena(), [("conf", conf)]);
        let add_conf_help = |error: Diagnostic| match error.code {
            Code::TemplateUndefined => error.with_help(&self.conf_help),
            _ => error,
        };
        let expansion = self.engine.expand_file(file, variables);
        expansion.map_err(|errors| errors.into_iter().map(add_conf_help).collect::<Diagnostics>())
    }
}
