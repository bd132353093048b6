//! Builds the trace of a key from the resolver's layer events, and follows the references in the
//! layers that contribute to its value.

mod references;

use bumpalo::Bump;
use foldhash::HashSet;

use super::{Action, Contribution, Source, Target, Trace, TracedReference};
use crate::analysis::{format, pillar_filter};
use crate::diagnostic::{Origin, Result, create_limit_error};
use crate::engine::merge::{Layer, MergeKind, MergeOutcome, SlotId, Term};
use crate::engine::resolve::{LayerEvent, Resolver};
use crate::engine::settings::{Settings, SyntaxSettings};
use crate::engine::syntax::visit::visit_members;
use crate::engine::syntax::{self, Expr, Interpolation, InterpolationPart, MergeMode, Reference};
use crate::secrets::Secrets;
use crate::util::limits;
use crate::value::{Key, LocatedValue, Value, reserved_keys};

/// A key to trace.
pub(super) struct TraceRequest<'n> {
    pub path: Vec<Key<'n>>,
    /// Whether the value of a secret key refers to it.
    pub is_for_secret: bool,
}

/// A layer and its effect on the key.
struct TracedLayer<'n> {
    layer: Layer<'n>,
    /// The layer's term with its references resolved, or `None` if they fail.
    source: Option<Term<'n>>,
    is_list: bool,
    action: Action,
    is_overridden: bool,
}

impl<'n> TracedLayer<'n> {
    fn from_event(event: LayerEvent<'n>) -> Self {
        let action = match event.outcome {
            _ if event.evaluated.is_none() => Action::Unresolved,
            Ok(MergeOutcome::Set) => Action::Set,
            Ok(MergeOutcome::Merged) => Action::Merge,
            Ok(MergeOutcome::Replaced) => Action::Replace,
            Ok(MergeOutcome::Ignored) => Action::Ignored,
            Err(_) => Action::Conflict,
        };
        Self {
            layer: *event.layer,
            source: event.evaluated.map(|evaluated| evaluated.layer.term),
            is_list: event.evaluated.is_some_and(|evaluated| evaluated.kind == MergeKind::List),
            action,
            is_overridden: action == Action::Ignored,
        }
    }

    fn is_reference(&self) -> bool {
        matches!(self.layer.term, Term::Expr(Expr::Interpolation(_)) | Term::Slot(_))
    }
}

struct Tracer<'t, 'r, 'a, 'n> {
    resolver: &'t mut Resolver<'r, 'n>,
    arena: &'n Bump,
    settings: &'t Settings,
    secrets: &'t Secrets<'a>,
    /// The keys that the current key refers to.
    new_requests: Vec<TraceRequest<'n>>,
    is_secret: bool,
}

/// Traces `pending_requests` and every key that they refer to, depth first and each once.
/// Fails if the values together exceed [`limits::MAX_EXPANDED_BYTES`].
pub(super) fn trace_keys<'n>(
    resolver: &mut Resolver<'_, 'n>,
    arena: &'n Bump,
    settings: &Settings,
    secrets: &Secrets,
    mut pending_requests: Vec<TraceRequest<'n>>,
) -> Result<Vec<Trace<'n>>> {
    let mut tracer =
        Tracer { resolver, arena, settings, secrets, new_requests: Vec::new(), is_secret: false };
    let mut traces = Vec::new();
    let mut traced_paths = HashSet::default();
    let mut total_bytes = 0;
    pending_requests.reverse();
    while let Some(TraceRequest { path, is_for_secret }) = pending_requests.pop() {
        if traced_paths.insert(path.clone()) {
            tracer.is_secret = is_for_secret || path.iter().any(|key| secrets.is_secret_key(key.as_str()));
            let (trace, origin) = tracer.trace_key(&path, !traces.is_empty());
            total_bytes += trace.value.map_or(0, Value::estimate_encoded_size);
            if total_bytes > limits::MAX_EXPANDED_BYTES {
                let error =
                    create_limit_error(limits::MAX_EXPANDED_BYTES, "bytes in the values of one explanation");
                return Err(error.with_origin(origin).into());
            }
            traces.push((trace, origin));
            pending_requests.extend(tracer.new_requests.drain(..).rev());
        }
    }
    // Masking makes a deep copy of each value, so it runs only after the size check.
    let mask_value = |(trace, origin): (Trace<'n>, Origin)| {
        let value = trace
            .value
            .map(|value| secrets.mask_below(arena, LocatedValue { value, origin }, trace.is_secret));
        Trace { value, ..trace }
    };
    Ok(traces.into_iter().map(mask_value).collect())
}

impl<'n> Tracer<'_, '_, '_, 'n> {
    /// Returns the trace of `path` with its value unmasked, and the origin of that value.
    /// With `is_referred_to`, values that references can read but the pillar omits are included.
    fn trace_key(&mut self, path: &[Key<'n>], is_referred_to: bool) -> (Trace<'n>, Origin) {
        let layers = self.collect_contributions(path);
        let slot = self.find_slot(SlotId::PARAMETERS, path);
        let mut value = slot.and_then(|slot| {
            let mut value = self.resolver.resolve_value(slot).ok()?;
            if !is_referred_to {
                value = pillar_filter::filter_as_in_pillar(self.arena, self.resolver, path, value)?;
            }
            Some(value)
        });
        if value.is_none() && is_referred_to {
            value = self.resolve_virtual_value(path);
        }
        let origin = slot.map_or(Origin::BUILT_IN, |slot| self.resolver.get_tree()[slot].origin);
        (
            Trace { key: self.format_path(path), value, is_secret: self.is_secret, layers, address: None },
            origin,
        )
    }

    /// Returns the layers of `path`, preceded by the layers of its ancestors that affect it.
    fn collect_contributions(&mut self, path: &[Key<'n>]) -> Vec<Contribution<'n>> {
        let mut layers = Vec::new();
        for depth in 1..=path.len() {
            let (prefix, suffix) = path.split_at(depth);
            let Some(slot) = self.find_slot(SlotId::PARAMETERS, prefix) else { break };
            let traced_layers = self.trace_layers(slot);
            if suffix.is_empty() || self.resolver.resolve_shape(slot).is_err() {
                layers.extend(
                    traced_layers.iter().map(|traced| self.describe_layer(slot, prefix, traced, &[])),
                );
                break;
            }
            let mut is_key_set = false;
            for traced in &traced_layers {
                layers.extend(self.describe_ancestor_layer(slot, path, depth, traced, &mut is_key_set));
            }
            // The value is a single reference, so the trace of its target covers the remaining path.
            let mut effective_layers = traced_layers.iter().filter(|traced| !traced.is_overridden);
            if let (Some(single_layer), None) = (effective_layers.next(), effective_layers.next())
                && single_layer.is_reference()
            {
                break;
            }
        }
        layers
    }

    /// Describes the effect on `path` of a layer of `path[..depth]`. Returns `None` if it has no
    /// effect, or if the layers of `path` already show it.
    fn describe_ancestor_layer(
        &mut self,
        slot: SlotId,
        path: &[Key<'n>],
        depth: usize,
        traced: &TracedLayer<'n>,
        is_key_set: &mut bool,
    ) -> Option<Contribution<'n>> {
        let (prefix, suffix) = path.split_at(depth);
        let discards_key = traced.action == Action::Replace && *is_key_set;
        if discards_key {
            *is_key_set = false;
        }
        let is_reference = traced.is_reference();
        // An index refers to the concatenated list, so it identifies no item of a single layer.
        let is_joined_list = traced.is_list && self.resolver.get_tree().get_single_layer(slot).is_none();
        let member = match traced.source {
            Some(source) if !is_joined_list => self.find_member_layer(source, suffix),
            _ => None,
        };
        *is_key_set |= member.is_some();
        match member {
            _ if is_reference && is_joined_list && !traced.is_overridden => {
                Some(self.describe_layer(slot, prefix, traced, &[]))
            }
            Some(_) if is_reference => Some(self.describe_layer(slot, prefix, traced, suffix)),
            Some(layer) if traced.is_overridden => {
                let overridden_member = TracedLayer {
                    layer,
                    source: None,
                    is_list: false,
                    action: Action::Set,
                    is_overridden: true,
                };
                Some(self.describe_layer(slot, path, &overridden_member, &[]))
            }
            _ => discards_key.then(|| self.describe_layer(slot, prefix, traced, suffix)),
        }
    }

    /// Returns the member at the relative path `suffix` in the evaluated layer `source`.
    fn find_member_layer(&mut self, source: Term<'n>, suffix: &[Key<'n>]) -> Option<Layer<'n>> {
        let root_expr = match source {
            Term::Slot(target_slot) => {
                return Some(Layer::new(Term::Slot(self.find_slot(target_slot, suffix)?), Origin::BUILT_IN));
            }
            Term::Data(value) => Expr::Const(value),
            Term::Expr(expr) => expr,
            _ => return None,
        };
        let (expr, origin) =
            suffix.iter().try_fold((root_expr, Origin::BUILT_IN), |(expr, _), segment| {
                let mut member = None;
                visit_members(expr, |key, index, expr, origin| {
                    let is_match = match key {
                        Some(key) => {
                            MergeMode::split_prefix(key.as_str(), &self.settings.syntax).1 == segment.as_str()
                        }
                        None => segment
                            .as_str()
                            .parse::<isize>()
                            .is_ok_and(|segment| segment < 0 || segment.unsigned_abs() == index),
                    };
                    if is_match {
                        member = Some((expr, origin));
                    }
                });
                member
            })?;
        Some(Layer::new(Term::Expr(expr), origin))
    }

    /// Resolves a value that has no slot, such as another node's address.
    fn resolve_virtual_value(&mut self, path: &[Key<'n>]) -> Option<Value<'n>> {
        let target = syntax::ReferenceTarget::Path(self.arena.alloc_slice_copy(path));
        let reference =
            InterpolationPart::Reference(self.arena.alloc(Reference { target, default: None, source: "" }));
        let text =
            self.arena.alloc(Interpolation { parts: self.arena.alloc([reference]), source: "", error: None });
        self.resolve_expr(SlotId::PARAMETERS, Expr::Interpolation(text), Origin::BUILT_IN)
    }

    fn resolve_expr(&mut self, slot: SlotId, expr: Expr<'n>, origin: Origin) -> Option<Value<'n>> {
        self.resolver.resolve_layer(slot, &Layer::new(Term::Expr(expr), origin))
    }

    fn find_slot(&mut self, root: SlotId, path: &[Key<'n>]) -> Option<SlotId> {
        self.resolver.find_slot(root, path).ok().flatten()
    }

    /// Returns the layers of `slot`, lowest first. Those below the last replacement are overridden.
    fn trace_layers(&mut self, slot: SlotId) -> Vec<TracedLayer<'n>> {
        let events = self.resolver.collect_layer_events(slot);
        let mut layers: Vec<_> = events.into_iter().map(TracedLayer::from_event).collect();
        let overridden_count = layers.iter().rposition(|layer| layer.action == Action::Replace).unwrap_or(0);
        // In a slot that failed, an overridden layer may be the cause.
        let has_failed = self.resolver.resolve_shape(slot).is_err();
        for layer in &mut layers[..overridden_count] {
            let is_error = matches!(layer.action, Action::Unresolved | Action::Conflict);
            layer.is_overridden = !(has_failed && is_error);
        }
        layers
    }

    /// Describes a layer of `slot`, whose key is `path`. `suffix` is appended to the targets of its references.
    fn describe_layer(
        &mut self,
        slot: SlotId,
        path: &[Key<'n>],
        traced: &TracedLayer<'n>,
        suffix: &[Key<'n>],
    ) -> Contribution<'n> {
        let TracedLayer { layer, action, is_overridden, .. } = *traced;
        let mut references = Vec::new();
        let written = match (layer.term, traced.source) {
            (Term::Expr(expr), _) | (Term::AutomaticValue(_), Some(Term::Expr(expr))) => {
                if !is_overridden && (suffix.is_empty() || matches!(expr, Expr::Interpolation(_))) {
                    self.trace_expr_references(slot, expr, layer.origin, suffix, &mut references);
                }
                format::mask_expression(self.arena, self.secrets, expr, layer.origin, self.is_secret)
            }
            (Term::Slot(target_slot), _) => {
                let syntax = &self.settings.syntax;
                let key = self.arena.alloc_str(&self.resolver.get_tree().format_path(target_slot, syntax));
                let source = Value::new_string(
                    self.arena,
                    &[&syntax.reference.0, &*key, &syntax.reference.1].concat(),
                );
                if !is_overridden {
                    let target = self
                        .request_trace([syntax::parse_key_path(self.arena, key, syntax), suffix].concat());
                    references.push(TracedReference { source, target });
                }
                source
            }
            (_, Some(Term::Data(value))) => self.mask_value(value, layer.origin),
            _ => Value::Null,
        };
        Contribution {
            key: self.format_path(path),
            origin: layer.origin,
            action,
            mode: layer.mode,
            is_overridden,
            written,
            references,
            made_from: if is_overridden { Vec::new() } else { self.trace_device_sources(path, layer.origin) },
        }
    }

    /// Returns the keys that a derived `_net:*:device` is computed from. Such a device has the origin
    /// of its `interface`, unless it is a bridge or its NIC is matched by MAC.
    fn trace_device_sources(&mut self, path: &[Key<'n>], origin: Origin) -> Vec<Source<'n>> {
        let &[net, network, last] = path else { return Vec::new() };
        let [interface, vlan] =
            ["interface", "vlan"].map(|key| vec![net, network, Key::new(self.arena, key)]);
        let is_derived = (net.as_str(), last.as_str()) == (reserved_keys::NET, "device")
            && self.find_slot(SlotId::PARAMETERS, &interface).is_some_and(|slot| {
                self.resolver.get_tree().get_layers(slot).last().is_some_and(|layer| layer.origin == origin)
            });
        let mut sources = Vec::new();
        for path in [interface, vlan] {
            if is_derived && self.find_slot(SlotId::PARAMETERS, &path).is_some() {
                sources.push(Source { node: None, key: self.format_path(&path) });
                self.request_trace(path);
            }
        }
        sources
    }

    /// Queues `path` to be traced after the current key.
    fn request_trace(&mut self, path: Vec<Key<'n>>) -> Target<'n> {
        let key = self.format_path(&path);
        // A dict that refers to its own member would produce paths of unbounded length.
        if path.len() <= limits::MAX_NESTING_DEPTH {
            self.new_requests.push(TraceRequest { path, is_for_secret: self.is_secret });
        }
        Target::Key(key)
    }

    fn mask_value(&self, value: Value<'n>, origin: Origin) -> Value<'n> {
        self.secrets.mask_below(self.arena, LocatedValue { value, origin }, self.is_secret)
    }

    fn format_path(&self, path: &[Key]) -> String {
        format_key_path(path, &self.settings.syntax)
    }
}

pub(super) fn format_key_path(path: &[Key], syntax: &SyntaxSettings) -> String {
    path.iter().map(|key| key.as_str()).collect::<Vec<_>>().join(&syntax.delimiter)
}
