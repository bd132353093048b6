//! Sequence differences by Myers' algorithm.
//!
//! The high-level functions of `similar` select the algorithm at run time, which links all of its
//! algorithms into the binary. This module calls one directly.

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::{ChangeTag, DiffOp, DiffableStr};

/// The number of unchanged lines around each change in a patch.
const CONTEXT_LINE_COUNT: usize = 2;

/// Returns the operations that transform `old` into `new`. Items are byte slices for all callers,
/// so that the algorithm is instantiated once.
pub fn compute_operations(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    let mut hook = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff(&mut hook, old, 0..old.len(), new, 0..new.len());
    hook.into_inner().into_inner().into_ops()
}

/// Returns the lines of a patch. It has no line numbers, which would differ between nodes that
/// share the change.
pub fn format_patch(old: &str, new: &str) -> Vec<String> {
    let old_lines = old.tokenize_lines();
    let new_lines = new.tokenize_lines();
    let operations = compute_operations(&to_byte_slices(&old_lines), &to_byte_slices(&new_lines));
    let mut patch_lines = Vec::new();
    for hunk in similar::group_diff_ops(operations, CONTEXT_LINE_COUNT) {
        if !patch_lines.is_empty() {
            patch_lines.push("@@".to_owned());
        }
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old_lines, &new_lines)) {
            patch_lines.push(format_patch_line(change.tag(), change.value()));
        }
    }
    patch_lines
}

fn to_byte_slices<'t>(lines: &[&'t str]) -> Vec<&'t [u8]> {
    lines.iter().map(|line| str::as_bytes(line)).collect()
}

fn format_patch_line(tag: ChangeTag, line: &str) -> String {
    let note = if line.ends_with_newline() { "" } else { " (no final line break)" };
    format!("{tag} {}{note}", line.trim_suffix('\n'))
}
