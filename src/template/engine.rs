//! Configures MiniJinja, and runs each expansion within the limits.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use minijinja::{AutoEscape, Environment, Error, Output, State, Template, UndefinedBehavior};

use super::expansion::Expansion;
use super::limit_failures::LimitFailures;
use super::loader::TemplateLoader;
use super::node_lookup::{NodeLookup, NodeLookupCache};
use super::options::{MAX_OUTPUT_BYTES, MAX_STEPS, TemplateOptions, UndefinedMode};
use super::rewrite::Header;
use super::runtime::containers::StackExhausted;
use super::runtime::errors::{check_not_null, create_error, create_limit_error, require_valid};
use super::runtime::strings::prepare_for_output;
use super::runtime::types::JinjaValue;
use super::session::{Session, with_session};
use super::{context, error_report, filters, intrinsics, node_objects, rewrite};
use crate::diagnostic::{Code, Diagnostic, Result, SourceFile};
use crate::util::sync::lock_mutex;
use crate::util::{limits, stack};
use crate::value::workspace::Workspace;
use crate::value::{Field, Value};

/// Compiles each template once, for all threads.
pub struct TemplateEngine<'a> {
    environment: Environment<'static>,
    undefined: UndefinedMode,
    loader: TemplateLoader<'a>,
    node_cache: NodeLookupCache,
    globals: context::Globals,
    /// The environment of each template with a `#jinja2:` header, which applies to its includes too.
    header_environments: Mutex<HashMap<String, Arc<Environment<'static>>>>,
    limit_failures: LimitFailures,
}

impl<'a> TemplateEngine<'a> {
    pub fn new(
        workspace: &'a Workspace,
        options: impl Into<TemplateOptions>,
        undefined: UndefinedMode,
    ) -> Self {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_formatter(write_value);
        environment.set_fuel(Some(MAX_STEPS as u64));
        // Only then does an error say which value was undefined.
        environment.set_debug(true);
        environment.set_loader(move |name| {
            let file = with_session(|session| session.loader.find_template(name))?;
            file.map(|file| rewrite::rewrite_template(name, &file.text, undefined)).transpose()
        });
        if undefined == UndefinedMode::Strict {
            environment.set_undefined_behavior(UndefinedBehavior::Strict);
        }
        context::register_filters(&mut environment);
        intrinsics::register_filters(&mut environment);
        filters::register_filters(&mut environment);
        node_objects::register_functions(&mut environment);
        Self {
            globals: context::collect_globals(&environment),
            environment,
            undefined,
            loader: TemplateLoader::new(workspace, options.into().directories),
            node_cache: Default::default(),
            header_environments: Default::default(),
            limit_failures: Default::default(),
        }
    }

    /// Expands the template in the template path that `name` names, with the entries of
    /// `variables`. The text ends in a newline if the template does.
    pub fn expand_named(
        &self,
        name: &Field,
        variables: Value,
        node_lookup: &dyn NodeLookup,
    ) -> Result<String> {
        let file = self.loader.require_template(name)?;
        let name = name.read_string()?;
        if let Some(errors) = self.limit_failures.find_errors(name, variables) {
            return Err(errors);
        }
        let header_parts = rewrite::split_header(&file.text);
        let header = header_parts.map(|(options, _)| Header::parse_options(options, &file)).transpose()?;
        let session = Session::new(&self.loader, variables, Some(node_lookup), &self.node_cache);
        let expanded = self.run_guarded(&file, &session, |variables| {
            let text = match &header {
                Some(header) => {
                    self.get_header_environment(name, header).get_template(name)?.render(variables)
                }
                None => self.environment.get_template(name)?.render(variables),
            };
            Ok((text?, ()))
        });
        let (mut text, ()) = expanded.inspect_err(|errors| {
            if errors.iter().any(|error| error.code == Code::Limit) {
                self.limit_failures.record_errors(name, variables, session.take_read_names(), errors);
            }
        })?;
        if let Some((_, body)) = header_parts {
            Header::restore_trailing_newlines(&rewrite::normalize_newlines(body), &mut text);
        } else if file.text.ends_with(['\n', '\r']) && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(text)
    }

    /// Returns the templates that expansions have read so far, sorted by path.
    pub fn list_loaded_templates(&self) -> Vec<Arc<SourceFile>> {
        self.loader.list_loaded_templates()
    }

    /// The environment for the template `main_name`, whose first line is `header`.
    fn get_header_environment(&self, main_name: &str, header: &Header) -> Arc<Environment<'static>> {
        let create_environment = || {
            let (main_name, header, undefined) = (main_name.to_owned(), header.clone(), self.undefined);
            let mut environment = self.environment.clone();
            environment.clear_templates();
            environment.set_loader(move |name| {
                let Some(file) = with_session(|session| session.loader.find_template(name))? else {
                    return Ok(None);
                };
                let text = rewrite::normalize_newlines(&file.text);
                let source = match rewrite::split_header(&text) {
                    Some((_, body)) if name == main_name => header.translate_source(body, 1)?,
                    _ => header.translate_source(&text, 0)?,
                };
                rewrite::rewrite_template(name, &source, undefined).map(Some)
            });
            Arc::new(environment)
        };
        lock_mutex(&self.header_environments)
            .entry(main_name.to_owned())
            .or_insert_with(create_environment)
            .clone()
    }

    /// Expands `file`, which may be outside the template path, exactly as Jinja2 does.
    pub fn expand_file(&self, file: &Arc<SourceFile>, variables: Value) -> Result<Expansion> {
        let session = Session::new(&self.loader, variables, None, &self.node_cache);
        let (text, spans) = self.run_guarded(file, &session, |variables| {
            let source = rewrite::rewrite_template(&file.path, &file.text, self.undefined)?;
            let template: Template = self.environment.template_from_named_str(&file.path, &source)?;
            template.render_with_spans(variables)
        })?;
        Ok(Expansion::new(text, &spans, file, |name| self.loader.get_loaded_file(name, file)))
    }

    fn run_guarded<T>(
        &self,
        file: &Arc<SourceFile>,
        session: &Session,
        render: impl FnOnce(JinjaValue) -> Result<(String, T), Error>,
    ) -> Result<(String, T)> {
        // A panic in the engine fails this template only: the process may be a Salt master.
        let render_guarded = |variables| {
            let root = context::create_root(variables, &self.globals);
            let outcome = catch_unwind(AssertUnwindSafe(|| render(root)));
            outcome.unwrap_or_else(|payload| {
                if payload.is::<StackExhausted>() {
                    return Err(create_limit_error(limits::MAX_NESTING_DEPTH, "levels of nesting"));
                }
                Err(create_error("internal error in the template engine"))
            })
        };
        // The engine recurses through syntax trees, macros and includes, with large frames.
        let (rendered, lookup_errors) = stack::run_on_large_stack(|| session.run_expansion(render_guarded));
        let convert_error = |error: &Error| {
            error_report::convert_error(error, file, |name| self.loader.get_loaded_file(name, file))
        };
        match (rendered, lookup_errors) {
            (Ok((text, _)), None) if text.len() > MAX_OUTPUT_BYTES => {
                let unit = format!("bytes from the template {}", file.path);
                Err(crate::diagnostic::create_limit_error(MAX_OUTPUT_BYTES, &unit)
                    .with_origin(file.get_line_origin(1))
                    .into())
            }
            (Ok(rendered), None) => Ok(rendered),
            (Err(error), None) => Err(convert_error(&error).into()),
            (rendered, Some(lookup_errors)) => {
                let first_label =
                    rendered.err().and_then(|error| convert_error(&error).labels.into_iter().next());
                let origin = first_label.map_or(file.get_line_origin(1), |label| label.origin);
                let add_origin = |error: Diagnostic| error.with_label(origin, "needed here");
                Err(lookup_errors.into_iter().map(add_origin).collect())
            }
        }
    }
}

/// Writes `{{ value }}`.
fn write_value(output: &mut Output, state: &mut State, value: &JinjaValue) -> Result<(), Error> {
    check_not_null(state, require_valid(value)?)?;
    let value = prepare_for_output(state, value.clone())?;
    minijinja::escape_formatter(output, state, &value)
}
