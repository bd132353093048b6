//! Any document that loads is written as YAML that loads again and gives the same output.

#![no_main]

use reclassify::Value;

/// Returns `None` if `text` does not load.
fn reformat_yaml(text: &str) -> Option<String> {
    let value = Value::from_yaml(text).ok()?;
    value.to_json().expect("a loaded value is valid");
    Some(value.to_yaml().expect("a loaded value is valid"))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(output) = reformat_yaml(text) {
        assert_eq!(reformat_yaml(&output), Some(output));
    }
});
