use bumpalo::Bump;
use fastrand::Rng;
use serde_json::{Value as Json, json};

use super::{CachingEncoder, Encoder};
use crate::diagnostic::Origin;
use crate::value::{Value, yaml};

const ENCODERS: [Encoder; 3] = [Encoder::Yaml, Encoder::Json, Encoder::CompactJson];

/// Substrings that have a meaning in YAML.
const FRAGMENTS: [&str; 40] = [
    " ", "\n", "\t", "\r", ":", "#", "-", "?", "'", "\"", "\\", "|", ">", "&", "*", "!", "%", "@", ",", "[",
    "{", "=", "~", ".", "_", "é", "\u{85}", "\u{2028}", "\u{feff}", "true", "null", "0o17", "1e3", "0x1F",
    ".inf", "<<", "---", "a", "word", "/",
];

fn generate_string(rng: &mut Rng) -> String {
    (0..rng.usize(0..6)).map(|_| FRAGMENTS[rng.usize(..FRAGMENTS.len())]).collect()
}

fn generate_value(rng: &mut Rng, depth: usize) -> Json {
    match rng.usize(if depth == 0 { 2..10 } else { 0..10 }) {
        0 => (0..rng.usize(0..4)).map(|_| generate_value(rng, depth - 1)).collect(),
        1 => (0..rng.usize(0..4)).map(|_| (generate_string(rng), generate_value(rng, depth - 1))).collect(),
        2 => rng.i64(..).into(),
        3 => [1.0, 0.5, 1e16, -2.5e-7][rng.usize(..4)].into(),
        4 => [Json::Null, true.into(), false.into()][rng.usize(..3)].clone(),
        _ => generate_string(rng).into(),
    }
}

fn reencode_yaml(encoder: Encoder, source: &str) -> String {
    let arena = Bump::new();
    let value = yaml::load_fragment(&arena, source, Origin::BUILT_IN).unwrap();
    String::from_utf8(encoder.to_bytes(value.reveal_secrets())).unwrap()
}

#[test]
fn output_round_trips_through_independent_parsers() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let arena = Bump::new();
        let expected = generate_value(&mut rng, 4);
        let value = Value::from_serialize(&arena, &expected);
        let yaml = String::from_utf8(Encoder::Yaml.to_bytes(value.reveal_secrets())).unwrap();
        assert_eq!(serde_norway::from_str::<Json>(&yaml).unwrap(), expected, "{yaml}");
        for encoder in [Encoder::Json, Encoder::CompactJson] {
            assert_eq!(
                serde_json::from_slice::<Json>(&encoder.to_bytes(value.reveal_secrets())).unwrap(),
                expected
            );
        }
    }
}

#[test]
fn yaml_quotes_strings_that_resemble_other_types() {
    let actual = reencode_yaml(Encoder::Yaml, "['no', '0644', '', word, 1.0e+16]");
    assert_eq!(actual, "- \"no\"\n- \"0644\"\n- \"\"\n- word\n- 1.0e+16\n");
}

#[test]
fn yaml_writes_multiline_strings_as_block_scalars() {
    assert_eq!(
        reencode_yaml(Encoder::Yaml, r#"{a: "x\ny\n", b: "x\ny"}"#),
        "a: |\n  x\n  y\nb: |-\n  x\n  y\n"
    );
}

#[test]
fn json_converts_keys_and_yaml_types_as_python_does() {
    let actual = reencode_yaml(Encoder::CompactJson, "{443: .inf, true: 2020-01-02, set: !!set {a}}");
    assert_eq!(actual, "{\"443\":Infinity,\"true\":\"2020-01-02\",\"set\":[\"a\"]}\n");
}

#[test]
fn streamed_dict_equals_complete_document() {
    let arena = Bump::new();
    let document = Value::from_serialize(&arena, &json!({"nodes": {"a": [1], "b": {}}}));
    for encoder in ENCODERS {
        let mut output = Vec::new();
        encoder.write_key(&mut output, 0, true, "nodes");
        for (index, entry) in document.as_entries()[0].value.as_entries().iter().enumerate() {
            encoder.write_entry(&mut output, 1, index == 0, entry.key.as_str(), entry.value.reveal_secrets());
        }
        encoder.write_end(&mut output, 1, false);
        encoder.write_end(&mut output, 0, false);
        assert_eq!(output, encoder.to_bytes(document.reveal_secrets()), "{encoder:?}");
    }
}

#[test]
fn cache_does_not_change_the_output_at_any_depth() {
    let arena = Bump::new();
    let source =
        format!("{{a: &shared {{x: {}, z: 1}}, b: [*shared], c: {{d: [*shared]}}}}", "w".repeat(300));
    let document = yaml::load_fragment(&arena, &source, Origin::BUILT_IN).unwrap();
    assert!(matches!(document.get_member("a"), Some(Value::Map(map)) if map.get_shared_id().is_some()));
    for encoder in ENCODERS {
        let caching_encoder = CachingEncoder::new(encoder);
        // A dict is stored on its second use and read from the cache on its third.
        for _ in 0..3 {
            let mut output = Vec::new();
            caching_encoder.write_document(&mut output, document.reveal_secrets());
            assert_eq!(output, encoder.to_bytes(document.reveal_secrets()), "{encoder:?}");
        }
    }
}
