//! Path filters with the results of Python's `posixpath` and `ntpath`. None reads the file system.
//!
//! `std::path` is not used, since it ignores trailing separators and depends on the platform.

use minijinja::value::Tuple;
use minijinja::{Environment, Error, State};

use crate::template::filters::operands::{collect_list, require_string};
use crate::template::runtime::arguments::{bind_arguments, register_filter, register_test};
use crate::template::runtime::errors::create_error;
use crate::template::runtime::types::JinjaValue;

const WINDOWS_SEPARATORS: &[char] = &['\\', '/'];

type PathFilter = fn(&str) -> JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    let filters: [(_, PathFilter); 7] = [
        ("basename", |path| split_path(path, &['/']).1.into()),
        ("dirname", |path| split_path(path, &['/']).0.into()),
        ("splitext", |path| build_pair(split_extension(path))),
        ("normpath", |path| normalize_path(path).into()),
        ("win_splitdrive", |path| build_pair(split_drive(path))),
        ("win_basename", |path| split_path(split_drive(path).1, WINDOWS_SEPARATORS).1.into()),
        ("win_dirname", |path| {
            let (drive, rest) = split_drive(path);
            [drive, split_path(rest, WINDOWS_SEPARATORS).0].concat().into()
        }),
    ];
    for (name, filter) in filters {
        register_filter(environment, name, move |state, path, arguments| {
            bind_arguments(arguments, [])?;
            Ok(filter(require_string(state, path)?))
        });
    }
    register_filter(environment, "path_join", join_paths);
    register_filter(environment, "commonpath", find_common_path);
    register_filter(environment, "relpath", build_relative_path);
    for name in ["abs", "is_abs"] {
        register_test(environment, name, |state, path, arguments| {
            bind_arguments(arguments, [])?;
            Ok(require_string(state, path)?.starts_with('/'))
        });
    }
}

fn build_pair((first, second): (&str, &str)) -> JinjaValue {
    Tuple::from(vec![JinjaValue::from(first), second.into()]).into()
}

/// The directory and the last component. The directory keeps trailing separators only if it is the root.
fn split_path<'p>(path: &'p str, separators: &[char]) -> (&'p str, &'p str) {
    let (directory, name) = path.split_at(path.rfind(separators).map_or(0, |index| index + 1));
    let trimmed = directory.trim_end_matches(separators);
    (if trimmed.is_empty() { directory } else { trimmed }, name)
}

/// Leading dots of the last component do not start an extension.
fn split_extension(path: &str) -> (&str, &str) {
    let name = split_path(path, &['/']).1.trim_start_matches('.');
    path.split_at(path.len() - name.rfind('.').map_or(0, |index| name.len() - index))
}

/// The drive is `C:`, `\\host\share` or `\\?\UNC\host\share`.
fn split_drive(path: &str) -> (&str, &str) {
    let normalized = path.replace('/', "\\").to_ascii_uppercase();
    let drive_length = if normalized.starts_with(r"\\") {
        let separator_count = if normalized.starts_with(r"\\?\UNC\") { 5 } else { 3 };
        normalized.match_indices('\\').nth(separator_count).map_or(path.len(), |(index, _)| index)
    } else {
        path.char_indices().nth(1).filter(|(_, second)| *second == ':').map_or(0, |(index, _)| index + 1)
    };
    path.split_at(drive_length)
}

fn split_components(path: &str) -> Vec<&str> {
    path.split('/').filter(|component| !matches!(*component, "" | ".")).collect()
}

fn resolve_components(path: &str) -> Vec<&str> {
    let mut resolved = Vec::new();
    for component in split_components(path) {
        if component == ".." && resolved.last().is_some_and(|last| *last != "..") {
            resolved.pop();
        } else if component != ".." || !path.starts_with('/') {
            resolved.push(component);
        }
    }
    resolved
}

fn normalize_path(path: &str) -> String {
    // POSIX leaves the meaning of exactly two leading slashes to the implementation, so they stay.
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let normalized = [root, &resolve_components(path).join("/")].concat();
    if normalized.is_empty() { ".".to_owned() } else { normalized }
}

fn count_common_components(left: &[&str], right: &[&str]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

fn collect_paths(state: &State, list: &JinjaValue) -> Result<Vec<String>, Error> {
    let items = collect_list(state, list)?;
    if items.is_empty() {
        return Err(create_error("the list of paths is empty"));
    }
    items.iter().map(|path| require_string(state, path).map(str::to_owned)).collect()
}

fn join_paths(state: &mut State, paths: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    bind_arguments(arguments, [])?;
    if paths.as_str().is_some() {
        return Ok(paths.clone());
    }
    let mut joined = String::new();
    for path in collect_paths(state, paths)? {
        if path.starts_with('/') {
            joined.clear();
        } else if !joined.is_empty() && !joined.ends_with('/') {
            joined.push('/');
        }
        joined.push_str(&path);
    }
    Ok(joined.into())
}

fn find_common_path(
    state: &mut State,
    paths: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    bind_arguments(arguments, [])?;
    let paths = collect_paths(state, paths)?;
    let is_absolute = paths[0].starts_with('/');
    let mut common = split_components(&paths[0]);
    for path in &paths {
        if path.starts_with('/') != is_absolute {
            return Err(create_error("the list has both absolute and relative paths"));
        }
        common.truncate(count_common_components(&common, &split_components(path)));
    }
    Ok([if is_absolute { "/" } else { "" }, &common.join("/")].concat().into())
}

fn build_relative_path(
    state: &mut State,
    path: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [start] = bind_arguments(arguments, ["start"])?;
    let (path, start) = (require_string(state, path)?, start.get_string()?.unwrap_or("."));
    if path.is_empty() {
        return Err(create_error("the path is empty"));
    }
    let (target, origin) = (resolve_components(path), resolve_components(start));
    if path.starts_with('/') != start.starts_with('/') || target.contains(&"..") || origin.contains(&"..") {
        return Err(create_error(
            "the result depends on the working directory; make the path and `start` absolute",
        ));
    }
    let common_count = count_common_components(&target, &origin);
    let components = [&vec![".."; origin.len() - common_count], &target[common_count..]].concat();
    Ok(normalize_path(&components.join("/")).into())
}
