//! Tells an inventory's resolvers which values are secret in their files.

use foldhash::HashSet;

use super::key_patterns::SecretKeyPatterns;
use super::public_values::is_public_value;
use crate::diagnostic::Origin;
use crate::engine::resolve::{SecretDetector, TrackingMode};
use crate::engine::settings::review::ReviewSettings;
use crate::value::{ExtendedValue, LocatedValue, Value, python};

/// The [`SecretDetector`] of an inventory. It tracks nothing until a command asks for [`super::Secrets`].
#[derive(Clone)]
pub struct SecretTracker {
    key_patterns: SecretKeyPatterns,
    mode: TrackingMode,
    origins: HashSet<Origin>,
}

impl SecretTracker {
    pub fn new(settings: &ReviewSettings, mode: TrackingMode) -> Self {
        Self { key_patterns: SecretKeyPatterns::from_settings(settings), mode, origins: HashSet::default() }
    }

    /// Starts tracking, and adds `origins` to the secrets. Returns whether that changes any result.
    pub fn add_origins(&mut self, origins: &HashSet<Origin>) -> bool {
        let previous_mode = std::mem::replace(&mut self.mode, TrackingMode::Enabled);
        let previous_count = self.origins.len();
        self.origins.extend(origins);
        previous_mode != self.mode || previous_count != self.origins.len()
    }

    fn contains_secret_entry(&self, key: &str, item: LocatedValue) -> bool {
        self.contains_secret(item) || (self.is_secret_key(key) && !is_public_value(item.value))
    }
}

impl SecretDetector for SecretTracker {
    fn get_tracking_mode(&self) -> TrackingMode {
        self.mode
    }

    fn contains_secret(&self, item: LocatedValue) -> bool {
        match item.value {
            Value::Map(map) => map.entries.iter().any(|entry| {
                let member = LocatedValue { value: entry.value, origin: entry.origin };
                self.contains_secret_entry(entry.key.as_str(), member)
            }),
            Value::List(list) => list.items.iter().any(|member| self.contains_secret(*member)),
            Value::Extended(ExtendedValue::Pair(pair))
                if self.contains_secret_entry(&python::format_value(pair.items[0].value), pair.items[1]) =>
            {
                true
            }
            _ if item.origin.is_secret() => true,
            value => self.origins.contains(&item.origin) && !is_public_value(value),
        }
    }

    fn is_secret_key(&self, key: &str) -> bool {
        self.key_patterns.matches_key(key)
    }
}
