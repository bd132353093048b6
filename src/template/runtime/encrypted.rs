//! Values that a template cannot read, because they are still encrypted.

use super::errors::create_error;
use super::types::JinjaValue;
use crate::diagnostic::Diagnostics;
use crate::encryption::ciphertext::is_vault_value;
use crate::encryption::is_marker;
use crate::value::Value;

const VAULT_MESSAGE: &str = "a template cannot read an Ansible Vault value, because only Ansible decrypts it";
const MARKER_MESSAGE: &str = "the value is not decrypted yet";

/// Returns a value that fails when it is used, if `value` is a `!vault` scalar or a marker.
pub fn convert_encrypted_value(value: Value) -> Option<JinjaValue> {
    let message = match value {
        _ if is_vault_value(value) => VAULT_MESSAGE,
        _ if is_marker(value) => MARKER_MESSAGE,
        _ => return None,
    };
    Some(create_error(message).into())
}

/// Returns whether the expansion that gave `result` has used a marker.
pub fn has_read_marker(result: Result<&str, &Diagnostics>) -> bool {
    match result {
        Ok(text) => text.contains(MARKER_MESSAGE),
        Err(errors) => errors.iter().any(|error| {
            error.message.contains(MARKER_MESSAGE)
                || error.labels.iter().any(|label| label.text.contains(MARKER_MESSAGE))
        }),
    }
}
