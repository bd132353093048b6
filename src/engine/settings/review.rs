//! Settings for the analysis commands.

use crate::encryption::DecryptionMode;

/// The settings for masking, `diff` and the resolver's lint.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReviewSettings {
    /// Patterns for secret key names, in addition to the defaults.
    pub secret_keys: Vec<String>,
    /// Disables masking (`--reveal`).
    pub reveal_secrets: bool,
    /// Whether an encrypted value without a key is opaque instead of an error. Only for output to people.
    pub allows_opaque_values: bool,
    /// Whether the resolver warns of a list or dict in text. Only `check` does.
    pub reports_containers_in_text: bool,
    /// Key paths whose changes `diff` omits.
    pub diff_ignore: Vec<String>,
}

impl ReviewSettings {
    pub fn get_decryption_mode(&self) -> DecryptionMode {
        match (self.allows_opaque_values, self.reveal_secrets) {
            (false, _) => DecryptionMode::Required,
            (true, true) => DecryptionMode::Optional,
            (true, false) => DecryptionMode::WithoutPrograms,
        }
    }
}
