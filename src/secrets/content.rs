//! Detects secrets by the text around them: settings, URLs, hashes and markup.

use std::ops::Range;

use super::command_line;
use super::key_patterns::{SecretKeyPatterns, get_trailing_key, is_assignment_separator};
use super::public_values::is_switch;
use super::source_line::find_literal_ranges;
use crate::value::Value;

/// Stands for a reference or a template expression in the text that is searched.
pub const PLACEHOLDER: char = '\u{1}';
const QUOTES: [char; 2] = ['"', '\''];

/// The prefixes of password hashes and of well-known tokens.
const CREDENTIAL_PREFIXES: &str = "$1$ $2a$ $2b$ $2y$ $5$ $6$ $7$ $y$ $gy$ $apr1$ $argon2 $pbkdf2 $scrypt$ {SHA} \
    {SSHA {MD5} {SMD5} {CRYPT} {PBKDF2 SCRAM-SHA-256$ grub.pbkdf2. AGE-SECRET-KEY- ghp_ gho_ ghs_ github_pat_ glpat- \
    xoxb- xoxp- hvs. eyJhbGci hooks.slack.com/services/";
/// The number of characters that must follow such a prefix. `$1$2` is a replacement pattern.
const MIN_CREDENTIAL_LENGTH: usize = 8;

/// Returns whether `text` is secret under any key.
pub fn contains_secret(patterns: &SecretKeyPatterns, text: &str) -> bool {
    if patterns.is_disabled() || !may_contain_secret(text) {
        return false;
    }
    text.contains("PRIVATE KEY")
        || contains_credential(text)
        || contains_secret_object(patterns, text)
        || !find_password_ranges(patterns, text).is_empty()
}

/// A prefilter, which rejects most names, addresses and paths.
pub fn may_contain_secret(text: &str) -> bool {
    let has_syntax = |byte: &u8| matches!(byte, b':' | b'=' | b' ' | b'\t' | b'\n' | b'$' | b'<' | b'{');
    text.as_bytes().iter().any(has_syntax) || starts_with_credential(text)
}

/// Returns the byte ranges of `text` that its syntax identifies as passwords.
pub fn find_password_ranges(patterns: &SecretKeyPatterns, text: &str) -> Vec<Range<usize>> {
    let mut passwords = Vec::new();
    collect_setting_values(patterns, text, &mut passwords);
    collect_xml_values(patterns, text, &mut passwords);
    command_line::collect_passwords(patterns, text, &mut passwords);
    let mut ranges: Vec<_> =
        passwords.iter().filter_map(|password| text.substr_range(password)).map(Range::from).collect();
    if text.contains('@') {
        ranges.extend(find_login_passwords(text));
    }
    ranges
}

/// Returns the index of each [`PLACEHOLDER`] in `text` that is part of a password.
pub fn find_password_placeholders(patterns: &SecretKeyPatterns, text: &str) -> Vec<usize> {
    let offsets: Vec<_> = text.match_indices(PLACEHOLDER).map(|(offset, _)| offset).collect();
    let count_before = |end: usize| offsets.partition_point(|&offset| offset < end);
    let ranges = find_password_ranges(patterns, text).into_iter();
    ranges.flat_map(|range| count_before(range.start)..count_before(range.end)).collect()
}

fn starts_with_credential(text: &str) -> bool {
    // The first byte of each prefix, and the length of the shortest credential.
    text.len() >= MIN_CREDENTIAL_LENGTH + 3
        && matches!(
            text.as_bytes(),
            [b'$' | b'{', ..]
                | [b'S', b'C', ..]
                | [b'A', b'G', ..]
                | [b'g', b'r' | b'h' | b'i' | b'l', ..]
                | [b'x', b'o', ..]
                | [b'h', b'v' | b'o', ..]
                | [b'e', b'y', ..]
        )
        && CREDENTIAL_PREFIXES.split(' ').filter_map(|prefix| text.strip_prefix(prefix)).any(|rest| {
            rest.chars()
                .take_while(|character| !character.is_whitespace())
                .nth(MIN_CREDENTIAL_LENGTH - 1)
                .is_some()
        })
}

fn contains_credential(text: &str) -> bool {
    let mut delimiters = text.match_indices([' ', '\t', '\n', ':', '=', '/', '"', '\'', '>', '}', '!', ',']);
    starts_with_credential(text) || delimiters.any(|(offset, _)| starts_with_credential(&text[offset + 1..]))
}

/// Returns whether `text` has `kind: Secret` or a secret `name` with a `value`, in YAML, JSON or XML.
fn contains_secret_object(patterns: &SecretKeyPatterns, text: &str) -> bool {
    if !text.contains("Secret") && !text.contains("value") {
        return false;
    }
    let is_delimiter = |character: char| !character.is_alphanumeric() && !"_-.".contains(character);
    let words: Vec<_> = text.split(is_delimiter).filter(|word| !word.is_empty()).collect();
    (0..words.len()).any(|index| match words[index..] {
        ["kind", "Secret", ..] => true,
        ["name" | "key", name, "value", ..] | ["name", name, "name", "value", ..] => {
            patterns.matches_key(name)
        }
        _ => false,
    })
}

/// Collects the value of each `key=value` and `key: value` whose key is secret.
fn collect_setting_values<'t>(patterns: &SecretKeyPatterns, text: &'t str, passwords: &mut Vec<&'t str>) {
    let get_indentation = |line: &str| line.len() - line.trim_start().len();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        for (offset, separator) in line.match_indices([':', '=']) {
            let key = get_trailing_key(&line[..offset]);
            if key.is_empty() || !is_assignment_separator(line, offset) || !patterns.matches_key(key) {
                continue;
            }
            let remainder = line[offset + 1..].trim_prefix('>').trim_start();
            let (value, trailing_text) = split_first_value(remainder);
            if remainder.is_empty() {
                // The value is the nested block, if there is one.
                let is_nested = |next_line: &&&str| {
                    separator == ":" && get_indentation(next_line) > get_indentation(line)
                };
                passwords.extend(lines.peek().filter(is_nested).map(|next_line| &next_line[..0]));
            } else if !ends_setting(trailing_text) || !is_public_setting(patterns, key, value) {
                passwords.push(value);
            }
        }
    }
}

/// Splits `text` after its first quoted string or word, and returns that without its quotes.
fn split_first_value(text: &str) -> (&str, &str) {
    if let Some(quote) = text.chars().next().filter(|character| QUOTES.contains(character)) {
        return text[1..].split_once(quote).unwrap_or((&text[1..], ""));
    }
    let is_terminator = |character: char| character.is_whitespace() || ";&,\"'".contains(character);
    text.split_at(text.find(is_terminator).unwrap_or(text.len()))
}

/// Returns whether `trailing_text` is empty or another setting, and not the rest of a passphrase.
fn ends_setting(trailing_text: &str) -> bool {
    let next_word =
        trailing_text.trim_start_matches([';', '&', ',', '}', '"', '\'']).split_whitespace().next();
    next_word.is_none_or(|word| word.starts_with(['-', '#']) || word.contains('=') || word.ends_with(':'))
}

/// Returns whether `value` is a switch, or an attribute such as the lifetime of a token.
pub fn is_public_setting(patterns: &SecretKeyPatterns, key: &str, value: &str) -> bool {
    let is_placeholder = value.strip_prefix(PLACEHOLDER) == Some("");
    is_switch(value)
        || patterns
            .find_attribute(key)
            .is_some_and(|attribute| is_placeholder || attribute.accepts_value(Value::String(value)))
}

/// Collects the text of each element such as `<password>`.
fn collect_xml_values<'t>(patterns: &SecretKeyPatterns, text: &'t str, passwords: &mut Vec<&'t str>) {
    let mut fragments = text.split('<').skip(1).peekable();
    while let Some(fragment) = fragments.next() {
        let Some((tag, content)) = fragment.split_once('>') else { continue };
        let name = get_trailing_key(tag.split_whitespace().next().unwrap_or_default());
        let Some(next_fragment) = fragments.peek() else { break };
        if tag.starts_with('/') || !patterns.matches_key(name) {
            continue;
        }
        if next_fragment.starts_with("![CDATA[") {
            passwords.push(next_fragment);
        } else if next_fragment.starts_with('/') && !is_public_setting(patterns, name, content.trim()) {
            passwords.push(content);
        }
    }
}

/// Returns the password of each `user:password@host`, in a URL or a DSN.
fn find_login_passwords(text: &str) -> Vec<Range<usize>> {
    // The colons in a reference are not separators, and a reference is not a literal password.
    let mut searched_text = String::with_capacity(text.len());
    for range in find_literal_ranges(text) {
        searched_text.extend(std::iter::repeat_n('\0', range.start - searched_text.len()));
        searched_text.push_str(&text[range]);
    }
    let mut passwords = Vec::new();
    for line in searched_text.lines().filter(|line| line.contains('@')) {
        let mut urls = line.split("://").peekable();
        while let Some(prefix) = urls.next() {
            passwords.extend(urls.peek().and_then(|location| find_url_password(prefix, location)));
        }
        passwords.extend(
            line.split_whitespace().filter(|word| !word.contains("://")).filter_map(find_dsn_password),
        );
    }
    passwords.retain(|password| !password.trim_matches('\0').is_empty());
    passwords.iter().filter_map(|password| searched_text.substr_range(password)).map(Range::from).collect()
}

/// `location` is the text after `://`, and `prefix` ends with the scheme. People do not
/// percent-encode passwords, so one may contain `/`, `@` or a space.
fn find_url_password<'t>(prefix: &str, location: &'t str) -> Option<&'t str> {
    let (user, remainder) = location.split_once(':')?;
    if user.contains(['/', ' ', '[']) {
        return None;
    }
    let first_word = remainder.split(' ').next()?;
    let authority = first_word.split('/').next()?;
    let is_port =
        authority.parse::<u16>().is_ok() || authority.chars().all(|c| c == PLACEHOLDER || c == '\0');
    let has_path_with_at_sign =
        ["http", "https", "oci", "docker"].iter().any(|scheme| prefix.ends_with(scheme));
    let candidates = match (is_port, has_path_with_at_sign) {
        (true, true) => &[authority][..],
        (true, false) => &[authority, first_word],
        (false, _) => &[authority, first_word, remainder],
    };
    candidates.iter().find_map(|candidate| Some(candidate.rsplit_once('@')?.0))
}

fn find_dsn_password(word: &str) -> Option<&str> {
    let (login, host) = word.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    let is_other_syntax = ["mailto", "sip", "sips", "xmpp"].contains(&get_trailing_key(user))
        || host.starts_with("sha256:")
        || host.is_empty();
    (!is_other_syntax).then_some(password)
}
