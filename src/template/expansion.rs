//! A template's output, with a source map to the template's lines.

use std::sync::Arc;

use bumpalo::Bump;
use minijinja::{OutputSpan, OutputSpanKind};

use crate::diagnostic::{Diagnostic, Diagnostics, Origin, Result, SourceFile};
use crate::value::workspace::Workspace;
use crate::value::{Entry, Field, List, LocatedValue, Map, Value, yaml};

/// The output of one template.
pub struct Expansion {
    pub text: String,
    path: String,
    /// The start offset of each output segment, ascending, and the template line that wrote it.
    segments: Vec<(usize, Origin)>,
}

/// Returns the origin of the first non-blank character of `line`.
pub fn locate_line(file: &SourceFile, line: usize) -> Origin {
    let start = file.get_line_origin(line).get_offset();
    let indent = file.text[start..].bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    Origin::new(file.id, start + indent)
}

impl Expansion {
    pub fn new(
        text: String,
        spans: &[OutputSpan],
        main_file: &SourceFile,
        get_source_file: impl Fn(&str) -> Arc<SourceFile>,
    ) -> Self {
        let mut segments = vec![(0, main_file.get_line_origin(1))];
        for span in spans {
            let (file, range) = (get_source_file(span.name()), span.output_range());
            segments.push((range.start, locate_line(&file, span.line())));
            if span.kind() == OutputSpanKind::Raw {
                let breaks = memchr::memchr_iter(b'\n', &text.as_bytes()[range.clone()]);
                let lines = breaks.zip(span.line() + 1..);
                segments
                    .extend(lines.map(|(offset, line)| (range.start + offset + 1, locate_line(&file, line))));
            }
        }
        Self { text, path: main_file.path.clone(), segments }
    }

    /// Reads the text as YAML. Values and errors point into the templates.
    pub fn load_yaml<'a>(&self, workspace: &'a Workspace) -> Result<Field<'a>> {
        let file =
            workspace.get_source_map().add_file(format!("{} (expanded)", self.path), self.text.clone());
        let map_diagnostic = |mut error: Diagnostic| {
            let expanded = error.labels.first().map(|label| label.origin);
            for label in &mut error.labels {
                label.origin = self.map_origin(label.origin);
            }
            error.with_label(expanded.unwrap_or(Origin::BUILT_IN), "as expanded")
        };
        let document = yaml::load_document(workspace.get_arena(), &file)
            .map_err(|errors| errors.into_iter().map(map_diagnostic).collect::<Diagnostics>())?;
        let value = self.map_origins(workspace.get_arena(), document.value);
        Ok(Field::new("", value, self.map_origin(document.origin)))
    }

    fn map_origin(&self, origin: Origin) -> Origin {
        self.segments[self.segments.partition_point(|(start, _)| *start <= origin.get_offset()) - 1].1
    }

    fn map_origins<'a>(&self, arena: &'a Bump, value: Value<'a>) -> Value<'a> {
        let map_item = |item: &LocatedValue<'a>| LocatedValue {
            value: self.map_origins(arena, item.value),
            origin: self.map_origin(item.origin),
        };
        let map_entry = |entry: &Entry<'a>| Entry {
            key: entry.key,
            value: self.map_origins(arena, entry.value),
            origin: self.map_origin(entry.origin),
        };
        match value {
            Value::List(list) => {
                Value::List(List::new(arena, arena.alloc_slice_fill_iter(list.items.iter().map(map_item))))
            }
            Value::Map(map) => {
                Value::Map(Map::new(arena, arena.alloc_slice_fill_iter(map.entries.iter().map(map_entry))))
            }
            scalar => scalar,
        }
    }
}
