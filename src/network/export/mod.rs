//! Formats the networks and their members for other programs. `docs/network-views.md` describes
//! the formats.

pub mod diagram;
pub mod netbox;
pub mod tables;
pub mod topology;

/// A spreadsheet evaluates a cell that starts with one of these characters.
const FORMULA_PREFIXES: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// Formats `header` and `rows` as CSV. A cell that a spreadsheet would evaluate gets a leading `'`.
pub fn format_csv<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in std::iter::once(header.map(str::to_owned)).chain(rows) {
        let cells =
            row.map(|cell| if cell.starts_with(FORMULA_PREFIXES) { format!("'{cell}") } else { cell });
        writer.write_record(cells).expect("writing to memory does not fail");
    }
    writer.into_inner().expect("writing to memory does not fail")
}

/// Formats `value` as a cell, which is empty for `None`.
fn format_cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
