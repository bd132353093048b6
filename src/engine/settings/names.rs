//! The name of every top-level setting. To add a setting, add a variant here and handle it in
//! [`Settings::set_option`](super::Settings::set_option).

use strum::{EnumString, IntoStaticStr, VariantNames};

/// A top-level key of the settings file. Its name is the variant in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum SettingName {
    AllowDictOverScalar,
    AllowListOverScalar,
    AllowNoneOverride,
    AllowScalarOverDict,
    AllowScalarOverList,
    AutomaticParameters,
    CheckIgnore,
    ClassMappings,
    ClassMappingsMatchPath,
    ClassesUri,
    ComposeNodeName,
    DefaultEnvironment,
    Delimiter,
    Dialect,
    DictKeyConstantPrefix,
    DictKeyOverridePrefix,
    DiffIgnore,
    EscapeCharacter,
    ExportSentinels,
    GenerateFrom,
    GroupErrors,
    Idf,
    IgnoreClassNotfound,
    IgnoreClassNotfoundRegexp,
    IgnoreClassNotfoundWarning,
    IgnoreOverwrittenMissingReferences,
    InventoryBaseUri,
    InventoryIgnoreFailedNode,
    InventoryIgnoreFailedRender,
    NoRefs,
    NodesUri,
    Output,
    Pdf,
    PrettyPrint,
    ReferenceSentinels,
    ScalarParameters,
    SecretKeys,
    StorageType,
    StrictConstantParameters,
    TemplatePath,
    Vars,
    Vendored,
}

impl SettingName {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Returns whether reclass has this setting and it affects pillars. Under Salt, such a setting
    /// comes only from the master's configuration.
    pub fn is_reclass_pillar_setting(self) -> bool {
        use SettingName::*;
        let is_output_setting = matches!(self, NoRefs | Output | PrettyPrint);
        let is_extension = matches!(
            self,
            CheckIgnore
                | Dialect
                | DiffIgnore
                | GenerateFrom
                | Idf
                | Pdf
                | SecretKeys
                | TemplatePath
                | Vars
                | Vendored
        );
        !is_output_setting && !is_extension
    }
}
