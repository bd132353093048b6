//! Finds keys of the settings file that are ignored, but resemble the name of a setting.

use strum::VariantNames;

use super::SettingName;
use crate::diagnostic::{Origin, find_closest_match};
use crate::value::{DictField, Field};

/// The keys of `nodes_uri` and `classes_uri` as dicts. `password` is omitted, because the source
/// line of a misspelt one would not be masked.
const STORAGE_KEYS: &[&str] = &[
    "branch",
    "cache_dir",
    "env_overrides",
    "fetch_timeout",
    "lock_dir",
    "privkey",
    "pubkey",
    "repo",
    "root",
    "storage_type",
    "uri",
];

/// An unknown key and the setting that it resembles.
pub struct MisspeltKey<'a> {
    pub name: &'a str,
    pub suggestion: &'static str,
    pub origin: Origin,
}

/// Searches the top level of `settings_file`, its storage dicts and their `env_overrides`.
pub fn find_misspelt_keys<'a>(settings_file: &DictField<'a>) -> Vec<MisspeltKey<'a>> {
    let mut misspelt_keys = compare_keys(settings_file, SettingName::VARIANTS);
    for name in [SettingName::NodesUri, SettingName::ClassesUri].map(SettingName::as_str) {
        let Ok(Some(storage)) = settings_file.read_optional(name, Field::read_dict) else { continue };
        misspelt_keys.extend(compare_keys(&storage, STORAGE_KEYS));
        let Ok(Some(overrides)) = storage.read_optional("env_overrides", Field::read_list) else { continue };
        for environments in overrides.iter().flat_map(Field::read_dict) {
            for options in environments.iter().flat_map(|(_, options)| options.read_dict()) {
                misspelt_keys.extend(compare_keys(&options, STORAGE_KEYS));
            }
        }
    }
    misspelt_keys
}

fn compare_keys<'a>(fields: &DictField<'a>, valid_names: &[&'static str]) -> Vec<MisspeltKey<'a>> {
    let unknown_fields = fields.iter().filter(|(name, _)| !valid_names.contains(name));
    unknown_fields
        .filter_map(|(name, field)| {
            let suggestion = find_closest_match(name, valid_names.iter().copied())?;
            Some(MisspeltKey { name, suggestion, origin: field.origin })
        })
        .collect()
}
