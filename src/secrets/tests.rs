use super::content::contains_secret;
use super::key_patterns::SecretKeyPatterns;
use super::source_line::MaskedLine;
use crate::engine::settings::review::ReviewSettings;

fn create_patterns(secret_keys: &[&str]) -> SecretKeyPatterns {
    let secret_keys = secret_keys.iter().map(|&pattern| pattern.to_owned()).collect();
    SecretKeyPatterns::from_settings(&ReviewSettings { secret_keys, ..ReviewSettings::default() })
}

#[test]
fn default_patterns_match_normalized_and_camel_case_keys() {
    let patterns = create_patterns(&[]);
    for key in ["password", "DB-Pass", "clientKey", "myClientKey", "api.token"] {
        assert!(patterns.matches_key(key), "{key}");
    }
    for key in ["host", "monkey", "public_key", "tokenFile"] {
        assert!(!patterns.matches_key(key), "{key}");
    }
}

#[test]
fn last_matching_pattern_takes_precedence() {
    let patterns = create_patterns(&["pin", "!token_count"]);
    assert!(patterns.matches_key("pin"));
    assert!(!patterns.matches_key("token_count"));
}

#[test]
fn reveal_setting_disables_detection() {
    let settings = ReviewSettings { reveal_secrets: true, ..ReviewSettings::default() };
    let patterns = SecretKeyPatterns::from_settings(&settings);
    assert!(!patterns.matches_key("password"));
    assert!(!contains_secret(&patterns, "password=hunter2"));
}

#[test]
fn content_detection_requires_a_literal_secret() {
    let patterns = create_patterns(&[]);
    assert!(contains_secret(&patterns, "mysql://root:hunter2@db/app"));
    assert!(contains_secret(&patterns, "--token=abc"));
    assert!(!contains_secret(&patterns, "mysql://root:${db:login}@db/app"));
    assert!(!contains_secret(&patterns, "use_token: true"));
}

#[test]
fn masked_line_keeps_plain_references() {
    let masked_line = MaskedLine::new(
        "token: 'abcd${suffix}'",
        "token:".len(),
        &["suffix".to_owned()].into_iter().collect(),
    );
    assert_eq!(masked_line.text, "token: '<secret>${suffix}'");
    assert_eq!(masked_line.redact_text("found abcd"), "found <secret>");
}
