//! Determines the meaning of each column, from the flags or else from its header.

use foldhash::HashSet;

use super::table::Row;
use crate::diagnostic::Result;

/// In order of preference.
const NAME_HEADERS: [&str; 9] =
    ["hostname", "host_name", "node_name", "name", "node", "host", "fqdn", "device", "server"];
const CLASS_HEADERS: [&str; 8] = ["class", "classes", "role", "roles", "group", "groups", "site", "tags"];
const ADDRESS_WORDS: [&str; 5] = ["ip", "ipv4", "ipv6", "address", "addr"];
/// A header with one of these words describes an address that is not the node's own.
const SHARED_ADDRESS_WORDS: [&str; 6] = ["gateway", "gw", "dns", "ntp", "email", "mail"];
const DEFAULT_NETWORK_NAME: &str = "lan";

/// The flags that select columns by their header. Some accept `COLUMN=NAME`.
pub struct ColumnOptions {
    pub name: Option<String>,
    pub class: Vec<String>,
    pub address: Vec<String>,
    pub mac: Vec<String>,
    pub parameter: Vec<String>,
    pub ignore: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ColumnKind {
    Name,
    Class,
    Address,
    Mac,
    Parameter,
    Ignored,
}

pub struct Column {
    pub kind: ColumnKind,
    /// The parameter's key, the first segment of the class names, or the network's name.
    pub key: String,
}

impl ColumnOptions {
    /// Returns the index of the column of node names in `header`.
    pub fn find_name_column(&self, header: &[&str]) -> Option<usize> {
        match &self.name {
            Some(name) => find_column(header, name),
            None => NAME_HEADERS.iter().find_map(|name| find_column(header, name)),
        }
    }

    /// Whether any flag selects a column.
    pub fn has_flags(&self) -> bool {
        self.name.is_some() || self.iter_flags().next().is_some()
    }

    fn iter_flags(&self) -> impl Iterator<Item = (ColumnKind, &String)> {
        let flags = [
            (ColumnKind::Class, &self.class),
            (ColumnKind::Address, &self.address),
            (ColumnKind::Mac, &self.mac),
            (ColumnKind::Parameter, &self.parameter),
            (ColumnKind::Ignored, &self.ignore),
        ];
        flags.into_iter().flat_map(|(kind, values)| values.iter().map(move |value| (kind, value)))
    }

    /// Returns a column for each cell of `header`.
    pub fn map_columns(&self, header: &Row) -> Result<Vec<Column>> {
        let mut columns: Vec<_> =
            header.cells.iter().map(|title| Column::new(infer_kind(title), title)).collect();
        for (kind, value) in self.iter_flags() {
            let (title, key) =
                value.split_once('=').map_or((value.as_str(), None), |(title, key)| (title, Some(key)));
            let index = find_column(&header.cells, title).ok_or_else(|| {
                let error = header.create_error(format!("the header has no column `{title}`"));
                error.with_suggestion(title, header.cells.iter().copied())
            })?;
            columns[index] =
                key.map_or_else(|| Column::new(kind, title), |key| Column { kind, key: key.to_owned() });
        }
        if let Some(index) = self.find_name_column(&header.cells) {
            columns[index].kind = ColumnKind::Name;
        }
        let mut used_keys = HashSet::default();
        for (Column { kind, key }, title) in columns.iter().zip(&header.cells) {
            let needs_unique_key = matches!(kind, ColumnKind::Parameter | ColumnKind::Mac);
            if needs_unique_key && (key.is_empty() || !used_keys.insert((kind, key))) {
                let message = format!("the {kind} column `{title}` has the empty or repeated name `{key}`");
                return Err(header.create_error(message).with_help("change its header").into());
            }
        }
        Ok(columns)
    }
}

impl Column {
    fn new(kind: ColumnKind, title: &str) -> Self {
        let mut key = normalize_header(title);
        if matches!(kind, ColumnKind::Address | ColumnKind::Mac) {
            let words: Vec<_> =
                key.split('_').filter(|word| *word != "mac" && !ADDRESS_WORDS.contains(word)).collect();
            key = if words.is_empty() { DEFAULT_NETWORK_NAME.to_owned() } else { words.join("_") };
        }
        Self { kind, key }
    }
}

fn infer_kind(title: &str) -> ColumnKind {
    let key = normalize_header(title);
    let has_word = |words: &[&str]| key.split('_').any(|word| words.contains(&word));
    if title.is_empty() || title == "#" {
        ColumnKind::Ignored
    } else if CLASS_HEADERS.contains(&key.as_str()) {
        ColumnKind::Class
    } else if has_word(&["mac"]) {
        ColumnKind::Mac
    } else if has_word(&ADDRESS_WORDS) && !has_word(&SHARED_ADDRESS_WORDS) {
        ColumnKind::Address
    } else {
        ColumnKind::Parameter
    }
}

/// Returns the index of `title` in `header`, ignoring case and punctuation.
pub fn find_column(header: &[&str], title: &str) -> Option<usize> {
    let key = normalize_header(title);
    header.iter().position(|cell| normalize_header(cell) == key)
}

/// Returns the words of `title` in lower case, joined by `_`.
fn normalize_header(title: &str) -> String {
    let words = title.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
