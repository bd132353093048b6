//! Reads a table that has a row for each node.

use std::ops::RangeInclusive;

use bumpalo::Bump;
use foldhash::HashMap;

use super::columns::{Column, ColumnKind};
use super::table::{Row, Table};
use super::{TableContent, parse_address};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::network::lab::parse_mac;
use crate::scaffold::import::addresses::{DEFAULT_SPACE, SourceAddress};
use crate::scaffold::import::entity::{ImportedEntity, check_node_name, create_name_segment};
use crate::value::Value;

/// The class of every node.
const COMMON_CLASS: &str = "common";
/// The separators of several classes or addresses in one cell.
const LIST_SEPARATORS: [char; 3] = [',', ';', '\n'];
const COMBINING_ACCENTS: RangeInclusive<char> = '\u{300}'..='\u{36f}';

/// Returns a node for each row, or an error for each invalid row.
pub fn read_nodes<'a>(arena: &'a Bump, table: &Table<'a>, columns: &'a [Column]) -> Result<TableContent<'a>> {
    check_class_values(table, columns)?;
    let mut content = TableContent::default();
    let typed_columns = find_typed_columns(table, columns, &mut content.warnings);
    let mut errors = Diagnostics::default();
    let mut first_origins = HashMap::default();
    for row in &table.rows {
        let first_address_index = content.addresses.len();
        let Some(node) = errors.collect_errors(read_node(arena, row, columns, &typed_columns)) else {
            continue;
        };
        errors.collect_errors(read_addresses(arena, row, columns, &mut content));
        let mut identifiers = vec![(Code::DuplicateName, node.name.to_lowercase())];
        let addresses = &content.addresses[first_address_index..];
        identifiers.extend(addresses.iter().map(|source| (Code::AddressTwice, source.address.to_string())));
        let macs = content.links[first_address_index..].iter().flatten();
        identifiers.extend(macs.map(|(_, mac)| (Code::DuplicateMac, mac.to_string())));
        for (code, identifier) in identifiers {
            let message = format!("`{identifier}` occurs twice");
            if let Some(first_origin) = first_origins.insert((code.as_str(), identifier), row.origin) {
                errors.push(
                    Diagnostic::new_error(code, message).with_origin(row.origin).with_origin(first_origin),
                );
            }
        }
        content.nodes.push(node);
    }
    errors.check_errors()?;
    Ok(content)
}

/// Returns whether each column has only integers and booleans. Warns of a parameter that also has text.
fn find_typed_columns(table: &Table, columns: &[Column], warnings: &mut Diagnostics) -> Vec<bool> {
    let mut typed_columns = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let is_typed = |row: &Row| parse_typed_cell(row.cells[index]).is_some();
        let text_row = table.rows.iter().find(|row| !row.cells[index].is_empty() && !is_typed(row));
        if let Some(row) = text_row
            && column.kind == ColumnKind::Parameter
            && table.rows.iter().any(is_typed)
        {
            let message = format!(
                "`{}` is text in every node, because it is not an integer or boolean in this row",
                column.key
            );
            warnings.push(Diagnostic::new_warning(Code::BadStructure, message).with_origin(row.origin));
        }
        typed_columns.push(text_row.is_none());
    }
    typed_columns
}

/// Fails if two values of a class column differ by more than case and would be the same class, or if a value
/// has a character that makes equal-looking names differ.
fn check_class_values(table: &Table, columns: &[Column]) -> Result<(), Diagnostic> {
    let mut first_values = HashMap::default();
    for row in &table.rows {
        let cells = columns.iter().zip(&row.cells).filter(|(column, _)| column.kind == ColumnKind::Class);
        for (column, value) in
            cells.flat_map(|(column, cell)| split_cell(cell).map(move |value| (column, value)))
        {
            if value
                .contains(|character: char| character.is_control() || COMBINING_ACCENTS.contains(&character))
            {
                let message = format!("the class {value:?} has a control character or a combining accent");
                return Err(row.create_error(message).with_help("type the value again"));
            }
            let class = format_class_name(&column.key, value);
            let &mut (first_value, first_origin) =
                first_values.entry((&column.key, class.clone())).or_insert((value, row.origin));
            if first_value.to_lowercase() != value.to_lowercase() {
                let message = format!("`{first_value}` and `{value}` would both be the class `{class}`");
                let help = "spell them alike, or distinguish them by a letter or digit";
                return Err(row.create_error(message).with_origin(first_origin).with_help(help));
            }
        }
    }
    Ok(())
}

/// `typed_columns` is true for each column that has only integers and booleans.
fn read_node<'a>(
    arena: &'a Bump,
    row: &Row<'a>,
    columns: &'a [Column],
    typed_columns: &[bool],
) -> Result<ImportedEntity<'a>, Diagnostic> {
    let mut node = ImportedEntity { classes: vec![COMMON_CLASS], ..ImportedEntity::default() };
    for ((column, &cell), &is_typed) in columns.iter().zip(&row.cells).zip(typed_columns) {
        match column.kind {
            ColumnKind::Name => node.name = cell,
            ColumnKind::Class => {
                for value in split_cell(cell) {
                    let class = format_class_name(&column.key, value);
                    if !node.classes.contains(&class.as_str()) {
                        node.classes.push(arena.alloc_str(&class));
                    }
                }
            }
            ColumnKind::Parameter if !cell.is_empty() => {
                let value = parse_typed_cell(cell).filter(|_| is_typed).unwrap_or(Value::String(cell));
                node.parameters.insert(&column.key, value);
            }
            _ => {}
        }
    }
    check_node_name(node.name).map_err(|error| error.with_origin(row.origin))?;
    let is_summary =
        ["total", "totals", "sum", "grand total"].contains(&node.name.to_lowercase().trim_end_matches(':'));
    if is_summary || node.name.starts_with('#') {
        return Err(row
            .create_error("the row is a total or a comment, not a node")
            .with_help("remove the row"));
    }
    Ok(node)
}

/// Adds the addresses of `row`, for the next node of `content`. A MAC address belongs to the first address
/// of its network.
fn read_addresses<'a>(
    arena: &'a Bump,
    row: &Row<'a>,
    columns: &'a [Column],
    content: &mut TableContent<'a>,
) -> Result<(), Diagnostic> {
    let iter_cells = |kind| {
        let cells = columns.iter().zip(&row.cells).filter(move |(column, _)| column.kind == kind);
        cells.flat_map(|(column, cell)| split_cell(cell).map(|value| (column.key.as_str(), value)))
    };
    let first_index = content.addresses.len();
    for (network_name, text) in iter_cells(ColumnKind::Address) {
        let (address, prefix_length) = parse_address(row, text)?;
        content.links.push(None);
        content.addresses.push(SourceAddress {
            space: DEFAULT_SPACE,
            network_name,
            address,
            prefix_length,
            node_index: Some(content.nodes.len()),
            held_name: network_name,
            origin: row.origin,
        });
    }
    for (network_name, text) in iter_cells(ColumnKind::Mac) {
        let mac =
            normalize_mac(text).ok_or_else(|| row.create_error(format!("`{text}` is not a MAC address")))?;
        let is_match = |&index: &usize| {
            content.addresses[index].network_name == network_name && content.links[index].is_none()
        };
        let index = (first_index..content.addresses.len()).find(is_match).ok_or_else(|| {
            row.create_error(format!(
                "the MAC address {mac} has no IP address in the network `{network_name}`"
            ))
            .with_help("pair its column with `--mac COLUMN=NETWORK`, or import it with `--parameter COLUMN`")
        })?;
        content.links[index] = Some(("mac", arena.alloc_str(&mac)));
    }
    Ok(())
}

/// Also accepts `5254.00ab.cdef` and `525400abcdef`.
fn normalize_mac(text: &str) -> Option<String> {
    let digits: Vec<_> = text.chars().filter(|&character| character != '.').collect();
    let octets: Vec<_> = digits.chunks(2).map(String::from_iter).collect();
    parse_mac(text).or_else(|| parse_mac(&octets.join(":")))
}

fn split_cell(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(LIST_SEPARATORS).map(str::trim).filter(|value| !value.is_empty())
}

/// The columns `class` and `classes` have full class names. Any other column's key is their first segment.
fn format_class_name(column_key: &str, value: &str) -> String {
    let value = value.to_lowercase();
    let segments: Vec<_> = match column_key {
        "class" | "classes" => value.split('.').collect(),
        _ => vec![column_key, &value],
    };
    let format_segment = |text: &str| match text.trim_matches(|character: char| !character.is_alphanumeric())
    {
        "" => "_".to_owned(),
        trimmed => create_name_segment(trimmed),
    };
    segments.into_iter().map(format_segment).collect::<Vec<_>>().join(".")
}

/// Returns the boolean or integer in `cell`. `007` and `1.10` stay text, so that no digit is lost.
fn parse_typed_cell(cell: &str) -> Option<Value<'static>> {
    let integer = cell.parse::<i64>().ok().filter(|integer| integer.to_string() == cell);
    integer.map(Value::Int).or_else(|| cell.to_lowercase().parse().ok().map(Value::Bool))
}
