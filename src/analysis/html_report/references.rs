//! The key paths that each value refers to, by the value's origin.
//!
//! Only paths are stored. The text around a reference, its default and a query's operands may be secret.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use serde::Serialize;

use crate::diagnostic::Origin;
use crate::engine::loader::{Entity, EntityId};
use crate::engine::settings::SyntaxSettings;
use crate::engine::syntax::visit::visit_assignments;
use crate::engine::syntax::{Expr, InterpolationPart, ReferenceTarget};
use crate::value::{Key, LocatedValue};

/// A reference or query, or one part of a computed path.
#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
enum ReferenceData<'a> {
    Path(Vec<&'a str>),
    /// The path is the concatenation of these parts, which the page resolves for each node.
    Computed(Vec<ReferenceData<'a>>),
    Text(&'a str),
    /// The paths of the exports that the query reads.
    Query(Vec<Vec<&'a str>>),
}

/// The distinct reference lists. The first is empty, and belongs to every value without references.
#[derive(Serialize)]
#[serde(transparent)]
pub struct ReferenceTable<'a> {
    lists: IndexSet<Vec<ReferenceData<'a>>>,
    #[serde(skip)]
    indexes_by_origin: HashMap<Origin, usize>,
    #[serde(skip)]
    visited_entities: HashSet<EntityId>,
}

impl<'a> ReferenceTable<'a> {
    pub fn new() -> Self {
        Self {
            lists: IndexSet::from([Vec::new()]),
            indexes_by_origin: HashMap::default(),
            visited_entities: HashSet::default(),
        }
    }

    /// Records the references in `entity`, unless an earlier call did.
    pub fn add_entity(&mut self, entity: &Entity<'a>, syntax: &SyntaxSettings) {
        if !self.visited_entities.insert(entity.id) {
            return;
        }
        visit_assignments(entity, syntax, |assignment| {
            if let Expr::Interpolation(text) = assignment.expr {
                let parts = text.parts.iter().filter(|part| !matches!(part, InterpolationPart::Text(_)));
                let (index, _) = self.lists.insert_full(parts.map(convert_part).collect());
                self.indexes_by_origin.insert(assignment.origin, index);
            }
        });
    }

    /// Returns the index of the reference list of `item`.
    pub fn get_index(&self, item: LocatedValue) -> usize {
        // A dict in a list starts at its first key, whose references are not those of the dict.
        if item.value.as_entries().first().is_some_and(|entry| entry.origin == item.origin) {
            return 0;
        }
        self.indexes_by_origin.get(&item.origin).copied().unwrap_or(0)
    }
}

fn convert_part<'a>(part: &InterpolationPart<'a>) -> ReferenceData<'a> {
    let convert_path = |path: &[Key<'a>]| path.iter().map(|key| key.as_str()).collect();
    match *part {
        InterpolationPart::Text(text) => ReferenceData::Text(text),
        InterpolationPart::Query(query) => {
            ReferenceData::Query(query.exports.iter().map(|path| convert_path(path)).collect())
        }
        InterpolationPart::Reference(reference) => match reference.target {
            ReferenceTarget::Path(path) => ReferenceData::Path(convert_path(path)),
            ReferenceTarget::Computed(parts) => {
                ReferenceData::Computed(parts.iter().map(convert_part).collect())
            }
        },
    }
}
