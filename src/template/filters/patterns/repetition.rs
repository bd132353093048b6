//! Rejects repetitions for which the engine's matches differ from Python's.

use fancy_regex::Expr;

/// Python runs a final empty iteration of `(a*)+` and the engine does not, which changes the captures.
pub fn check_repetitions(source: &str) -> Result<(), String> {
    let tree = Expr::parse_tree(source).map_err(|cause| cause.to_string())?;
    let is_ambiguous =
        |expr: &Expr| matches!(expr, Expr::Repeat { child, hi: 2.., .. } if can_match_empty(child));
    if tree.expr.has_descendant_or_self(is_ambiguous) {
        return Err("repeating a group that can match the empty string is not supported; \
            make the group match at least one character, as in `(a+)*` for `(a*)+`"
            .into());
    }
    Ok(())
}

fn can_match_empty(expr: &Expr) -> bool {
    match expr {
        // A backreference has the same length in every iteration.
        Expr::Any { .. } | Expr::Literal { .. } | Expr::Delegate { .. } | Expr::Backref { .. } => false,
        Expr::Concat(children) => children.iter().all(can_match_empty),
        Expr::Alt(children) => children.iter().any(can_match_empty),
        Expr::Group(child) => can_match_empty(child),
        Expr::AtomicGroup(child) => can_match_empty(child),
        Expr::Repeat { child, lo, .. } => *lo == 0 || can_match_empty(child),
        _ => true,
    }
}
