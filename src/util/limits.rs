//! Limits on input, far above what real inventories need. `docs/limits.md` states them.

/// Bytes in one input file.
pub const MAX_FILE_BYTES: usize = 64 << 20;
/// Bytes in a saved inventory, which contains every node.
pub const MAX_DUMP_BYTES: usize = 2 << 30;
/// Levels of nested lists and dicts.
pub const MAX_NESTING_DEPTH: usize = 200;
/// Length of one chain of class includes.
pub const MAX_INCLUDE_DEPTH: usize = 2_000;
/// Length of one chain of references.
pub const MAX_REFERENCE_DEPTH: usize = 20_000;
/// Bytes that one file's aliases, or one node's references, may expand to.
pub const MAX_EXPANDED_BYTES: usize = 128 << 20;
/// Keys and list items in one node.
pub const MAX_NODE_VALUES: usize = 2_000_000;
/// Characters in one integer; converting longer ones takes quadratic time.
pub const MAX_INTEGER_DIGITS: usize = 4_300;
