//! Runs the node cases of `tests/conformance/`, whose README describes the format.
//!
//! Cases with a `command` need the executable, so `tests/test_compat.py` runs them.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;
use serde_json::Value as Json;
use similar::TextDiff;

use super::support::{RenderOutput, TestInventory, assert_contains, parse_yaml, run_cases};

const CASE_FILE_PATTERN: &str = "tests/conformance/*.json";
/// Guards against cases that are skipped because they were not found.
const MINIMUM_CASE_COUNT: usize = 366;
/// reclass did not produce the results of these areas, so they do not specify a key order.
const UNORDERED_AREAS: [&str; 2] = ["reference-defaults", "reference-faults"];

#[derive(Deserialize)]
struct CaseFile {
    area: String,
    cases: Vec<Json>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    files: BTreeMap<String, String>,
    node: String,
    via: Option<String>,
    expect: Option<Json>,
    error: Option<ExpectedError>,
    #[serde(default)]
    warns: Vec<String>,
    #[serde(default)]
    ignore: Vec<String>,
    #[serde(skip)]
    ignores_key_order: bool,
}

#[derive(Deserialize)]
struct ExpectedError {
    kind: String,
    mentions: Vec<String>,
    files: Vec<String>,
}

/// Returns each node case with its name, `<area>/<case>`. Cargo runs tests in the package's root directory.
fn load_cases() -> Vec<(String, Case)> {
    let mut cases = Vec::new();
    for path in glob::glob(CASE_FILE_PATTERN).unwrap() {
        let file: CaseFile = serde_json::from_slice(&fs::read(path.unwrap()).unwrap()).unwrap();
        for json in file.cases.into_iter().filter(|json| json.get("command").is_none()) {
            let mut case: Case = serde_json::from_value(json).unwrap();
            case.ignores_key_order = UNORDERED_AREAS.contains(&file.area.as_str());
            cases.push((format!("{}/{}", file.area, case.name), case));
        }
    }
    cases
}

fn run_case(case: &Case) {
    let files: Vec<_> = case.files.iter().map(|(path, content)| (path.as_str(), content.as_str())).collect();
    let inventory = TestInventory::new(&files);
    let renders_inventory = case.via.as_deref() == Some("inventory");
    let output =
        if renders_inventory { inventory.render_inventory() } else { inventory.render_node(&case.node) };
    if let Some(expected_error) = &case.error {
        assert_error(&output, expected_error);
        return;
    }

    assert!(!output.has_errors, "expected no error, got:\n{}", output.diagnostics);
    let document = parse_yaml(&output.yaml);
    let node = if renders_inventory { &document["nodes"][&case.node] } else { &document };
    let actual = format_node(node, case);
    let expected = format_node(case.expect.as_ref().expect("a case has `expect` or `error`"), case);
    assert!(
        actual == expected,
        "the rendered node differs:\n{}",
        TextDiff::from_lines(&expected, &actual).unified_diff().header("expected", "actual")
    );
    assert_contains(&output.diagnostics, &case.warns);
    if case.warns.is_empty() {
        assert_eq!(output.diagnostics, "", "expected no warning");
    }
}

fn assert_error(output: &RenderOutput, expected: &ExpectedError) {
    assert!(output.has_errors, "expected error `{}`, got:\n{}", expected.kind, output.yaml);
    assert_eq!(output.yaml, "", "expected no output with an error");
    assert_contains(&output.diagnostics, &[format!("error[{}]", expected.kind)]);
    assert_contains(&output.diagnostics, &expected.mentions);
    assert_contains(&output.diagnostics, &expected.files);
    for mention in &expected.mentions {
        assert!(mention.len() > 1, "`mentions` entry `{mention}` matches almost any message");
    }
}

/// Formats `node` for comparison as text, in which key order counts and `1`, `1.0` and `true` differ.
fn format_node(node: &Json, case: &Case) -> String {
    let mut node = node.clone();
    let parameters = node["parameters"].as_object_mut().expect("`parameters` is an object");
    parameters.retain(|name, _| !case.ignore.contains(name));
    if case.ignores_key_order {
        node.sort_all_objects();
    }
    format!("{node:#}\n")
}

#[test]
fn nodes_match_conformance_cases() {
    let cases = load_cases();
    assert!(cases.len() >= MINIMUM_CASE_COUNT, "found only {} cases in {CASE_FILE_PATTERN}", cases.len());
    run_cases(&cases, run_case);
}
