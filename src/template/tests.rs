//! Checks the import rules that `mod.rs` states, by scanning the source files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use fancy_regex::Regex;

/// A module's path below `template`, such as `["filters", "address"]`.
type ModulePath = Vec<String>;

fn read_sources(directory: &Path, parent: &[String], sources: &mut BTreeMap<ModulePath, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = if name == "mod" { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            read_sources(&path, &module, sources);
        } else if !path.ends_with("tests.rs") {
            sources.insert(module, fs::read_to_string(path).unwrap());
        }
    }
}

fn load_sources() -> BTreeMap<ModulePath, String> {
    let mut sources = BTreeMap::new();
    read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/template"), &[], &mut sources);
    sources
}

/// Returns the qualified paths in the code of `source`, with `a::{b, c}` expanded to `a::b` and `a::c`.
fn list_paths(source: &str) -> Vec<String> {
    let code: Vec<_> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    let pattern = Regex::new(r"((?:\w+::)+)(?:\{([^}]*)\}|(\w+|\*))").unwrap();
    let mut paths = Vec::new();
    for captures in pattern.captures_iter(code.as_str()) {
        let captures = captures.unwrap();
        let names = captures.get(2).or(captures.get(3)).unwrap().as_str().split(',').map(str::trim);
        paths.extend(names.filter(|name| !name.is_empty()).map(|name| format!("{}{name}", &captures[1])));
    }
    paths
}

/// Returns the other module that `path` refers to in `importer`, if it is inside `template`.
fn resolve_path(
    sources: &BTreeMap<ModulePath, String>,
    importer: &ModulePath,
    path: &str,
) -> Option<ModulePath> {
    let (mut module, relative_path) = match path.strip_prefix("crate::template::") {
        Some(relative_path) => (Vec::new(), relative_path),
        None => (importer.clone(), path),
    };
    for segment in relative_path.split("::") {
        if segment == "super" {
            module.pop();
        } else {
            module.push(segment.to_owned());
        }
    }
    while !sources.contains_key(&module) {
        module.pop();
    }
    (module != *importer).then_some(module)
}

fn build_import_graph() -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let sources = load_sources();
    let mut graph = BTreeMap::new();
    for (module, source) in &sources {
        let imports =
            list_paths(source).iter().filter_map(|path| resolve_path(&sources, module, path)).collect();
        graph.insert(module.clone(), imports);
    }
    graph
}

#[test]
fn imports_are_acyclic() {
    let mut graph = build_import_graph();
    assert!(graph[&vec!["model".to_owned()]].contains(&vec!["engine".to_owned()]));
    while let Some((leaf, _)) =
        graph.iter().find(|(_, imports)| !imports.iter().any(|name| graph.contains_key(name)))
    {
        graph.remove(&leaf.clone());
    }
    assert!(graph.is_empty(), "these modules are in an import cycle or depend on one: {:?}", graph.keys());
}

#[test]
fn modules_import_only_from_earlier_layers() {
    let layers: Vec<_> =
        include_str!("mod.rs").lines().filter(|line| line.contains(". `") && line.contains("`: ")).collect();
    let find_layer =
        |name: &str| layers.iter().position(|line| line.contains(&format!("`{name}`"))).expect(name);
    for (module, imports) in build_import_graph() {
        let Some(importer) = module.first() else { continue };
        for import in imports.iter().filter(|import| import[0] != *importer) {
            assert!(find_layer(&import[0]) < find_layer(importer), "{module:?} imports {import:?}");
        }
    }
}

#[test]
fn only_the_rewrite_uses_unstable_machinery() {
    for (module, source) in load_sources() {
        let is_rewrite = module.first().is_some_and(|name| name == "rewrite");
        assert!(is_rewrite || !source.contains("machinery"), "{module:?} uses `machinery`");
    }
}
