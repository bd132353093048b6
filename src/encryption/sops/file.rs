//! Decrypts the values of one SOPS file: in process with an age identity, or else with `sops`.

use std::io::Read;
use std::iter;
use std::process::Command;

use age::armor::ArmoredReader;
use age::{Decryptor, Identity};
use bumpalo::Bump;
use foldhash::HashMap;

use super::SECTION;
use super::cipher::{DataKey, EncryptedValue, MacBuilder};
use super::keyring::{Keyring, describe_key_locations};
use crate::diagnostic::{Code, Diagnostic, Origin, Result, SourceFile};
use crate::encryption::program;
use crate::value::yaml::leaves::{self, Leaf};
use crate::value::{LocatedValue, Value};

/// The exit statuses of `sops` for a plain number where it expects ciphertext, a value or MAC that does
/// not decrypt, and a MAC that does not match.
const CHANGED_FILE_STATUSES: [i32; 5] = [2, 24, 25, 51, 52];
const MAC_MISMATCH: &str = "its MAC does not match its values";

/// The plain value for the text of each encrypted value.
pub type Plaintexts<'a> = HashMap<String, Value<'a>>;

/// A SOPS file and its `sops` section.
pub struct SopsFile<'f, 'a> {
    pub arena: &'a Bump,
    pub source: &'f SourceFile,
    pub metadata: LocatedValue<'a>,
}

impl<'a> SopsFile<'_, 'a> {
    /// Decrypts every value and checks the MAC. `may_run_program` allows keys that only `sops` can use.
    pub fn decrypt_values(
        &self,
        keyring: &Keyring,
        may_run_program: bool,
    ) -> Result<Plaintexts<'a>, Diagnostic> {
        let mac = self.get_metadata_text("mac").and_then(EncryptedValue::parse_text);
        let mac = mac.ok_or_else(|| self.create_changed_error("its `sops` section has no valid `mac`"))?;
        let identity = self
            .iter_age_entries()
            .find_map(|(recipient, encrypted_key)| Some((keyring.find_identity(recipient)?, encrypted_key)));
        if let Some((identity, encrypted_key)) = identity {
            let data_key = decrypt_data_key(identity, encrypted_key)
                .ok_or_else(|| self.create_changed_error("its encrypted data key is invalid"))?;
            return self.decrypt_in_process(&data_key, &mac);
        }
        if may_run_program && (keyring.has_program_only_source || self.has_program_only_key()) {
            return self.decrypt_with_program();
        }
        Err(self.create_key_error(keyring))
    }

    fn decrypt_in_process(
        &self,
        data_key: &DataKey,
        mac: &EncryptedValue,
    ) -> Result<Plaintexts<'a>, Diagnostic> {
        let mac_only_encrypted =
            self.metadata.value.get_member("mac_only_encrypted") == Some(Value::Bool(true));
        let mut mac_builder = MacBuilder::new(mac_only_encrypted);
        let mut plaintexts = Plaintexts::default();
        for leaf in self.list_leaves(&self.source.text)? {
            let Some((text, encrypted)) = parse_encrypted_leaf(&leaf) else {
                mac_builder.add_unencrypted(&leaf);
                continue;
            };
            let plaintext = data_key.decrypt_value(&encrypted, &leaf.path);
            let plaintext = plaintext.ok_or_else(|| self.create_leaf_error(&leaf))?;
            mac_builder.add_plaintext(&plaintext);
            let value = encrypted.convert_plaintext(self.arena, &plaintext);
            plaintexts.insert(text.to_owned(), value.ok_or_else(|| self.create_leaf_error(&leaf))?);
        }
        let expected_mac =
            data_key.decrypt_value(mac, self.get_metadata_text("lastmodified").unwrap_or_default());
        if expected_mac != Some(mac_builder.into_hex().into_bytes()) {
            return Err(self.create_changed_error(MAC_MISMATCH));
        }
        Ok(plaintexts)
    }

    /// Pairs each encrypted value with the value at the same position in the output of `sops`.
    fn decrypt_with_program(&self) -> Result<Plaintexts<'a>, Diagnostic> {
        let leaves = self.list_leaves(&self.source.text)?;
        let plain_leaves = self.list_leaves(&self.run_program()?)?;
        if !leaves.iter().map(|leaf| &leaf.path).eq(plain_leaves.iter().map(|leaf| &leaf.path)) {
            return Err(self.create_changed_error("the output of `sops` has other keys than the file"));
        }
        let mut plaintexts = Plaintexts::default();
        for (leaf, plain_leaf) in leaves.iter().zip(&plain_leaves) {
            let Some((text, encrypted)) = parse_encrypted_leaf(leaf) else { continue };
            let value = encrypted.convert_plaintext(self.arena, &plain_leaf.bytes);
            plaintexts.insert(text.to_owned(), value.ok_or_else(|| self.create_leaf_error(leaf))?);
        }
        Ok(plaintexts)
    }

    fn run_program(&self) -> Result<String, Diagnostic> {
        let mut command = Command::new("sops");
        command.args(["--decrypt", "--input-type", "yaml", "--output-type", "yaml"]);
        let output = program::run_on_ciphertext(&mut command, &self.source.text).map_err(|error| {
            self.create_error(Code::DecryptionKeyMissing, &format!("cannot run `sops`: {error}"))
                .with_help("keys other than plain age keys need the `sops` program in `PATH`")
        })?;
        match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            // The message of `sops` is omitted, because it has a hash of the plaintext.
            Some(status) if CHANGED_FILE_STATUSES.contains(&status) => {
                Err(self.create_changed_error(MAC_MISMATCH))
            }
            _ => Err(self
                .create_error(Code::DecryptionKeyMissing, "`sops` has no key for it")
                .with_help(program::format_stderr(&output))),
        }
    }

    /// Returns the values in `text` that the MAC can cover: neither comments nor metadata.
    fn list_leaves(&self, text: &str) -> Result<Vec<Leaf>, Diagnostic> {
        let mut leaves = leaves::list_leaves(text)
            .ok_or_else(|| self.create_changed_error("it has an alias, which `sops` does not write"))?;
        leaves.retain(|leaf| {
            leaf.path.split(':').next() != Some(SECTION)
                && !parse_encrypted_leaf(leaf).is_some_and(|(_, encrypted)| encrypted.is_comment())
        });
        Ok(leaves)
    }

    fn get_metadata_text(&self, name: &str) -> Option<&'a str> {
        self.metadata.value.get_member(name)?.as_str()
    }

    /// Returns each age recipient, with the data key that is encrypted to it.
    fn iter_age_entries(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let items = self.metadata.value.get_member("age").map_or(&[][..], Value::as_items);
        items.iter().filter_map(|item| {
            Some((item.value.get_member("recipient")?.as_str()?, item.value.get_member("enc")?.as_str()?))
        })
    }

    /// Returns whether the file has key groups, or a PGP, KMS, Vault, SSH or plugin key.
    fn has_program_only_key(&self) -> bool {
        let is_built_in = |recipient: &str| matches!(recipient.rsplit_once('1'), Some(("age" | "age1pq", _)));
        let mut entries = self.metadata.value.as_entries().iter();
        entries.any(|entry| entry.key.as_str() != "age" && !entry.value.as_items().is_empty())
            || self.iter_age_entries().any(|(recipient, _)| !is_built_in(recipient))
    }

    fn create_key_error(&self, keyring: &Keyring) -> Diagnostic {
        let (code, cause, remedy) = if keyring.sources.is_empty() {
            (Code::DecryptionKeyMissing, "no age key was found", describe_key_locations())
        } else {
            let sources = keyring.sources.join(", ");
            let remedy =
                format!("the keys are from {sources}; a recipient can add one with `sops updatekeys`");
            (Code::DecryptionKeyWrong, "it is encrypted to other age keys", remedy)
        };
        let help: Vec<_> = keyring.problems.iter().cloned().chain([remedy]).collect();
        self.create_error(code, cause).with_help(help.join("; "))
    }

    fn create_leaf_error(&self, leaf: &Leaf) -> Diagnostic {
        let cause = format!("the value of `{}` was edited or moved", leaf.path.trim_suffix(':'));
        let error = Diagnostic { labels: Vec::new(), ..self.create_changed_error(&cause) };
        error.with_origin(Origin::new(self.source.id, leaf.offset))
    }

    fn create_changed_error(&self, cause: &str) -> Diagnostic {
        self.create_error(Code::EncryptedFileChanged, cause)
            .with_origin(self.metadata.origin)
            .with_help("restore the file from version control, and change it only with `sops edit`")
    }

    fn create_error(&self, code: Code, cause: &str) -> Diagnostic {
        Diagnostic::new_error(code, format!("cannot decrypt {}: {cause}", self.source.path))
    }
}

fn parse_encrypted_leaf(leaf: &Leaf) -> Option<(&str, EncryptedValue<'_>)> {
    let text = str::from_utf8(&leaf.bytes).ok()?;
    Some((text, EncryptedValue::parse_text(text)?))
}

fn decrypt_data_key(identity: &dyn Identity, encrypted_key: &str) -> Option<DataKey> {
    let decryptor = Decryptor::new_buffered(ArmoredReader::new(encrypted_key.as_bytes())).ok()?;
    let mut bytes = Vec::new();
    decryptor.decrypt(iter::once(identity)).ok()?.read_to_end(&mut bytes).ok()?;
    DataKey::from_bytes(&bytes)
}
