//! Lints on the values of secret keys: plain secrets, and Jinja2 expressions that Ansible will not evaluate.

use super::filter::{Lint, LintFilter};
use super::usage::FileUsage;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::encryption::ciphertext::contains_pgp_message;
use crate::engine::settings::Settings;
use crate::engine::settings::review::ReviewSettings;
use crate::engine::syntax::Expr;
use crate::engine::syntax::visit::{Assignment, PathSegment, format_path, visit_assignments};
use crate::inventory::LoadedInventory;
use crate::secrets::is_secret_scalar;
use crate::secrets::key_patterns::SecretKeyPatterns;
use crate::value::{Value, reserved_keys};

const SOPS_CONFIG_NAME: &str = ".sops.yaml";

pub fn lint_secret_values(filter: &LintFilter, usage: &FileUsage) -> Diagnostics {
    let inventory = filter.inventory;
    let review = ReviewSettings { reveal_secrets: false, ..inventory.settings.review.clone() };
    let linter = SecretLinter {
        filter,
        key_patterns: SecretKeyPatterns::from_settings(&review),
        reports_plain_secrets: filter.is_enabled(Lint::PlainSecret) && has_sops_config(inventory),
        reports_templates: filter.is_enabled(Lint::LiteralTemplate) && !allows_ansible_templates(inventory),
    };
    let findings = inventory.settings.jobs.map_items(&usage.files, |entity| {
        let mut warnings = Vec::new();
        visit_assignments(entity, &inventory.settings.syntax, |assignment| {
            warnings.extend(linter.lint_assignment(assignment));
        });
        warnings
    });
    findings.into_iter().flatten().collect()
}

struct SecretLinter<'l, 'f, 'a> {
    filter: &'l LintFilter<'f, 'a>,
    key_patterns: SecretKeyPatterns,
    reports_plain_secrets: bool,
    reports_templates: bool,
}

impl SecretLinter<'_, '_, '_> {
    fn lint_assignment(&self, assignment: Assignment) -> Option<Diagnostic> {
        let (lint, problem, help) = if has_jinja_expression(assignment.expr) {
            (self.reports_templates && self.has_secret_key(assignment)).then_some(())?;
            let help = "encrypt the value with `!vault` or SOPS, or set `ansible_templates: true`";
            (Lint::LiteralTemplate, "has a `{{ ... }}` that Ansible will get as literal text", help)
        } else {
            (self.reports_plain_secrets && self.is_plain_secret(assignment)).then_some(())?;
            (Lint::PlainSecret, "is a secret in plain text", "move it to a file that `sops` encrypts")
        };
        let path = format_path(assignment.path, &self.filter.inventory.settings.syntax);
        let warning = lint.create_warning(format!("`{path}` {problem}"));
        let should_report =
            !assignment.origin.is_secret() && self.filter.should_report(lint, &path, assignment.origin);
        should_report.then(|| warning.with_origin(assignment.origin).with_help(help))
    }

    fn has_secret_key(&self, assignment: Assignment) -> bool {
        let is_secret_key = |segment: &PathSegment| matches!(segment, PathSegment::Key(key) if self.key_patterns.matches_key(key));
        assignment.path.iter().any(is_secret_key)
    }

    fn is_plain_secret(&self, assignment: Assignment) -> bool {
        match assignment.expr {
            Expr::Const(Value::String(text)) if text.is_empty() || is_decrypted_by_host(assignment, text) => {
                false
            }
            Expr::Const(value @ (Value::String(_) | Value::Int(_))) => {
                let keys: Vec<_> = assignment
                    .path
                    .iter()
                    .filter_map(|segment| match segment {
                        PathSegment::Key(key) => Some(*key),
                        PathSegment::Item(_) => None,
                    })
                    .collect();
                is_secret_scalar(&self.key_patterns, &keys, value)
            }
            _ => false,
        }
    }
}

fn has_jinja_expression(expr: Expr) -> bool {
    let text = match expr {
        Expr::Const(Value::String(text)) => text,
        Expr::Interpolation(interpolation) => interpolation.source,
        _ => return false,
    };
    text.split_once("{{").is_some_and(|(_, remainder)| remainder.contains("}}"))
}

/// Returns whether `text` is for Ansible Vault, Salt's GPG renderer or Kapitan's refs.
fn is_decrypted_by_host(assignment: Assignment, text: &str) -> bool {
    assignment.path.last() == Some(&PathSegment::Key(reserved_keys::ANSIBLE_VAULT))
        || contains_pgp_message(text)
        || text.contains("?{")
}

/// Like `sops`, searches the inventory's directory and its ancestors.
fn has_sops_config(inventory: &LoadedInventory) -> bool {
    let file_system = inventory.workspace.get_file_system();
    let mut directories = inventory.settings.base.ancestors().chain([inventory.settings.root.as_path()]);
    directories.any(|directory| file_system.read_file(&directory.join(SOPS_CONFIG_NAME)).is_ok())
}

fn allows_ansible_templates(inventory: &LoadedInventory) -> bool {
    let file = Settings::read_settings_file(inventory.workspace, &inventory.settings.root);
    let field = file.ok().and_then(|file| file.get_field("ansible_templates"));
    field.is_some_and(|field| field.read_bool().unwrap_or(false))
}
