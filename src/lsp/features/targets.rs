//! Determines the class or key at the cursor.

use gen_lsp_types::Position;

use super::{DocumentContext, FileRole};
use crate::engine::loader::Include;
use crate::engine::syntax::Section;
use crate::engine::syntax::index::{ByteRange, IndexedInclude, IndexedReference};
use crate::util::collections::FastIndexSet;
use crate::value::reserved_keys;

/// The name at the cursor.
pub struct Target {
    pub range: ByteRange,
    pub kind: TargetKind,
}

pub enum TargetKind {
    /// Absolute names. A name with references has one for each distinct expansion.
    Classes(Vec<String>),
    Key(KeyQuery),
}

/// A value to resolve in each node.
#[derive(Clone)]
pub struct KeyQuery {
    pub section: Section,
    pub path: QueryPath,
    /// The keys of the value that contains the reference. If one is secret, so is the result.
    pub referrer_path: Vec<String>,
}

#[derive(Clone)]
pub enum QueryPath {
    Literal(Vec<String>),
    /// The source text of a reference, which may have nested references or a default.
    Reference(String),
}

impl KeyQuery {
    pub fn from_path(section: Section, path: &[impl ToString]) -> Self {
        let path = QueryPath::Literal(path.iter().map(ToString::to_string).collect());
        Self { section, path, referrer_path: Vec::new() }
    }
}

impl<'a> DocumentContext<'_, 'a> {
    /// In a reference, the target is the path up to the segment at `position`.
    pub fn find_target(&self, position: Position) -> Option<Target> {
        let offset = self.file.lines.to_offset(position);
        let index = &self.file.index;
        if matches!(self.role, FileRole::Map) {
            return self.find_map_target(offset);
        }
        if let Some(reference) = index.find_reference_at(offset) {
            return self.find_segment_target(reference, offset);
        }
        if let Some(include) = index.find_include_at(offset) {
            return Some(Target {
                range: include.range.clone(),
                kind: TargetKind::Classes(self.resolve_include(include)),
            });
        }
        let entry_index = index.find_key_at(offset)?;
        let query = match index.get_key_path(entry_index).as_slice() {
            [_] => return None,
            ["parameters", path @ ..] => KeyQuery::from_path(Section::Parameters, path),
            ["exports", path @ ..] => KeyQuery::from_path(Section::Exports, path),
            _ => return None,
        };
        Some(Target { range: index.entries[entry_index].key_range.clone()?, kind: TargetKind::Key(query) })
    }

    /// Like [`Self::find_target`], but for the whole path of a reference.
    pub fn find_value_target(&self, position: Position) -> Option<Target> {
        match self.file.index.find_reference_at(self.file.lines.to_offset(position)) {
            Some(reference) => {
                let kind = TargetKind::Key(self.create_reference_query(reference)?);
                Some(Target { range: reference.range.clone(), kind })
            }
            None => self.find_target(position),
        }
    }

    pub fn create_reference_query(&self, reference: &IndexedReference) -> Option<KeyQuery> {
        let path = if reference.source.starts_with(&self.inventory.settings.syntax.reference.0) {
            QueryPath::Reference(reference.source.clone())
        } else {
            QueryPath::Literal(
                reference.segments.iter().map(|segment| segment.name.clone()).collect::<Option<_>>()?,
            )
        };
        let referrer_path =
            self.file.index.get_key_path(reference.entry_index).into_iter().map(str::to_owned).collect();
        Some(KeyQuery { section: reference.section, path, referrer_path })
    }

    fn find_segment_target(&self, reference: &IndexedReference, offset: usize) -> Option<Target> {
        let last_index = reference.segments.len().checked_sub(1)?;
        let is_at_cursor = |index: &usize| {
            offset >= reference.segments[*index].range.start && offset <= reference.segments[*index].range.end
        };
        let segments = &reference.segments[..=(0..last_index).find(is_at_cursor).unwrap_or(last_index)];
        let query = match segments.iter().map(|segment| segment.name.as_ref()).collect::<Option<Vec<_>>>() {
            Some(path) => KeyQuery::from_path(reference.section, &path),
            None => self.create_reference_query(reference)?,
        };
        Some(Target { range: segments.last()?.range.clone(), kind: TargetKind::Key(query) })
    }

    /// A network, its hosts and its settings are keys below `_net` in each member.
    fn find_map_target(&self, offset: usize) -> Option<Target> {
        let index = &self.file.index;
        let entry_index = index.find_key_at(offset).or_else(|| index.find_value_at(offset))?;
        let entry = &index.entries[entry_index];
        let create_key = |path: &[&str]| {
            TargetKind::Key(KeyQuery::from_path(Section::Parameters, &[&[reserved_keys::NET], path].concat()))
        };
        let path = index.get_key_path(entry_index);
        if let Some(key_range) = &entry.key_range {
            let ["networks", network_path @ ..] = path.as_slice() else { return None };
            return Some(Target { range: key_range.clone(), kind: create_key(network_path) });
        }
        let scalar = entry.scalar.as_ref()?;
        let kind = match path.as_slice() {
            [.., "classes", _] => TargetKind::Classes(vec![scalar.text.clone()]),
            ["networks", network, "hosts", _] => create_key(&[network, "hosts", &scalar.text]),
            _ => return None,
        };
        Some(Target { range: scalar.get_source_range(0..scalar.text.len()), kind })
    }

    /// Returns the absolute names of `written`, which may be relative or contain references.
    fn resolve_include(&self, written: &IndexedInclude) -> Vec<String> {
        let Some(include) = self.find_compiled_include(written) else { return vec![written.name.clone()] };
        let mut names = FastIndexSet::default();
        if include.references.is_some() {
            for lineage in
                self.select_nodes().nodes.into_iter().flat_map(|node| self.inventory.build_lineage(node))
            {
                let steps = lineage.steps.iter().filter(|step| step.origin == include.origin);
                names.extend(steps.map(|step| step.name));
            }
        } else {
            let catalog = self.get_class_catalog();
            let exists = |include: &Include<'a>| {
                catalog.as_ref().is_some_and(|catalog| catalog.find_by_key(include.name).is_some())
            };
            let inside = include.inside.filter(|inside| !exists(&include) && exists(inside));
            names.insert(inside.unwrap_or(&include).name.as_str());
        }
        names.into_iter().map(str::to_owned).collect()
    }

    fn find_compiled_include(&self, written: &IndexedInclude) -> Option<Include<'a>> {
        let value_range = &self.file.index.entries[written.entry_index].value_range;
        let is_match = |include: &&Include| {
            value_range.contains(&include.origin.get_offset())
                && include.name.as_str().ends_with(written.name.trim_start_matches('.'))
        };
        self.load_entity()?.includes.iter().find(is_match).copied()
    }
}
