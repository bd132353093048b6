//! Removes from a resolved value the parts that the node's pillar omits.

use bumpalo::Bump;

use crate::engine::merge::SlotId;
use crate::engine::resolve::Resolver;
use crate::k3s::AgentFilter;
use crate::value::{Key, Value, reserved_keys};

/// Returns `resolved`, the parameter at `path`, as it appears in the pillar, or `None` if the pillar
/// omits it. The pillar of a k3s agent omits the server-only settings.
pub fn filter_as_in_pillar<'n>(
    arena: &'n Bump,
    resolver: &mut Resolver<'_, 'n>,
    path: &[Key<'n>],
    resolved: Value<'n>,
) -> Option<Value<'n>> {
    if let Some(first_key) = path.first().filter(|first_key| first_key.as_str() == reserved_keys::K3S)
        && let Ok(Some(k3s_settings)) = resolver.resolve_path(SlotId::PARAMETERS, &[*first_key])
    {
        let parameters = Value::new_map(arena, [(reserved_keys::K3S, k3s_settings.value)]);
        let parameters = AgentFilter::from_parameters(parameters).filter_parameter(arena, &[], parameters);
        return path.iter().try_fold(parameters, |value, key| Some(value.get_child(key.as_str())?.value));
    }
    Some(resolved)
}
