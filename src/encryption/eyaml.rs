//! Decrypts the `ENC[PKCS7,...]` values of a Pharos PDF with the `eyaml` program.

use std::cell::RefCell;
use std::process::Command;

use bumpalo::Bump;
use foldhash::HashMap;

use super::ciphertext::{find_stray_ciphertext, iter_eyaml_tokens};
use super::tree::{Replacement, find_value, replace_strings};
use super::{DecryptionMode, create_marker, create_placeholder, program};
use crate::diagnostic::{Code, Diagnostic, Origin, Result};
use crate::value::{LocatedValue, Value};

/// Separates the values in the input and output of `eyaml`, which copies everything but tokens.
const SEPARATOR: char = '\0';

/// Returns whether `document` has an encrypted value.
pub fn contains_ciphertext(document: Value) -> bool {
    find_ciphertext(document).is_some()
}

/// Returns `document` with a marker in place of each encrypted value. A template cannot read a marker.
pub fn replace_with_markers<'a>(arena: &'a Bump, document: Value<'a>) -> Value<'a> {
    replace_ciphertext(arena, document, |_| create_marker(arena))
}

/// Returns `document` with the plaintext of each encrypted value, or its placeholder if `mode` allows that.
pub fn decrypt_document<'a>(arena: &'a Bump, document: Value<'a>, mode: DecryptionMode) -> Result<Value<'a>> {
    let replace_with_placeholders =
        || replace_ciphertext(arena, document, |text| Value::new_string(arena, &create_placeholder(text)));
    match mode {
        DecryptionMode::Required => decrypt_values(arena, document),
        DecryptionMode::Optional => {
            Ok(decrypt_values(arena, document).unwrap_or_else(|_| replace_with_placeholders()))
        }
        DecryptionMode::WithoutPrograms => Ok(replace_with_placeholders()),
    }
}

fn decrypt_values<'a>(arena: &'a Bump, document: Value<'a>) -> Result<Value<'a>> {
    let is_unsupported = |value: Value| {
        value.as_str().is_some_and(|text| is_ciphertext(text) && iter_eyaml_tokens(text).next().is_none())
    };
    if let Some(origin) = find_value(document, Origin::BUILT_IN, &is_unsupported) {
        let error = Diagnostic::new_error(Code::StrayCiphertext, "only eyaml values are decrypted in `conf`");
        return Err(error
            .with_origin(origin)
            .with_help("move the value to a class that `sops` encrypts")
            .into());
    }
    let ciphertexts = RefCell::new(Vec::new());
    replace_ciphertext(arena, document, |text| {
        ciphertexts.borrow_mut().push(text);
        Value::Null
    });
    let ciphertexts = ciphertexts.into_inner();
    let origin = find_ciphertext(document).unwrap_or(Origin::BUILT_IN);
    let plaintexts = run_eyaml(&ciphertexts).map_err(|error| error.with_origin(origin))?;
    let plaintext_by_ciphertext: HashMap<_, _> = ciphertexts.into_iter().zip(plaintexts).collect();
    Ok(replace_ciphertext(arena, document, |text| Value::new_string(arena, &plaintext_by_ciphertext[text])))
}

/// Returns the plaintext of each of `ciphertexts`, from one run of the program.
fn run_eyaml(ciphertexts: &[&str]) -> Result<Vec<String>, Diagnostic> {
    let input: String =
        ciphertexts.iter().map(|text| format!("{}{SEPARATOR}", unfold_tokens(text))).collect();
    let create_error = |code, cause: &str| {
        Diagnostic::new_error(code, format!("cannot decrypt the eyaml values: {cause}"))
            .with_help("install hiera-eyaml, and name its keys in ~/.eyaml/config.yaml or in `EYAML_CONFIG`")
    };
    let output = program::run_on_ciphertext(Command::new("eyaml").args(["decrypt", "--file"]), &input)
        .map_err(|error| create_error(Code::DecryptionKeyMissing, &format!("cannot run `eyaml`: {error}")))?;
    if !output.status.success() {
        let stderr = program::format_stderr(&output);
        let is_key_missing = stderr.contains("No such file") || stderr.contains("is not defined");
        let code = if is_key_missing { Code::DecryptionKeyMissing } else { Code::DecryptionKeyWrong };
        return Err(create_error(code, &stderr));
    }
    // PKCS7 has no MAC, so a wrong key can give random bytes.
    let create_output_error =
        || create_error(Code::DecryptionKeyWrong, "the output of `eyaml` is not plain text");
    let text = String::from_utf8(output.stdout).map_err(|_| create_output_error())?;
    let (text, _) = text.rsplit_once(SEPARATOR).ok_or_else(create_output_error)?;
    // Pharos parses the plaintext as YAML, which drops a final newline.
    let plaintexts: Vec<_> =
        text.split(SEPARATOR).map(|text| text.trim_end_matches('\n').to_owned()).collect();
    if plaintexts.len() != ciphertexts.len() || plaintexts.iter().any(|text| is_ciphertext(text)) {
        return Err(create_output_error());
    }
    Ok(plaintexts)
}

/// Removes the white space that a `>` block leaves inside each token of `text`.
fn unfold_tokens(text: &str) -> String {
    let mut unfolded = String::new();
    let mut offset = 0;
    for range in iter_eyaml_tokens(text) {
        unfolded.push_str(&text[offset..range.start]);
        offset = range.end;
        unfolded.extend(text[range].split_whitespace());
    }
    unfolded + &text[offset..]
}

fn is_ciphertext(text: &str) -> bool {
    find_stray_ciphertext(text).is_some() || iter_eyaml_tokens(text).next().is_some()
}

fn find_ciphertext(document: Value) -> Option<Origin> {
    find_value(document, Origin::BUILT_IN, &|value| value.as_str().is_some_and(is_ciphertext))
}

fn replace_ciphertext<'a>(
    arena: &'a Bump,
    document: Value<'a>,
    replace: impl Fn(&'a str) -> Value<'a>,
) -> Value<'a> {
    let root = LocatedValue { value: document, origin: Origin::BUILT_IN };
    let replace_text = |text: &'a str| {
        if is_ciphertext(text) { Replacement::Secret(replace(text)) } else { Replacement::Keep }
    };
    replace_strings(arena, root, &replace_text).map_or(document, |root| root.value)
}
