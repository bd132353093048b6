//! Finds the values that are secret where they are written: by name, by content, or by their use.
//!
//! The resolver flags the values that are built from these. A use points the other way, from
//! `password: ${x}` to `x`, and holds on every node that has `x`, so it is found here.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::content::{self, PLACEHOLDER};
use super::key_patterns::SecretKeyPatterns;
use super::key_tree::{KeyIndex, KeyTree, Write};
use super::literals::SecretLiterals;
use super::public_values::{Attribute, is_public_value};
use super::templates;
use crate::diagnostic::Origin;
use crate::engine::loader::Entity;
use crate::engine::settings::Settings;
use crate::engine::syntax::visit::{Assignment, PathSegment, visit_assignments, visit_members};
use crate::engine::syntax::{Expr, Interpolation, InterpolationPart, ReferenceTarget, Section};
use crate::value::reserved_keys::FILES;
use crate::value::workspace::Workspace;
use crate::value::{Value, python};

/// The secrets that a set of files contains.
#[derive(Default)]
pub struct SecretSources<'a> {
    pub origins: HashSet<Origin>,
    pub literals: SecretLiterals,
    /// The values below a secret key that describe the secret, such as its lifetime.
    pub attributes: HashMap<Origin, Attribute>,
    /// Whether each key name in the files matches a pattern.
    pub is_secret_by_key: HashMap<&'a str, bool>,
    /// Whether each literal string that passes the prefilter is secret by its content.
    pub is_secret_by_text: HashMap<&'a str, bool>,
    /// The top-level parameters. A `${...}` in a secret that names none may be part of that secret.
    pub root_keys: HashSet<String>,
}

/// Finds the secrets in `entities`, in a time that is linear in their size.
pub fn find_secret_sources<'a>(
    workspace: &'a Workspace,
    settings: &'a Settings,
    patterns: &SecretKeyPatterns,
    entities: &[&Entity<'a>],
) -> SecretSources<'a> {
    let mut scanner = Scanner {
        workspace,
        patterns,
        tree: KeyTree::new(&settings.syntax),
        sources: SecretSources::default(),
        secret_keys: Vec::new(),
        password_references: Vec::new(),
        named_values: Vec::new(),
        kinds: Vec::new(),
        template_names: Vec::new(),
        secret_writes: Vec::new(),
    };
    for entity in entities {
        let mut ancestors = Vec::new();
        visit_assignments(entity, &settings.syntax, |assignment| {
            scanner.add_assignment(&mut ancestors, assignment)
        });
    }
    let mut passwords = scanner.find_object_secrets();
    let template_names = scanner.list_template_names();
    for (section, path) in templates::find_password_paths(workspace, settings, patterns, template_names) {
        passwords.extend(scanner.tree.find_path(section, &path));
    }
    if settings.model.is_templated() {
        let writes = scanner.tree.nodes.iter().flat_map(|node| &node.writes).copied();
        scanner.secret_writes.extend(templates::find_expanded_secrets(workspace, patterns, writes));
    }
    scanner.mark_secret_keys(passwords);
    scanner.mark_yaml_aliases();
    scanner.into_sources()
}

struct Scanner<'s, 'a> {
    workspace: &'a Workspace,
    patterns: &'s SecretKeyPatterns,
    tree: KeyTree<'a>,
    sources: SecretSources<'a>,
    /// The key paths whose last key matches a pattern.
    secret_keys: Vec<KeyIndex>,
    /// The references whose targets are used as passwords.
    password_references: Vec<Interpolation<'a>>,
    /// The `name` and the `value` of each dict that has both, with its key path unless it is in a list.
    named_values: Vec<(Write<'a>, Write<'a>, Option<KeyIndex>)>,
    /// Each `kind`, with the key path of its dict.
    kinds: Vec<(KeyIndex, Write<'a>)>,
    template_names: Vec<Write<'a>>,
    secret_writes: Vec<Write<'a>>,
}

impl<'a> Scanner<'_, 'a> {
    /// `ancestors` holds the key paths above the previous assignment of the same file.
    fn add_assignment(&mut self, ancestors: &mut Vec<KeyIndex>, assignment: Assignment<'_, 'a>) {
        let Assignment { section, path, expr, origin } = assignment;
        ancestors.truncate(path.len() - 1);
        let parent = ancestors.last().copied().unwrap_or(KeyTree::get_root(section));
        let segment = path[ancestors.len()];
        let node_count = self.tree.nodes.len();
        let index = self.tree.get_or_insert_child(parent, segment);
        ancestors.push(index);
        if index == node_count
            && let PathSegment::Key(key) = segment
            && self.is_secret_key(key)
        {
            self.secret_keys.push(index);
        }
        let write = Write { expr, origin };
        match expr {
            Expr::Dict(_) | Expr::Const(Value::Map(_)) => {
                let is_in_list = path.iter().any(|segment| matches!(segment, PathSegment::Item(_)));
                return self.add_dict(expr, (!is_in_list).then_some(index));
            }
            Expr::List(_) | Expr::Const(Value::List(_)) => return self.add_argument_list(expr),
            Expr::Const(Value::Null | Value::Bool(_) | Value::String("")) | Expr::Undecryptable(_) => return,
            Expr::Const(value) => {
                if origin.is_secret() || value.as_str().is_some_and(|text| self.is_secret_text(text)) {
                    self.secret_writes.push(write);
                }
            }
            Expr::Interpolation(text) => self.add_interpolation(write, text),
        }
        self.tree.add_write(index, write);
        match path {
            [.., PathSegment::Key("kind")] => self.kinds.push((parent, write)),
            [.., PathSegment::Key("template")] => self.template_names.push(write),
            _ => {}
        }
    }

    fn is_secret_key(&mut self, key: &'a str) -> bool {
        *self.sources.is_secret_by_key.entry(key).or_insert_with(|| self.patterns.matches_key(key))
    }

    fn is_secret_text(&mut self, text: &'a str) -> bool {
        let contains_secret = || content::contains_secret(self.patterns, text);
        content::may_contain_secret(text)
            && *self.sources.is_secret_by_text.entry(text).or_insert_with(contains_secret)
    }

    /// Records a dict such as `{name: DB_PASSWORD, value: x}`.
    fn add_dict(&mut self, dict: Expr<'a>, index: Option<KeyIndex>) {
        let (mut name, mut value) = (None, None);
        visit_members(dict, |key, _, expr, origin| match key.map(|key| key.as_str()) {
            Some("name" | "key") => name = Some(Write { expr, origin }),
            Some("value") => value = Some(Write { expr, origin }),
            _ => {}
        });
        self.named_values.extend(name.zip(value).map(|(name, value)| (name, value, index)));
    }

    /// Finds the passwords in a list such as `[ipmitool, -P, x]`.
    fn add_argument_list(&mut self, list: Expr<'a>) {
        let mut has_option = false;
        visit_members(list, |_, _, expr, _| {
            has_option |= matches!(expr, Expr::Const(Value::String(text)) if text.starts_with('-'));
        });
        if !has_option {
            return;
        }
        let mut command_line = String::new();
        let mut arguments: Vec<(Range<usize>, Write)> = Vec::new();
        visit_members(list, |_, _, expr, origin| {
            let start = command_line.len();
            match expr {
                Expr::Const(value) => command_line.push_str(&python::format_value(value)),
                Expr::Interpolation(text) => command_line.push_str(&replace_references(text)),
                _ => {}
            }
            arguments.push((start..command_line.len(), Write { expr, origin }));
            command_line.push(' ');
        });
        for password in content::find_password_ranges(self.patterns, &command_line) {
            let index = arguments.partition_point(|(range, _)| range.end < password.start);
            if let Some(&(_, write)) = arguments.get(index) {
                self.add_password(write);
            }
        }
    }

    fn add_password(&mut self, write: Write<'a>) {
        self.secret_writes.push(write);
        self.password_references.extend(write.as_alias().map(|alias| Interpolation { ..*alias }));
    }

    fn add_interpolation(&mut self, write: Write<'a>, text: &'a Interpolation<'a>) {
        let has_default = |part: &InterpolationPart| matches!(part, InterpolationPart::Reference(reference) if reference.default.is_some());
        if write.origin.is_secret()
            || text.parts.iter().any(|part| self.names_secret_key(part))
            || (text.parts.iter().any(has_default) && self.is_secret_text(text.source))
        {
            self.secret_writes.push(write);
        }
        if write.as_alias().is_some() {
            return;
        }
        let replaced_text = replace_references(text);
        if !content::contains_secret(self.patterns, &replaced_text) {
            return;
        }
        self.secret_writes.push(write);
        let references: Vec<_> =
            text.parts.iter().filter(|part| !matches!(part, InterpolationPart::Text(_))).collect();
        for index in content::find_password_placeholders(self.patterns, &replaced_text) {
            if let Some(&part @ InterpolationPart::Reference(reference)) = references.get(index) {
                let parts = std::slice::from_ref(part);
                self.password_references.push(Interpolation { parts, source: reference.source, error: None });
            }
        }
    }

    /// Returns whether `part` refers to a secret key. Its default is then a secret, and its target
    /// may be in no file.
    fn names_secret_key(&mut self, part: &InterpolationPart<'a>) -> bool {
        let InterpolationPart::Reference(reference) = part else { return false };
        match reference.target {
            ReferenceTarget::Path(path) => {
                path.iter().any(|key| self.is_secret_key(key.as_str()))
                    && path.last().is_some_and(|key| self.patterns.find_attribute(key.as_str()).is_none())
            }
            ReferenceTarget::Computed(parts) => parts.iter().any(|part| {
                matches!(part, InterpolationPart::Text(text) if text.split(':').any(|key| self.is_secret_key(key)))
            }),
        }
    }

    /// Returns the key paths of the data of each `kind: Secret`, and of each `value` with a secret `name`.
    fn find_object_secrets(&mut self) -> Vec<KeyIndex> {
        let mut passwords = Vec::new();
        let mut is_secret_by_kind = HashMap::default();
        for (object, kind) in std::mem::take(&mut self.kinds) {
            let is_secret = || self.tree.collect_texts(kind).contains(&"Secret");
            if *is_secret_by_kind.entry(kind.get_text()).or_insert_with(is_secret) {
                passwords.extend(
                    ["data", "stringData"].iter().filter_map(|key| self.tree.find_child(object, Some(key))),
                );
            }
        }
        let mut is_secret_by_name = HashMap::default();
        for (name, value, index) in std::mem::take(&mut self.named_values) {
            let is_secret =
                || self.tree.collect_texts(name).iter().any(|name| self.patterns.matches_key(name));
            if !*is_secret_by_name.entry(name.get_text()).or_insert_with(is_secret) {
                continue;
            }
            let attribute = name.get_text().and_then(|name| self.patterns.find_attribute(name));
            if !is_public_write(value, attribute) {
                self.add_password(value);
                // Another file may override `value` alone.
                passwords.extend(index.and_then(|index| self.tree.find_child(index, Some("value"))));
            }
        }
        passwords
    }

    /// Returns the values of all `template` keys, because `_files` may refer to any dict.
    fn list_template_names(&mut self) -> Vec<&'a str> {
        let mut writes = std::mem::take(&mut self.template_names);
        let has_files = self.tree.find_child(KeyTree::get_root(Section::Parameters), Some(FILES)).is_some();
        let mut seen_texts = HashSet::default();
        writes.retain(|write| has_files && seen_texts.insert(write.get_text()));
        writes.into_iter().flat_map(|write| self.tree.collect_texts(write)).collect()
    }

    /// Marks the values below the secret keys, and below `passwords` and everything used as one.
    fn mark_secret_keys(&mut self, mut passwords: Vec<KeyIndex>) {
        let mut followed_references = HashSet::default();
        for reference in std::mem::take(&mut self.password_references) {
            if followed_references.insert(reference.source) {
                passwords.extend(self.tree.find_targets(&reference).iter());
            }
        }
        passwords.extend(self.secret_keys.iter().filter(|&&index| self.find_attribute(index).is_none()));
        // `password: ${x}` makes `x` a password. A reference nested deeper below `tokens:` does not.
        let mut is_password = vec![false; self.tree.nodes.len()];
        let mut subtrees = std::mem::take(&mut self.secret_keys);
        while let Some(index) = passwords.pop() {
            if std::mem::replace(&mut is_password[index], true) {
                continue;
            }
            subtrees.push(index);
            passwords.extend(self.tree.find_child(index, None));
            for alias in self.tree.nodes[index].aliases.clone() {
                if followed_references.insert(alias.source) {
                    passwords.extend(self.tree.find_targets(alias).iter());
                }
            }
        }
        self.mark_subtrees(&subtrees, &is_password);
    }

    /// Marks each write below `roots` as a secret or as an attribute of one.
    fn mark_subtrees(&mut self, roots: &[KeyIndex], is_password: &[bool]) {
        let mut pending_nodes: Vec<_> = roots.iter().map(|&index| (index, None)).collect();
        let mut visited = HashSet::default();
        while let Some((index, inherited_attribute)) = pending_nodes.pop() {
            if !visited.insert((index, inherited_attribute.is_some())) {
                continue;
            }
            let attribute =
                inherited_attribute.or(self.find_attribute(index)).filter(|_| !is_password[index]);
            let node = &self.tree.nodes[index];
            for &write in &node.writes {
                if !is_public_write(write, attribute) {
                    self.secret_writes.push(write);
                } else if let Some(attribute) = attribute {
                    self.sources.attributes.insert(write.origin, attribute);
                }
            }
            let child_attribute = attribute.filter(|attribute| *attribute == Attribute::Identifier);
            pending_nodes.extend(node.children.iter().map(|&child| (child, child_attribute)));
        }
    }

    fn find_attribute(&self, index: KeyIndex) -> Option<Attribute> {
        self.patterns.find_attribute(self.tree.nodes[index].name?)
    }

    /// Marks the other ends of the YAML anchors and aliases of secret scalars.
    fn mark_yaml_aliases(&mut self) {
        // An alias shares the string of its anchor. Any other scalar is compared by value.
        let get_address = |write: &Write| write.get_text().map(|text| text.as_ptr().addr());
        let get_identity = |write: &Write<'a>| match write.expr {
            Expr::Const(value) if value.as_str().is_none() => {
                Some((write.origin.file, value.compute_equality_hash()))
            }
            _ => None,
        };
        let addresses: HashSet<_> = self.secret_writes.iter().filter_map(get_address).collect();
        let identities: HashSet<_> = self.secret_writes.iter().filter_map(get_identity).collect();
        let has_anchor_syntax = |write: &Write| {
            let position = self.workspace.get_source_map().get_position(write.origin);
            position.is_some_and(|position| position.get_source_line().contains(['*', '&']))
        };
        let is_alias = |write: &&Write<'a>| match get_address(write) {
            Some(address) => addresses.contains(&address),
            None => {
                get_identity(write).is_some_and(|identity| identities.contains(&identity))
                    && has_anchor_syntax(write)
            }
        };
        self.secret_writes.extend(self.tree.nodes.iter().flat_map(|node| &node.writes).filter(is_alias));
    }

    fn into_sources(self) -> SecretSources<'a> {
        let Self { mut sources, secret_writes, tree, .. } = self;
        for Write { expr, origin } in secret_writes {
            if origin != Origin::BUILT_IN {
                sources.origins.insert(origin);
            }
            if let Expr::Const(value) = expr {
                sources.literals.add_literal(&python::format_value(value));
            }
        }
        let root_nodes = tree.nodes[KeyTree::get_root(Section::Parameters)].children.iter();
        sources.root_keys =
            root_nodes.filter_map(|&index| tree.nodes[index].name).map(str::to_owned).collect();
        sources
    }
}

/// Returns whether `write`, under a secret key that names `attribute`, contains no secret text.
fn is_public_write(write: Write, attribute: Option<Attribute>) -> bool {
    match write.expr {
        Expr::Const(value) => {
            is_public_value(value) || attribute.is_some_and(|attribute| attribute.accepts_value(value))
        }
        // The resolved value is tested when it is masked.
        _ => attribute
            .is_some_and(|attribute| attribute == Attribute::Identifier || write.as_alias().is_some()),
    }
}

/// Returns `text` with a [`PLACEHOLDER`] for each reference and query.
fn replace_references(text: &Interpolation) -> String {
    let mut replaced = String::new();
    for part in text.parts {
        match part {
            InterpolationPart::Text(literal) => replaced.push_str(literal),
            _ => replaced.push(PLACEHOLDER),
        }
    }
    replaced
}
