//! Expansions that exceeded a limit, by their complete input.
//!
//! An expansion is a pure function of its template, the fleet, and the parameters that it reads. A
//! node with equal values for those parameters gets the same error, so it skips the expansion.

use std::sync::RwLock;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use crate::diagnostic::Diagnostics;
use crate::value::{Value, python};

/// Errors by the digest of the values of one list of parameter names.
type ErrorsByDigest = HashMap<Vec<u8>, Diagnostics>;

#[derive(Default)]
pub struct LimitFailures {
    by_template: RwLock<HashMap<String, HashMap<Vec<String>, ErrorsByDigest>>>,
}

impl LimitFailures {
    pub fn find_errors(&self, template_name: &str, parameters: Value) -> Option<Diagnostics> {
        let by_template = self.by_template.read().ok()?;
        let mut candidates = by_template.get(template_name)?.iter();
        candidates.find_map(|(names, errors)| errors.get(&compute_digest(names, parameters)).cloned())
    }

    /// `read_names` are the top-level names that the expansion looked up, defined or not.
    pub fn record_errors(
        &self,
        template_name: &str,
        parameters: Value,
        read_names: Vec<String>,
        errors: &Diagnostics,
    ) {
        let digest = compute_digest(&read_names, parameters);
        if let Ok(mut by_template) = self.by_template.write() {
            let by_names = by_template.entry(template_name.to_owned()).or_default();
            by_names.entry(read_names).or_default().insert(digest, errors.clone());
        }
    }
}

fn compute_digest(names: &[String], parameters: Value) -> Vec<u8> {
    let arena = bumpalo::Bump::new();
    let entries: Vec<_> =
        names.iter().filter_map(|name| Some((name.as_str(), parameters.get_member(name)?))).collect();
    Sha256::digest(python::format_value(Value::new_map(&arena, entries)).as_bytes()).to_vec()
}
