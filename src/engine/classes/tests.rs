use serde_json::{Value as Json, json};

use super::graph::{ClassGraph, Vertex};
use super::{IncludeOutcome, IncludeStep};
use crate::diagnostic::Origin;
use crate::tests::support::{TestInventory, assert_contains, parse_yaml};

/// Creates the node `n` and `(path, includes)` classes. Each class appends its path to the list `order`.
fn create_inventory(settings: &str, classes: &[(&str, &str)], node_includes: &str) -> TestInventory {
    let mut files = vec![
        ("reclass-config.yml".to_owned(), settings.to_owned()),
        ("nodes/n.yml".to_owned(), format!("classes: [{node_includes}]")),
    ];
    for (path, includes) in classes {
        let content = format!("{{classes: [{includes}], parameters: {{order: [{path}], last: {path}}}}}");
        files.push((format!("classes/{path}.yml"), content));
    }
    let files: Vec<_> = files.iter().map(|(path, content)| (path.as_str(), content.as_str())).collect();
    TestInventory::new(&files)
}

#[track_caller]
fn get_merge_order(settings: &str, classes: &[(&str, &str)], node_includes: &str) -> Json {
    let yaml = create_inventory(settings, classes, node_includes).render_yaml("n");
    parse_yaml(&yaml)["parameters"]["order"].take()
}

#[test]
fn class_merges_once_after_its_includes() {
    let classes = [("base", ""), ("left", "base"), ("right", "base")];
    assert_eq!(get_merge_order("{}", &classes, "right, left, base"), json!(["base", "right", "left"]));
}

#[test]
fn mapped_classes_merge_first() {
    assert_eq!(
        get_merge_order("class_mappings: ['* b']", &[("a", ""), ("b", "")], "a, b"),
        json!(["b", "a"])
    );
}

#[test]
fn wildcard_includes_classes_in_name_order() {
    let classes = [("db/z", ""), ("db/a", ""), ("db/init", "'.*'")];
    assert_eq!(get_merge_order("{}", &classes, "db"), json!(["db/a", "db/z", "db/init"]));
}

#[test]
fn class_name_reference_resolves_against_earlier_includes() {
    let classes = [("debian", ""), ("os/debian", ""), ("role", "debian, 'os.${last}'")];
    assert_eq!(get_merge_order("{}", &classes, "role"), json!(["debian", "os/debian", "role"]));
}

#[test]
fn include_cycle_is_reported_from_its_smallest_name() {
    let errors = create_inventory("{}", &[("a", "b"), ("b", "a")], "b").render_error("n");
    assert_contains(&errors, &["error[class-cycle]", "a -> b -> a"]);
}

#[test]
fn missing_class_is_an_error_unless_ignored() {
    let errors = create_inventory("{}", &[("base", "")], "bsae").render_error("n");
    assert_contains(&errors, &["error[class-not-found]", "did you mean `base`?"]);
    assert_eq!(
        get_merge_order("ignore_class_notfound: true", &[("base", "")], "bsae, base"),
        json!(["base"])
    );
}

#[test]
fn descendant_subgraph_keeps_only_paths_to_the_class() {
    let steps = [("role", 0), ("z", 1), ("base", 2), ("unrelated", 1), ("base", 1)].map(|(name, depth)| {
        IncludeStep { name, depth, outcome: IncludeOutcome::Merged, origin: Origin::BUILT_IN }
    });
    let mut graph = ClassGraph::default();
    graph.add_nodes(&["n"], &steps);
    graph.add_nodes(&["other"], &[]);

    let subgraph = graph.filter_to_descendants("base");
    let names: Vec<_> = subgraph.list_vertices().into_iter().map(Vertex::get_name).collect();
    assert_eq!(names, ["n", "base", "role", "z"]);
    let includes: Vec<_> = subgraph.iter_includes(Vertex::Class("role")).map(Vertex::get_name).collect();
    assert_eq!(includes, ["z", "base"]);
}
