//! Reports encrypted values that a slot needs but cannot use.

use super::error::ResolveError;
use super::{Failed, ResolveContext, Resolver};
use crate::diagnostic::{Code, Diagnostic, Origin};
use crate::encryption::ciphertext::{ends_with_pgp_newline, is_vault_value};
use crate::encryption::{DecryptionFailure, find_value};
use crate::engine::merge::SlotId;
use crate::value::Value;

impl Resolver<'_, '_> {
    /// Fails `slot`, whose value is encrypted. A file without a key is reported for its first value only.
    pub(super) fn record_decryption_failure(&mut self, slot: SlotId, failure: &DecryptionFailure) -> Failed {
        let is_same_failure = |(_, error): &(SlotId, ResolveError)| matches!(error, ResolveError::Other(error) if error.message == failure.message);
        if failure.code != Code::StrayCiphertext && self.errors.iter().any(is_same_failure) {
            return Failed;
        }
        self.record_errors(slot, [ResolveError::Other(failure.to_diagnostic(self.get_origin(slot)))])
    }

    /// Checks that a host can still decrypt `value` as a part of the text of `slot`, which is at `origin`.
    #[inline]
    pub(super) fn check_interpolated_ciphertext(
        &mut self,
        slot: SlotId,
        value: Value,
        is_last_part: bool,
        origin: Origin,
    ) -> Result<(), Failed> {
        match value {
            Value::String(text) if !is_last_part && ends_with_pgp_newline(text) => {
                self.record_pgp_newline(slot, origin)
            }
            Value::List(_) | Value::Map(_) if find_value(value, origin, &is_vault_value).is_some() => {
                let error =
                    Diagnostic::new_error(Code::VaultInText, "a `!vault` value cannot be a part of text")
                        .with_origin(origin)
                        .with_help("Ansible decrypts only whole values; encrypt the whole text, or use SOPS");
                Err(self.record_errors(slot, [ResolveError::Other(error)]))
            }
            _ => Ok(()),
        }
    }

    fn record_pgp_newline(&mut self, slot: SlotId, origin: Origin) -> Result<(), Failed> {
        // Shared results keep no warnings, so each node must resolve the slot itself.
        if matches!(self.context, ResolveContext::Classes) {
            return Err(Failed);
        }
        let warning =
            Diagnostic::new_warning(Code::PgpNewline, "the newline after a PGP message is inside the text")
                .with_origin(origin)
                .with_help(
                    "Salt keeps it after the decrypted value; start the message's block with `|-`, not `|`",
                );
        self.errors.push((slot, ResolveError::Other(warning)));
        Ok(())
    }
}
