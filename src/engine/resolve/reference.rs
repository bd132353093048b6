//! Looks up key paths, resolves references and their defaults, and interpolates values into strings.

use super::error::{MissingReference, ResolveError};
use super::{Failed, ResolveContext, Resolver, Unresolved};
use crate::diagnostic::{Code, Diagnostic, Origin, create_limit_error};
use crate::engine::merge::{Layer, MergeKind, ResolutionState, Shape, SlotId, Term};
use crate::engine::syntax::{
    self, Interpolation, InterpolationPart, Reference, ReferenceDefault, ReferenceTarget,
};
use crate::util::limits;
use crate::value::{Key, LocatedValue, Value, parse_list_index, python, yaml};

/// The result of looking up a key path.
#[derive(Clone, Copy, Debug)]
pub enum PathLookup {
    Found(SlotId),
    /// `parent` has no member for the path segment at `segment_index`.
    NotFound {
        parent: SlotId,
        segment_index: usize,
    },
}

impl<'a> Resolver<'_, 'a> {
    /// Returns `name` with its references expanded, or `None` if one does not resolve.
    pub fn resolve_class_name(&mut self, name: &Interpolation<'a>) -> Option<&'a str> {
        self.join_parts(SlotId::PARAMETERS, name.parts, Origin::BUILT_IN).ok()
    }

    /// Looks up `path` below `root`, folding only the slots along the path.
    pub fn locate_path(&mut self, root: SlotId, path: &[Key<'a>]) -> Result<PathLookup, Failed> {
        self.locate_path_for_reader(root, root, path)
    }

    /// Returns the slot at `path` below `root`, or `None` if the path does not exist.
    pub fn find_slot(&mut self, root: SlotId, path: &[Key<'a>]) -> Result<Option<SlotId>, Failed> {
        Ok(match self.locate_path(root, path)? {
            PathLookup::Found(slot) => Some(slot),
            PathLookup::NotFound { .. } => None,
        })
    }

    /// Returns the resolved value at `path` below `root`, or `None` if the path does not exist.
    /// The origin is that of the last layer that contributes to the value.
    pub fn resolve_path(
        &mut self,
        root: SlotId,
        path: &[Key<'a>],
    ) -> Result<Option<LocatedValue<'a>>, Failed> {
        let Some(slot) = self.find_slot(root, path)? else { return Ok(None) };
        let value = self.resolve_value(slot)?;
        Ok(Some(LocatedValue { value, origin: self.tree[slot].origin }))
    }

    pub(super) fn locate_path_for_reader(
        &mut self,
        reader: SlotId,
        root: SlotId,
        path: &[Key<'a>],
    ) -> Result<PathLookup, Failed> {
        let mut slot = root;
        for (segment_index, key) in path.iter().enumerate() {
            let parent = self.expand_members(reader, slot)?;
            let member = match self.tree[parent].shape {
                Shape::Dict(_, dict_id) => self.tree.find_member(dict_id, *key),
                Shape::List(items) => parse_list_index(key.as_str(), items.len()).map(|index| items[index]),
                Shape::Leaf => self.tree.find_indexed_member(self.arena, parent, *key),
                _ => None,
            };
            let Some(member) = member else { return Ok(PathLookup::NotFound { parent, segment_index }) };
            slot = member;
        }
        Ok(PathLookup::Found(slot))
    }

    /// Returns the slot that holds the members of `id`, and creates member slots if it has none yet.
    /// A dict with a key index stays a leaf, so that a lookup in it does not depend on its size.
    #[inline]
    pub(super) fn expand_members(&mut self, reader: SlotId, id: SlotId) -> Result<SlotId, Failed> {
        match (self.resolve_shape(id)?, self.tree[id].state) {
            (Shape::Alias(target), _) => {
                self.emit_read(reader, id);
                return Ok(target);
            }
            (Shape::Leaf, ResolutionState::Resolved(Value::Map(map)))
                if map.has_key_index() && !matches!(self.context, ResolveContext::Classes) => {}
            (Shape::Leaf, ResolutionState::Resolved(value))
                if MergeKind::from_value(value).is_container() =>
            {
                let origin = self.get_origin(id);
                let plain_layer = self.tree.get_plain_layer(id).copied();
                self.tree[id].is_extendable = plain_layer.is_some();
                let term = Term::Data(value);
                let source = plain_layer.unwrap_or(Layer::new(term, origin).with_resolved_term(term));
                self.create_members(id, MergeKind::from_value(value), &[source])?;
            }
            _ => {}
        }
        Ok(id)
    }

    /// Evaluates `parts`. A single reference or query keeps its type; anything else becomes a string.
    #[inline]
    pub(super) fn interpolate_parts(
        &mut self,
        id: SlotId,
        parts: &[InterpolationPart<'a>],
        origin: Origin,
    ) -> Result<Term<'a>, Unresolved<'a>> {
        match parts {
            [part] => self.evaluate_part(id, *part, origin),
            _ => Ok(Term::Data(Value::String(self.join_parts(id, parts, origin)?))),
        }
    }

    fn evaluate_part(
        &mut self,
        id: SlotId,
        part: InterpolationPart<'a>,
        origin: Origin,
    ) -> Result<Term<'a>, Unresolved<'a>> {
        match part {
            InterpolationPart::Text(text) => Ok(Term::Data(Value::String(text))),
            InterpolationPart::Reference(reference) => self.resolve_reference(id, reference, origin),
            InterpolationPart::Query(query) => Ok(Term::Data(self.evaluate_query(id, query, origin)?)),
        }
    }

    pub(super) fn resolve_term(&mut self, term: Term<'a>) -> Result<Value<'a>, Failed> {
        match term {
            Term::Data(value) => Ok(value),
            Term::Slot(slot) => self.resolve_value(slot),
            _ => Err(Failed),
        }
    }

    /// Concatenates the values of `parts`. Continues after a failed part, to collect every missing reference.
    fn join_parts(
        &mut self,
        id: SlotId,
        parts: &[InterpolationPart<'a>],
        origin: Origin,
    ) -> Result<&'a str, Unresolved<'a>> {
        let mut pieces = smallvec::SmallVec::<_, 8>::new();
        let mut unresolved: Option<Unresolved> = None;
        for (index, &part) in parts.iter().enumerate() {
            match self.evaluate_part(id, part, origin).and_then(|term| Ok(self.resolve_term(term)?)) {
                Ok(value) => {
                    self.check_interpolated_ciphertext(id, value, index + 1 == parts.len(), origin)?;
                    self.check_interpolated_container(id, parts, index, value, origin)?;
                    self.interpolated_byte_count += value.estimate_encoded_size();
                    if self.interpolated_byte_count > limits::MAX_EXPANDED_BYTES {
                        let limit = create_limit_error(
                            limits::MAX_EXPANDED_BYTES,
                            "bytes of text built from references",
                        );
                        return Err(self.abort_resolution(id, ResolveError::Limit(limit)).into());
                    }
                    self.record_copy(value, Origin::BUILT_IN);
                    pieces.push(python::format_value(value));
                }
                Err(Unresolved { missing, is_fatal }) => {
                    let combined = unresolved.get_or_insert_default();
                    combined.missing.extend(missing);
                    combined.is_fatal |= is_fatal;
                }
            }
        }
        if let Some(unresolved) = unresolved {
            return Err(unresolved);
        }
        let mut text = bumpalo::collections::String::with_capacity_in(
            pieces.iter().map(|piece| piece.len()).sum(),
            self.arena,
        );
        for piece in &pieces {
            text.push_str(piece);
        }
        Ok(text.into_bump_str())
    }

    /// Returns the key path that `reference` in slot `id` names, with nested references resolved.
    pub fn resolve_target_path(
        &mut self,
        id: SlotId,
        reference: &Reference<'a>,
        origin: Origin,
    ) -> Option<&'a [Key<'a>]> {
        self.evaluate_target_path(id, reference, origin).ok()
    }

    #[inline]
    fn evaluate_target_path(
        &mut self,
        id: SlotId,
        reference: &Reference<'a>,
        origin: Origin,
    ) -> Result<&'a [Key<'a>], Unresolved<'a>> {
        Ok(match reference.target {
            ReferenceTarget::Path(path) => path,
            ReferenceTarget::Computed(parts) => {
                // A secret that selects a key is not copied.
                let had_copied_secret = self.has_copied_secret;
                // A missing nested reference is an error even with a default or an overriding layer.
                let text = self
                    .join_parts(id, parts, origin)
                    .map_err(|inner| Unresolved { is_fatal: true, ..inner })?;
                self.has_copied_secret = had_copied_secret;
                syntax::parse_key_path(self.arena, text, &self.settings.syntax)
            }
        })
    }

    fn resolve_reference(
        &mut self,
        id: SlotId,
        reference: &'a Reference<'a>,
        origin: Origin,
    ) -> Result<Term<'a>, Unresolved<'a>> {
        let path = self.evaluate_target_path(id, reference, origin)?;
        let (parent, segment_index) = match self.locate_path_for_reader(id, SlotId::PARAMETERS, path)? {
            PathLookup::Found(target) => return Ok(self.read_slot(id, target)?),
            PathLookup::NotFound { parent, segment_index } => (parent, segment_index),
        };
        if let ResolveContext::Node(other_nodes) = self.context
            && let Some(result) = other_nodes.get_virtual_value(path)
        {
            let item =
                result.map_err(|errors| self.record_errors(id, [ResolveError::OtherNode(errors, origin)]))?;
            return Ok(Term::Data(item.value));
        }
        match (reference.default, self.context) {
            // A node may define the missing key, so the default does not apply yet.
            (_, ResolveContext::Classes) => Err(Failed.into()),
            (None, _) | (_, ResolveContext::ClassName { use_defaults: false }) => {
                let missing =
                    MissingReference { source: reference.source, path, parent, segment_index, origin };
                Err(Unresolved { missing: vec![missing], is_fatal: false })
            }
            (Some(ReferenceDefault::Value(value)), _) => Ok(Term::Data(value)),
            (Some(ReferenceDefault::Computed(&[part])), _) => self.evaluate_part(id, part, origin),
            (Some(ReferenceDefault::Computed(parts)), _) => {
                let text = self.join_parts(id, parts, origin)?;
                let origin = self.flag_origin(origin);
                let value = yaml::load_fragment(self.arena, text, origin).map_err(|_| {
                    let error =
                        Diagnostic::new_error(Code::Syntax, "invalid reference default: expected valid YAML");
                    self.record_errors(id, [ResolveError::Other(error.with_origin(origin))])
                })?;
                Ok(Term::Data(value))
            }
        }
    }
}
