//! The list of lints, and their suppression by flag, by `check_ignore`, by comment and in vendored files.

use std::path::Path;

use super::vendored::VendoredFiles;
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Position};
use crate::inventory::LoadedInventory;

const DIRECTIVE: &str = "# reclassify: ignore";

/// A check for input that is valid but is probably a mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lint {
    UnknownSetting,
    SkippedFile,
    UnknownSection,
    MisplacedSection,
    MisspeltKey,
    RepeatedKey,
    YamlSurprise,
    NotAReference,
    ContainerInText,
    PlainSecret,
    LiteralTemplate,
    MissingClass,
    RedundantOverride,
    UnusedParam,
    UnusedClass,
}

impl Lint {
    pub const ALL: [Self; 15] = [
        Self::UnknownSetting,
        Self::SkippedFile,
        Self::UnknownSection,
        Self::MisplacedSection,
        Self::MisspeltKey,
        Self::RepeatedKey,
        Self::YamlSurprise,
        Self::NotAReference,
        Self::ContainerInText,
        Self::PlainSecret,
        Self::LiteralTemplate,
        Self::MissingClass,
        Self::RedundantOverride,
        Self::UnusedParam,
        Self::UnusedClass,
    ];

    pub fn get_code(self) -> Code {
        match self {
            Self::UnknownSetting => Code::UnknownSetting,
            Self::SkippedFile => Code::SkippedFile,
            Self::UnknownSection => Code::UnknownSection,
            Self::MisplacedSection => Code::MisplacedSection,
            Self::MisspeltKey => Code::MisspeltKey,
            Self::RepeatedKey => Code::RepeatedKey,
            Self::YamlSurprise => Code::YamlSurprise,
            Self::NotAReference => Code::NotAReference,
            Self::ContainerInText => Code::ContainerInText,
            Self::PlainSecret => Code::PlainSecret,
            Self::LiteralTemplate => Code::LiteralTemplate,
            Self::MissingClass => Code::MissingClass,
            Self::RedundantOverride => Code::RedundantOverride,
            Self::UnusedParam => Code::UnusedParam,
            Self::UnusedClass => Code::UnusedClass,
        }
    }

    /// Returns the summary that `--help` and SARIF rules show.
    pub fn get_description(self) -> &'static str {
        match self {
            Self::UnknownSetting => "A key of reclass-config.yml that resembles the name of a setting",
            Self::SkippedFile => "A file that looks like a node or class but is not loaded",
            Self::UnknownSection => "A top-level key that has no effect, such as a misspelt section",
            Self::MisplacedSection => "A section that is indented below `parameters`",
            Self::MisspeltKey => "A key that nothing reads, one typo away from an inherited sibling",
            Self::RepeatedKey => "A duplicate key in one mapping",
            Self::YamlSurprise => "A value that YAML 1.1 converts unexpectedly",
            Self::NotAReference => "Text that names a parameter but is not a valid reference",
            Self::ContainerInText => "A list or dict that a reference converts to text",
            Self::PlainSecret => "An unencrypted secret in an inventory that has a .sops.yaml",
            Self::LiteralTemplate => "A `{{ ... }}` under a secret's key, which Ansible gets as literal text",
            Self::MissingClass => "A missing class that was ignored",
            Self::RedundantOverride => "An override that changes nothing",
            Self::UnusedParam => "A `_param` that nothing refers to",
            Self::UnusedClass => "A class that no node includes",
        }
    }

    /// Returns whether `code` is that of a lint whose findings change no result.
    pub fn is_housekeeping(code: Code) -> bool {
        matches!(code, Code::RedundantOverride | Code::UnusedParam | Code::UnusedClass)
    }

    /// Returns whether the cause or the remedy of a finding can be outside its file, or it concerns a secret.
    fn applies_to_vendored_files(self) -> bool {
        matches!(
            self,
            Self::UnknownSetting
                | Self::ContainerInText
                | Self::PlainSecret
                | Self::LiteralTemplate
                | Self::MissingClass
        )
    }

    pub fn from_code(code: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|lint| lint.get_code().as_str() == code)
    }

    pub(super) fn create_warning(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new_warning(self.get_code(), message)
    }
}

/// Decides which findings are reported.
pub(super) struct LintFilter<'f, 'a> {
    pub inventory: &'f LoadedInventory<'a>,
    /// The lints that the command line enables.
    pub lints: &'f [Lint],
    /// `None` if vendored files are linted too.
    pub vendored_files: Option<&'f VendoredFiles>,
}

impl LintFilter<'_, '_> {
    /// Returns an error for each entry of `check_ignore` that is not the code of a lint.
    pub fn check_settings(&self) -> Diagnostics {
        let codes = Lint::ALL.map(|lint| lint.get_code().as_str());
        let rules = self.inventory.settings.check.ignore.iter();
        let invalid_rules = rules.filter(|rule| Lint::from_code(&rule.lint).is_none());
        invalid_rules
            .map(|rule| {
                Diagnostic::new_error(
                    Code::BadSetting,
                    format!("unknown lint `{}` in `check_ignore`", rule.lint),
                )
                .with_origin(rule.origin)
                .with_help(format!("the lints are {}", codes.join(", ")))
                .with_suggestion(&rule.lint, codes)
            })
            .collect()
    }

    pub fn is_enabled(&self, lint: Lint) -> bool {
        self.lints.contains(&lint)
    }

    /// Returns whether to report a finding at `origin` about `subject`, the name of a class or key.
    pub fn should_report(&self, lint: Lint, subject: &str, origin: Origin) -> bool {
        let position = self.inventory.workspace.get_source_map().get_position(origin);
        self.is_enabled(lint)
            && !self.is_ignored_by_setting(lint, subject, position.as_ref())
            && !position.is_some_and(|position| {
                is_ignored_by_comment(lint, &position) || self.is_ignored_as_vendored(lint, &position)
            })
    }

    fn is_ignored_as_vendored(&self, lint: Lint, position: &Position) -> bool {
        !lint.applies_to_vendored_files()
            && self.vendored_files.is_some_and(|files| files.contains(&position.file.path))
    }

    fn is_ignored_by_setting(&self, lint: Lint, subject: &str, position: Option<&Position>) -> bool {
        let settings = self.inventory.settings;
        let matches_path = |pattern: &glob::Pattern| {
            let path = position.and_then(|position| std::path::absolute(Path::new(&position.file.path)).ok());
            path.is_some_and(|path| pattern.matches_path(path.strip_prefix(&settings.root).unwrap_or(&path)))
        };
        let matches_finding = |pattern: &glob::Pattern| pattern.matches(subject) || matches_path(pattern);
        let mut rules = settings.check.ignore.iter().filter(|rule| rule.lint == lint.get_code().as_str());
        rules.any(|rule| rule.patterns.as_ref().is_none_or(|patterns| patterns.iter().any(matches_finding)))
    }
}

/// A directive applies on the same line, alone on the previous line, or as `ignore-file` in the file's header.
fn is_ignored_by_comment(lint: Lint, position: &Position) -> bool {
    let is_comment = |line: &&str| line.trim_start().starts_with('#');
    let text = &position.file.text;
    let previous_line = text[..position.file.get_line_origin(position.line).get_offset()].lines().next_back();
    let mut header_lines =
        text.lines().take_while(|line| is_comment(line) || matches!(line.trim(), "" | "---"));
    has_directive(position.get_source_line(), "[", lint)
        || previous_line.filter(is_comment).is_some_and(|line| has_directive(line, "[", lint))
        || header_lines.any(|line| has_directive(line, "-file[", lint))
}

/// Returns whether `line` has [`DIRECTIVE`], then `suffix`, then a list of codes that includes `lint`.
fn has_directive(line: &str, suffix: &str, lint: Lint) -> bool {
    let arguments = line.split_once(DIRECTIVE).and_then(|(_, remainder)| remainder.strip_prefix(suffix));
    let Some((codes, _)) = arguments.and_then(|arguments| arguments.split_once(']')) else { return false };
    codes.split(',').any(|code| code.trim() == lint.get_code().as_str())
}
