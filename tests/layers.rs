//! Checks the dependency order of the top-level modules, which `docs/architecture.md` describes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fancy_regex::Regex;

/// A module may use only the modules before it.
const LAYERS: [&str; 16] = [
    "util",
    "diagnostic",
    "value",
    "encryption",
    "template",
    "engine",
    "secrets",
    "network",
    "k3s",
    "inventory",
    "analysis",
    "adapters",
    "api",
    "scaffold",
    "lsp",
    "cli",
];

fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Returns the path of each Rust file in `src/`, relative to it, except test modules and crate roots.
fn list_source_files() -> Vec<PathBuf> {
    let source_directory = get_repository_root().join("src");
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(source_directory.to_str().unwrap()));
    let mut paths = Vec::new();
    for entry in glob::glob(&pattern).unwrap() {
        let path = entry.unwrap().strip_prefix(&source_directory).unwrap().to_owned();
        let is_test = path.with_extension("").iter().any(|component| component == "tests");
        if !is_test && !matches!(get_layer_name(&path), "lib" | "main") {
            paths.push(path);
        }
    }
    paths
}

fn get_layer_name(source_path: &Path) -> &str {
    source_path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs")
}

/// Removes comment lines, and the inline test module that ends a file.
fn strip_comments_and_tests(source: &str) -> String {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    lines.join("\n")
}

/// Returns the name after each `crate::`, and every name in a `crate::{...}` group.
fn find_crate_references(source: &str) -> BTreeSet<String> {
    let code = strip_comments_and_tests(source);
    let pattern = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    let mut names = BTreeSet::new();
    for captures in pattern.captures_iter(&code) {
        let reference = captures.unwrap().get(1).unwrap().as_str();
        let words = reference.split(|character: char| !character.is_alphanumeric() && character != '_');
        names.extend(words.filter(|word| !word.is_empty()).map(str::to_owned));
    }
    names
}

#[test]
fn modules_use_only_earlier_layers() {
    let mut violations = Vec::new();
    for path in list_source_files() {
        let index = LAYERS.iter().position(|layer| *layer == get_layer_name(&path));
        let index = index.unwrap_or_else(|| panic!("the module of src/{} is not in LAYERS", path.display()));
        let source = fs::read_to_string(get_repository_root().join("src").join(&path)).unwrap();
        for name in find_crate_references(&source) {
            if LAYERS[index + 1..].contains(&name.as_str()) {
                violations.push(format!("src/{} uses crate::{name}", path.display()));
            }
        }
    }
    assert!(violations.is_empty(), "modules use later layers:\n{}", violations.join("\n"));
}

#[test]
fn every_layer_has_source_files() {
    let paths = list_source_files();
    let module_names: BTreeSet<_> = paths.iter().map(|path| get_layer_name(path)).collect();
    assert_eq!(module_names, BTreeSet::from(LAYERS));
}

#[test]
fn architecture_page_lists_layers_in_order() {
    let page = fs::read_to_string(get_repository_root().join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Layers")).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `"));
    let documented_layers: Vec<_> = rows.map(|row| row.split('`').next().unwrap()).collect();
    assert_eq!(documented_layers, LAYERS);
}

#[test]
fn references_are_found_in_groups_but_not_in_comments_or_tests() {
    let source = "use crate::{\n    cli, k3s,\n};\n/// See [`crate::api`].\nuse crate::util::limits;\n\
        #[cfg(test)]\nmod tests {\n    use crate::inventory;\n}\n";
    assert_eq!(Vec::from_iter(find_crate_references(source)), ["cli", "k3s", "util"]);
}
