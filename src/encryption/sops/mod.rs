//! Node and class files that [SOPS](https://getsops.io) has encrypted.

mod cipher;
mod file;
mod keyring;

use std::sync::OnceLock;

use super::ciphertext::is_vault_text;
use super::tree::{Replacement, find_value, replace_strings};
use super::{DecryptionFailure, DecryptionMode, EncryptionState, create_placeholder};
use crate::diagnostic::{Code, Diagnostic, Origin, Result, SourceFile};
use crate::value::workspace::Workspace;
use crate::value::{Field, LocatedValue, Value};
use cipher::EncryptedValue;
use file::{Plaintexts, SopsFile};
use keyring::Keyring;

/// The top-level key of the metadata.
pub const SECTION: &str = "sops";
/// The sections in which a value cannot be opaque, because it determines what else is loaded.
const STRUCTURAL_SECTIONS: [&str; 3] = ["classes", "environment", "schemas"];

/// Decrypts files. It searches for keys when the first SOPS file is loaded.
#[derive(Default)]
pub struct SopsDecryptor {
    keyring: OnceLock<Keyring>,
}

impl SopsDecryptor {
    /// Returns `document`, the content of `source`, with its values decrypted and its metadata removed.
    ///
    /// A changed file is an error. A missing key is one only for the values of structural sections.
    pub fn decrypt_document<'a>(
        &self,
        workspace: &'a Workspace,
        source: &SourceFile,
        document: Field<'a>,
        mode: DecryptionMode,
    ) -> Result<(Field<'a>, EncryptionState<'a>)> {
        reject_vault_file(&document)?;
        let metadata = document.value.get_child(SECTION).filter(|item| matches!(item.value, Value::Map(_)));
        let Some(metadata) = metadata else { return Ok((document, EncryptionState::Plain)) };
        let arena = workspace.get_arena();
        let keyring = self.keyring.get_or_init(|| Keyring::load_identities(&**workspace.get_file_system()));
        let structural_value = find_structural_ciphertext(document.value, mode);
        let may_run_program = mode != DecryptionMode::WithoutPrograms || structural_value.is_some();

        let result = SopsFile { arena, source, metadata }.decrypt_values(keyring, may_run_program);
        let (plaintexts, state) = match (result, structural_value) {
            (Ok(plaintexts), _) => (plaintexts, EncryptionState::Literal),
            (Err(error), _) if error.code == Code::EncryptedFileChanged => return Err(error.into()),
            (Err(error), Some((section, origin))) => {
                let label = format!("`{section}` is needed; `encrypted_regex: ^parameters$` leaves it plain");
                return Err(error.with_label(origin, label).into());
            }
            (Err(error), None) if mode == DecryptionMode::Required => (
                Plaintexts::default(),
                EncryptionState::Failed(DecryptionFailure::from_diagnostic(arena, &error)),
            ),
            (Err(_), None) => (Plaintexts::default(), EncryptionState::Literal),
        };

        let replace_value = |text: &'a str| match (plaintexts.get(text), EncryptedValue::parse_text(text)) {
            (Some(value), _) => Replacement::Secret(*value),
            (None, None) => Replacement::Keep,
            (None, Some(encrypted)) if encrypted.is_comment() => Replacement::Remove,
            (None, Some(_)) => Replacement::Secret(Value::new_string(arena, &create_placeholder(text))),
        };
        let sections = document.value.as_entries().iter().filter(|entry| entry.key.as_str() != SECTION);
        let root =
            LocatedValue { value: Value::from_entries(arena, sections.copied()), origin: document.origin };
        let value = replace_strings(arena, root, &replace_value).map_or(Value::Null, |root| root.value);
        Ok((Field { value, ..document }, state))
    }
}

/// Returns the section and origin of the first encrypted value without which `document` is unusable.
fn find_structural_ciphertext(document: Value, mode: DecryptionMode) -> Option<(&'static str, Origin)> {
    let is_encrypted = |value: Value| {
        value.as_str().and_then(EncryptedValue::parse_text).is_some_and(|encrypted| !encrypted.is_comment())
    };
    let applications = (mode == DecryptionMode::Required).then_some("applications");
    STRUCTURAL_SECTIONS.into_iter().chain(applications).find_map(|name| {
        let section = document.get_child(name)?;
        Some((name, find_value(section.value, section.origin, &is_encrypted)?))
    })
}

/// Fails if `ansible-vault encrypt` has encrypted the whole file, which YAML folds into one string.
fn reject_vault_file(document: &Field) -> Result<()> {
    if !document.value.as_str().is_some_and(|text| is_vault_text(&text.replace(' ', "\n"))) {
        return Ok(());
    }
    let error =
        Diagnostic::new_error(Code::StrayCiphertext, "the whole file is encrypted with Ansible Vault");
    let help = "encrypt single values with `ansible-vault encrypt_string`, or the file with `sops`";
    Err(error.with_origin(document.origin).with_help(help).into())
}
