//! Reads a CSV file as spreadsheets save it: with any common delimiter, title rows and empty rows.

use bumpalo::Bump;

use crate::diagnostic::{Code, Diagnostic, Origin, Result, SourceFile};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// A row that is not empty. Its cells have no surrounding whitespace.
pub struct Row<'a> {
    pub cells: Vec<&'a str>,
    pub origin: Origin,
    has_unclosed_quote: bool,
}

pub struct Table<'a> {
    pub header: Row<'a>,
    /// Each has at least as many cells as `header`.
    pub rows: Vec<Row<'a>>,
}

impl<'a> Table<'a> {
    /// Parses `file`. The header is the first row that `is_header` accepts, with the delimiter that splits it
    /// into the most cells.
    pub fn parse_file(
        arena: &'a Bump,
        file: &SourceFile,
        is_header: impl Fn(&[&str]) -> bool,
    ) -> Result<Self> {
        let candidates = DELIMITERS.into_iter().rev().filter_map(|delimiter| {
            let mut rows = parse_rows(arena, file, delimiter).skip_while(|row| !is_header(&row.cells));
            Some((rows.next()?, rows))
        });
        let Some((mut header, rows)) = candidates.max_by_key(|(header, _)| header.cells.len()) else {
            let message = format!("{} has no header row with a column of node names", file.path);
            let help = "add a header such as `name` or `hostname`, or select the column with `--name COLUMN`";
            return Err(Diagnostic::new_error(Code::MissingKey, message).with_help(help).into());
        };
        while header.cells.pop_if(|cell| cell.is_empty()).is_some() {}
        // Concatenated exports repeat the header.
        let rows: Vec<_> = rows.filter(|row| !row.cells.starts_with(&header.cells)).collect();
        if rows.is_empty() {
            return Err(header.create_error("the table has no rows below its header").into());
        }
        for row in &rows {
            check_row(row, &header)?;
        }
        Ok(Self { header, rows })
    }
}

impl Row<'_> {
    pub fn create_error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new_error(Code::BadStructure, message).with_origin(self.origin)
    }
}

fn parse_rows<'a>(arena: &'a Bump, file: &SourceFile, delimiter: u8) -> impl Iterator<Item = Row<'a>> {
    let mut reader = ::csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(file.text.as_bytes());
    let mut record = ::csv::StringRecord::new();
    let rows = std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        // Reading UTF-8 text from memory with `flexible` has no errors.
        reader.read_record(&mut record).ok().filter(|&has_record| has_record)?;
        let end = reader.position().byte() as usize;
        let text = file.text[start..end].trim_start_matches(['\r', '\n']);
        let is_multiline = record.iter().any(|cell| cell.contains(['\r', '\n']));
        Some(Row {
            cells: record
                .iter()
                .map(|cell| &*arena.alloc_str(&trim_cell(cell).replace("\r\n", "\n")))
                .collect(),
            origin: Origin::new(file.id, end - text.len()),
            has_unclosed_quote: is_multiline && text.matches('"').count() % 2 == 1,
        })
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
}

fn trim_cell(cell: &str) -> &str {
    cell.trim_matches(|character: char| {
        character.is_whitespace() || matches!(character, '\u{200b}' | '\u{feff}')
    })
}

fn check_row(row: &Row, header: &Row) -> Result<(), Diagnostic> {
    if row.has_unclosed_quote {
        return Err(row.create_error("a quoted cell has no closing `\"`"));
    }
    if row.cells.len() < header.cells.len() {
        let message = format!("the row has {} cells: expected {}", row.cells.len(), header.cells.len());
        return Err(row
            .create_error(message)
            .with_help("add the delimiters of its empty cells, or remove the row"));
    }
    let lacks_header = |index: usize| header.cells.get(index).is_none_or(|title| title.is_empty());
    match (0..row.cells.len()).find(|&index| !row.cells[index].is_empty() && lacks_header(index)) {
        Some(index) => Err(row
            .create_error(format!("column {} has a value but no header", index + 1))
            .with_help("add a header, or quote the cell that contains the delimiter")),
        None => Ok(()),
    }
}
