use std::path::Path;
use std::sync::Arc;

use super::{HEADER, LockFile, format_lock_file, quote_name};
use crate::diagnostic::{Code, Result};
use crate::tests::memory_file_system::MemoryFileSystem;
use crate::value::workspace::Workspace;

/// Parses `text` as a lock file, and passes the result to `inspect`.
fn parse_lock<T>(text: &str, inspect: impl FnOnce(Result<LockFile>) -> T) -> T {
    let path = Path::new("/net_maps/lab.lock");
    let mut file_system = MemoryFileSystem::default();
    file_system.add_file(path, text.as_bytes());
    let workspace = Workspace::new(Arc::new(file_system));
    let file = workspace.read_file(path).unwrap();
    inspect(LockFile::parse_file(workspace.get_arena(), &file))
}

/// Parses and formats `text`, and returns the lines after the `version` line.
fn reformat_entries(text: &str) -> String {
    let formatted = parse_lock(text, |lock| format_lock_file(lock.unwrap()));
    formatted.strip_prefix(&format!("{HEADER}version 1\n")).unwrap().to_owned()
}

fn get_error_code(text: &str) -> Code {
    parse_lock(text, |lock| lock.unwrap_err()[0].code)
}

#[test]
fn entries_are_sorted_by_network_and_numeric_address() {
    let text = "version 1\nb 10.0.0.1 host api\na fd00::2 node n\na 10.0.0.10 held x:y\na 10.0.0.9 node n\n";
    let expected = "a 10.0.0.9 node n\na 10.0.0.10 held x:y\na fd00::2 node n\nb 10.0.0.1 host api\n";
    assert_eq!(reformat_entries(text), expected);
}

#[test]
fn whitespace_comments_and_duplicates_are_dropped() {
    let text = "---\r\n# comment\r\n version  1\r\n\r\n  a\tFD00:0::2   node n \ra fd00::2 node n\n...";
    assert_eq!(reformat_entries(text), "a fd00::2 node n\n");
}

#[test]
fn quoted_names_round_trip() {
    for name in ["", "a b", "x\ny", "#c", "q\"", "z\u{2028}", "<<<<<<<", "größe"] {
        let quoted = quote_name(name);
        assert!(!quoted.contains(['\n', '\u{2028}']));
        parse_lock(&format!("version 1\n{quoted} 10.0.0.2 host {quoted}\n"), |lock| {
            let assignment = lock.unwrap().assignments[0];
            assert_eq!((assignment.network, assignment.owner.name), (name, name));
        });
    }
}

#[test]
fn merge_conflict_retains_both_sides_without_the_base() {
    let text = "version 1\n<<<<<<< HEAD\na 10.0.0.2 node ours\n||||||| base\na 10.0.0.2 node base\n\
                =======\na 10.0.0.2 node theirs\n>>>>>>> branch\na 10.0.0.3 node common\n";
    assert!(parse_lock(text, |lock| lock.unwrap().conflict.is_some()));
    assert!(parse_lock("version 1\n", |lock| lock.unwrap().conflict.is_none()));
    assert_eq!(
        reformat_entries(text),
        "a 10.0.0.2 node ours\na 10.0.0.2 node theirs\na 10.0.0.3 node common\n"
    );
}

#[test]
fn other_versions_are_rejected() {
    for text in ["version 0\n", "version 3\n", "version 1\n<<<<<<<\nversion 3\n"] {
        assert_eq!(get_error_code(text), Code::LockVersion, "{text}");
    }
}

#[test]
fn missing_version_is_rejected() {
    for text in ["", "# comment\n", "a 10.0.0.2 node n\nversion 1\n"] {
        assert_eq!(get_error_code(text), Code::BadLock, "{text}");
    }
}

#[test]
fn malformed_entries_are_rejected() {
    for line in [
        "a 10.0.0.2 node",
        "a 10.0.0.300 node n",
        "a 10.0.0.2 user n",
        "a 10.0.0.2 node n x",
        "a 10.0.0.2 node \"n",
    ] {
        assert_eq!(get_error_code(&format!("version 1\n{line}\n")), Code::BadLock, "{line}");
    }
}
