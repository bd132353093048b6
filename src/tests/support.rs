//! Renders in-memory inventories for tests. Tests reach the engine's internals through this module.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bumpalo::Bump;
use serde_json::{Value as Json, json};

use super::memory_file_system::MemoryFileSystem;
use crate::diagnostic::{DiagnosticReport, Origin, Result};
use crate::engine::settings::{OutputFormat, Settings};
use crate::inventory::cache::options::{self, SettingsFileScope};
use crate::inventory::{LoadedInventory, document};
use crate::network::manager::AllocationMode;
use crate::secrets::SecretRedactor;
use crate::value::encode::Encoder;
use crate::value::workspace::Workspace;
use crate::value::{ExtendedValue, Field, Value, python, yaml};

const ROOT_DIRECTORY: &str = "/in-memory";

/// What the equivalent command prints. Paths are relative to the inventory's root directory.
#[derive(Debug)]
pub struct RenderOutput {
    /// The command's stdout.
    pub yaml: String,
    /// The command's stderr: the rendered errors and warnings, with secrets masked.
    pub diagnostics: String,
    pub has_errors: bool,
}

pub struct TestInventory {
    file_system: Arc<MemoryFileSystem>,
}

impl TestInventory {
    /// Creates an inventory from `(path, content)` pairs. `nodes/` and `classes/` always exist.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let root = Path::new(ROOT_DIRECTORY);
        let mut file_system = MemoryFileSystem::default();
        file_system.add_directory(&root.join("nodes"));
        file_system.add_directory(&root.join("classes"));
        for (path, content) in files {
            file_system.add_file(&root.join(path), content.as_bytes());
        }
        Self { file_system: Arc::new(file_system) }
    }

    /// Renders one node, as `reclassify show NODE -o yaml` does.
    pub fn render_node(&self, node_name: &str) -> RenderOutput {
        self.render_with(|inventory, encoder, report| {
            let arena = inventory.workspace.get_arena();
            let node = inventory.render_node(arena, inventory.require_node(node_name)?)?;
            report.extend(node.warnings.clone());
            Ok(encoder.to_bytes(node.to_value(arena).reveal_secrets()))
        })
    }

    /// Renders every node, as `reclassify inventory -o yaml` does.
    pub fn render_inventory(&self) -> RenderOutput {
        self.render_with(|inventory, encoder, report| {
            let mut bytes = Vec::new();
            document::write_inventory(inventory, encoder, Value::Null, &mut bytes, report, |arena, node| {
                node.to_value(arena)
            })
            .expect("writing to a vector cannot fail");
            Ok(bytes)
        })
    }

    /// Returns the YAML of a node. Panics with the diagnostics if the node fails to render.
    #[track_caller]
    pub fn render_yaml(&self, node_name: &str) -> String {
        let output = self.render_node(node_name);
        assert!(!output.has_errors, "node `{node_name}` failed to render:\n{}", output.diagnostics);
        output.yaml
    }

    /// Returns the diagnostics of a node. Panics with the YAML if the node renders without errors.
    #[track_caller]
    pub fn render_error(&self, node_name: &str) -> String {
        let output = self.render_node(node_name);
        assert!(output.has_errors, "expected an error for node `{node_name}`, got:\n{}", output.yaml);
        output.diagnostics
    }

    /// Returns the warnings about the settings file, for a Salt master that passes no options.
    pub fn render_salt_settings_warnings(&self) -> String {
        let workspace = Workspace::new(self.file_system.clone());
        let master_options =
            Field::new("", Value::Null, Origin::BUILT_IN).read_dict().expect("null is a dict");
        let (_, warnings) = options::load_host_settings(
            &workspace,
            Path::new(ROOT_DIRECTORY),
            &master_options,
            SettingsFileScope::OwnSettings,
        )
        .expect("the settings file is valid");
        let mut report = DiagnosticReport::default();
        report.extend(warnings);
        format_report(&workspace, &report, &SecretRedactor::default())
    }

    pub(super) fn render_with(
        &self,
        encode: impl FnOnce(&LoadedInventory, Encoder, &mut DiagnosticReport) -> Result<Vec<u8>>,
    ) -> RenderOutput {
        let workspace = Workspace::new(self.file_system.clone());
        let mut report = DiagnosticReport::default();
        let mut redactor = SecretRedactor::default();
        let result = Settings::load_from_root(&workspace, Path::new(ROOT_DIRECTORY)).and_then(|settings| {
            redactor.apply_settings(&settings.review);
            let inventory = LoadedInventory::open(&workspace, &settings, AllocationMode::Preview)?;
            let encoder = settings.create_encoder(Some(OutputFormat::Yaml));
            let result = encode(&inventory, encoder, &mut report);
            let bytes = unwrap_or_report(result, &mut report);
            report.extend(inventory.get_address_manager().collect_address_warnings());
            redactor = inventory.create_redactor(&report);
            Ok(bytes)
        });
        let bytes = unwrap_or_report(result, &mut report);
        RenderOutput {
            yaml: String::from_utf8(bytes).expect("YAML output is UTF-8"),
            diagnostics: format_report(&workspace, &report, &redactor),
            has_errors: report.has_errors(),
        }
    }
}

/// Returns the bytes of `result`, or adds its errors to `report` and returns no bytes.
fn unwrap_or_report(result: Result<Vec<u8>>, report: &mut DiagnosticReport) -> Vec<u8> {
    result.unwrap_or_else(|errors| {
        report.extend(errors);
        Vec::new()
    })
}

fn format_report(workspace: &Workspace, report: &DiagnosticReport, redactor: &SecretRedactor) -> String {
    report.render_text(workspace.get_source_map(), redactor, false).replace(&format!("{ROOT_DIRECTORY}/"), "")
}

/// Parses YAML 1.1 into the tagged JSON that `tests/conformance/README.md` describes.
#[track_caller]
pub fn parse_yaml(text: &str) -> Json {
    let arena = Bump::new();
    match yaml::load_fragment(&arena, text, Origin::BUILT_IN) {
        Ok(value) => convert_to_tagged_json(value),
        Err(errors) => panic!("invalid YAML: {errors:?}\n{text}"),
    }
}

fn convert_to_tagged_json(value: Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(boolean) => json!(boolean),
        Value::Int(integer) => json!(integer),
        Value::Float(float) if float.is_finite() => json!(float),
        Value::Float(float) => json!({"$float": python::format_float(float)}),
        Value::String(text) => json!(text),
        Value::List(list) | Value::Extended(&ExtendedValue::Pair(list)) => {
            list.items.iter().map(|item| convert_to_tagged_json(item.value)).collect()
        }
        Value::Map(map) if map.entries.iter().all(|entry| entry.key.is_string()) => map
            .entries
            .iter()
            .map(|entry| (entry.key.as_str(), convert_to_tagged_json(entry.value)))
            .collect(),
        Value::Map(map) => {
            let pairs = map.entries.iter().map(|entry| [entry.key.to_value(), entry.value]);
            json!({"$map": pairs.map(|pair| pair.map(convert_to_tagged_json)).collect::<Vec<_>>()})
        }
        Value::Extended(ExtendedValue::BigInt(digits)) => json!({"$int": digits}),
        Value::Extended(ExtendedValue::Date(date)) => json!({"$date": date.to_string()}),
        Value::Extended(&ExtendedValue::Timestamp(time, offset)) => {
            json!({"$datetime": python::format_iso_timestamp(time, offset, 'T')})
        }
        Value::Extended(ExtendedValue::Binary(bytes)) => json!({"$binary": BASE64_STANDARD.encode(bytes)}),
        Value::Extended(ExtendedValue::Set(set)) => {
            let mut members: Vec<_> =
                set.entries.iter().map(|entry| convert_to_tagged_json(entry.key.to_value())).collect();
            members.sort_by_key(Json::to_string);
            json!({"$set": members})
        }
    }
}

/// Panics unless `text` contains every one of `expected_substrings`.
#[track_caller]
pub fn assert_contains(text: &str, expected_substrings: &[impl AsRef<str>]) {
    let substrings = expected_substrings.iter().map(AsRef::as_ref);
    let missing: Vec<&str> = substrings.filter(|substring| !text.contains(substring)).collect();
    assert!(missing.is_empty(), "expected {missing:?} in:\n{text}");
}

/// Runs `run_case` on every `(name, case)`, and then panics with the names of all that panicked.
#[track_caller]
pub fn run_cases<T>(cases: &[(String, T)], run_case: impl Fn(&T)) {
    let mut failed_names = Vec::new();
    for (name, case) in cases {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run_case(case))).is_err() {
            eprintln!("case `{name}` failed with the panic above");
            failed_names.push(name);
        }
    }
    assert!(
        failed_names.is_empty(),
        "{} of {} cases failed: {failed_names:#?}",
        failed_names.len(),
        cases.len()
    );
}

#[test]
fn test_inventory_renders_yaml_and_errors() {
    let inventory = TestInventory::new(&[
        ("classes/role/web.yml", "parameters: {url: 'port ${port}'}"),
        ("nodes/valid.yml", "{classes: [role.web], parameters: {port: 443}}"),
        ("nodes/invalid.yml", "classes: [role.web]"),
    ]);
    assert_eq!(parse_yaml(&inventory.render_yaml("valid"))["parameters"]["url"], "port 443");
    assert_contains(
        &inventory.render_error("invalid"),
        &["error[unresolved-reference]", "--> classes/role/web.yml:1"],
    );
}
