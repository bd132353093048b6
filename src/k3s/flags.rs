//! Validates the flags of the Kubernetes components. A component exits on an unknown flag.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::arguments::Argument;
use crate::diagnostic::{Code, Diagnostic, find_closest_match};

/// The minor releases that `flag_names.txt` covers. Later releases are checked as the last of these.
const RECORDED_MINORS: RangeInclusive<u32> = 29..=34;
const TLS_VERSIONS: [&str; 4] = ["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"];

/// For each k3s option, such as `kubelet-arg`, the minor releases that have each flag.
type FlagTable = HashMap<&'static str, HashMap<&'static str, RangeInclusive<u32>>>;

static FLAG_TABLE: LazyLock<FlagTable> = LazyLock::new(|| {
    let mut table = FlagTable::default();
    for line in include_str!("flag_names.txt").lines().filter(|line| !line.starts_with('#')) {
        let [key, flag, first_minor, last_minor] = line.split(' ').collect::<Vec<_>>()[..] else {
            unreachable!("each line of flag_names.txt has four columns")
        };
        let parse_minor = |text: &str| text.parse().expect("flag_names.txt has numeric releases");
        table.entry(key).or_default().insert(flag, parse_minor(first_minor)..=parse_minor(last_minor));
    }
    table
});

/// Whether `flag` takes one value at each occurrence, instead of a comma-separated list.
pub fn is_repeated_flag(flag: &str) -> bool {
    matches!(
        flag,
        "oidc-required-claim" | "service-account-issuer" | "service-account-key-file" | "tls-sni-cert-key"
    )
}

/// Returns the flag in an argument's `name`: without `--`, k3s's `+` or `-` suffix, and with `-` for `_`.
pub fn normalize_flag_name(name: &str) -> String {
    name.trim_start_matches('-').trim_end_matches(['+', '-']).replace('_', "-")
}

/// Returns an error if the component of Kubernetes 1.`minor` would exit on `argument`.
pub fn check_argument(argument: &Argument, minor: u32) -> Option<Diagnostic> {
    let flag = normalize_flag_name(argument.name);
    let (problem, help) =
        find_name_problem(argument.key, &flag, minor).or_else(|| find_value_problem(argument, &flag))?;
    let component = argument.key.trim_end_matches("-arg");
    let error = Diagnostic::new_error(Code::K3sArgument, format!("the {component} flag `{flag}` {problem}"));
    Some(error.with_origin(argument.origin).with_help(help))
}

/// Returns the problem and the help text.
fn find_name_problem(key: &str, flag: &str, minor: u32) -> Option<(String, String)> {
    let known_flags = FLAG_TABLE.get(key).filter(|_| minor >= *RECORDED_MINORS.start());
    let recorded_minor = minor.min(*RECORDED_MINORS.end());
    if let Some(minors) = known_flags.and_then(|flags| flags.get(flag)) {
        let problem = if recorded_minor < *minors.start() {
            format!("requires Kubernetes 1.{}", minors.start())
        } else if recorded_minor > *minors.end() {
            format!("was removed in Kubernetes 1.{}", minors.end() + 1)
        } else {
            return None;
        };
        return Some((problem, "remove the flag, or change `_k3s:version`".to_owned()));
    }
    let has_flag_form = flag.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if has_flag_form && known_flags.is_none() {
        return None;
    }
    let mut candidates: Vec<&str> = known_flags.into_iter().flat_map(|flags| flags.keys().copied()).collect();
    candidates.sort_unstable();
    let remedy = if has_flag_form {
        format!("put flags of a newer release in `_k3s:unchecked_config:{key}`")
    } else {
        "flags are in lower case; a camelCase field belongs in the component's configuration file".to_owned()
    };
    let help = match find_closest_match(flag, candidates) {
        Some(suggestion) => format!("did you mean `{suggestion}`?\n{remedy}"),
        None => remedy,
    };
    Some(("does not exist".to_owned(), help))
}

/// k3s parses these API server flags itself, and exits on an invalid value.
fn find_value_problem(argument: &Argument, flag: &str) -> Option<(String, String)> {
    let is_cipher_suite = |name: &str| name.trim().starts_with("TLS_");
    let value = argument.value.as_str();
    let help = match (argument.key, flag) {
        _ if value.is_empty() => return None,
        ("kube-apiserver-arg", "tls-min-version") if !TLS_VERSIONS.contains(&value) => {
            format!("use one of {}", TLS_VERSIONS.join(", "))
        }
        ("kube-apiserver-arg", "tls-cipher-suites") if !value.split(',').all(is_cipher_suite) => {
            "use IANA names, such as TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384".to_owned()
        }
        _ => return None,
    };
    Some(("has an invalid value".to_owned(), help))
}
