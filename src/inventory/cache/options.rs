//! Combines the options of a host program, such as Salt, with `reclass-config.yml`.

use std::path::Path;

use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::engine::settings::{FILE_NAME, SettingName, Settings};
use crate::value::workspace::Workspace;
use crate::value::{DictField, Field, Value};

/// Which entries of the settings file apply. The host's options always take precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingsFileScope {
    AllSettings,
    /// Under Salt, reclass never reads the file, so applying its reclass settings would change pillars.
    OwnSettings,
}

impl SettingsFileScope {
    fn includes_setting(self, name: &str) -> bool {
        self == Self::AllSettings || !name.parse().is_ok_and(SettingName::is_reclass_pillar_setting)
    }
}

/// Returns the settings of the inventory in `root`, and a warning for each entry of its settings
/// file that is outside `scope` and would have changed them.
pub fn load_host_settings(
    workspace: &Workspace,
    root: &Path,
    options: &DictField,
    scope: SettingsFileScope,
) -> Result<(Settings, Diagnostics)> {
    let file = Settings::read_settings_file(workspace, root)?;
    let non_null_entries = file.iter().filter(|(_, field)| !matches!(field.value, Value::Null));
    let (applied_entries, ignored_entries): (Vec<_>, Vec<_>) =
        non_null_entries.partition(|(name, _)| scope.includes_setting(name));

    let mut settings = Settings::new(root);
    for (name, field) in applied_entries {
        if options.get_field(name).is_none() {
            settings.set_option(name, &field)?;
        }
    }
    settings.apply_options(options)?;

    let mut warnings = Diagnostics::default();
    for (name, field) in ignored_entries {
        let equals_option = options.get_field(name).is_some_and(|option| option.value == field.value);
        if !equals_option && would_change_settings(&settings, name, &field) {
            warnings.push(create_ignored_setting_warning(name, &field));
        }
    }
    Ok((settings, warnings))
}

/// Returns whether setting `name` to `field` would fail or change `settings`.
fn would_change_settings(settings: &Settings, name: &str, field: &Field) -> bool {
    let mut changed_settings = settings.clone();
    changed_settings.set_option(name, field).is_err() || changed_settings != *settings
}

fn create_ignored_setting_warning(name: &str, field: &Field) -> Diagnostic {
    let message = format!("`{name}` in {FILE_NAME} differs from the master's, which is the one in force");
    Diagnostic::new_warning(Code::IgnoredSetting, message)
        .with_origin(field.origin)
        .with_help("give it the same value under `ext_pillar` and `master_tops`")
}
