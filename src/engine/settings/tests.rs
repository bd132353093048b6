use std::path::Path;

use bumpalo::Bump;
use strum::VariantNames;

use super::{SettingName, Settings, spelling};
use crate::diagnostic::{Code, Origin, Result};
use crate::tests::support::assert_contains;
use crate::value::encode::Encoder;
use crate::value::{DictField, Field, yaml};

fn load_options<'a>(arena: &'a Bump, source: &str) -> DictField<'a> {
    let value = yaml::load_fragment(arena, source, Origin::BUILT_IN).unwrap();
    Field::new("", value, Origin::BUILT_IN).read_dict().unwrap()
}

fn parse_settings(source: &str) -> Result<Settings> {
    let mut settings = Settings::new(Path::new("/inventory"));
    settings.apply_options(&load_options(&Bump::new(), source))?;
    Ok(settings)
}

fn map_classes(mapping: &str, node_name: &str) -> Vec<String> {
    let settings = parse_settings(&format!("class_mappings: ['{mapping}']")).unwrap();
    settings.class_mappings[0].get_classes_for(node_name)
}

#[test]
fn unknown_keys_and_nulls_leave_the_defaults() {
    assert_eq!(parse_settings("{unknown: 1, delimiter: null}").unwrap(), parse_settings("").unwrap());
}

#[test]
fn relative_paths_resolve_against_the_root_and_the_base() {
    let settings = parse_settings("{inventory_base_uri: ./model, nodes_uri: hosts, pdf: pod.yaml}").unwrap();
    assert_eq!(settings.get_nodes_directory(), Path::new("/inventory/model/hosts"));
    assert_eq!(settings.model.pdf.unwrap(), Path::new("/inventory/pod.yaml"));
}

#[test]
fn every_invalid_setting_is_reported() {
    let errors = parse_settings("{delimiter: '', output: jsno, dict_key_override_prefix: ab}").unwrap_err();
    assert_eq!(errors.iter().map(|error| error.code).collect::<Vec<_>>(), [Code::BadSetting; 3]);
    assert_eq!(errors[1].help.as_deref(), Some("did you mean `json`?"));
}

#[test]
fn missing_class_patterns_match_at_the_start() {
    let settings =
        parse_settings("{ignore_class_notfound: true, ignore_class_notfound_regexp: [a, b]}").unwrap();
    assert!(settings.ignores_missing_class("b.x"));
    assert!(!settings.ignores_missing_class("x.b"));
}

#[test]
fn regular_expressions_compare_by_source() {
    let parse_pattern =
        |pattern| parse_settings(&format!("ignore_class_notfound_regexp: {pattern}")).unwrap();
    assert_eq!(parse_pattern("a"), parse_pattern("[a]"));
    assert_ne!(parse_pattern("a"), parse_pattern("b"));
}

#[test]
fn encoder_follows_the_output_settings() {
    let settings = parse_settings("{output: json, pretty_print: false}").unwrap();
    assert_eq!(settings.create_encoder(None), Encoder::CompactJson);
}

#[test]
fn only_reclass_settings_are_reserved_for_the_salt_master() {
    let is_pillar_setting = |name: &str| name.parse().is_ok_and(SettingName::is_reclass_pillar_setting);
    assert!(is_pillar_setting("ignore_class_notfound"));
    assert!(!is_pillar_setting("secret_keys"));
    assert_eq!(SettingName::VARIANTS.iter().filter(|name| is_pillar_setting(name)).count(), 29);
}

#[test]
fn misspelt_keys_get_a_suggestion() {
    let arena = Bump::new();
    let options = load_options(&arena, "{delimeter: x, unrelated: 1, nodes_uri: {brnach: x}}");
    let suggestions: Vec<_> =
        spelling::find_misspelt_keys(&options).iter().map(|key| key.suggestion).collect();
    assert_eq!(suggestions, ["delimiter", "branch"]);
}

#[test]
fn glob_mapping_matches_the_whole_name() {
    assert_eq!(map_classes("web* a b", "web1"), ["a", "b"]);
    assert!(map_classes("web* a b", "old-web1").is_empty());
}

#[test]
fn regex_mapping_matches_a_substring_and_expands_groups() {
    assert_eq!(map_classes(r"/\.(\w+)$/ site.\\1", "web1.north"), ["site.north"]);
}

#[test]
fn invalid_mappings_are_rejected() {
    for (mapping, expected_cause) in
        [("/web a", "closing slash"), ("web \"a", "quote"), (r"/web/ \\1", r"`\1`")]
    {
        let errors = parse_settings(&format!("class_mappings: ['{mapping}']")).unwrap_err();
        assert_eq!(errors[0].code, Code::BadMapping);
        assert_contains(&errors[0].message, &[expected_cause]);
    }
}
