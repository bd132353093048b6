//! Formats a diff as a pull request comment.
//!
//! All text from the inventory is inside code blocks, so it is never interpreted as markup.

use super::Diff;
use super::format::{Layout, OutputBlock, wrap_node_names};
use crate::analysis::format::escape_control_characters;
use crate::diagnostic::format_count;

/// GitHub accepts 65,536 characters in a comment. The rest is left for text that a job adds.
const MAX_COMMENT_BYTES: usize = 60_000;
/// The size of the lines of a block, however many blocks there are.
const MIN_BLOCK_BYTES: usize = 1_000;
const MAX_LINE_BYTES: usize = 400;
/// A longer list of nodes is collapsed.
const MAX_EXPANDED_NODES: usize = 10;

impl Diff<'_> {
    pub fn to_markdown(&self, layout: Layout) -> String {
        let blocks = self.build_blocks(Layout { shows_all: true, ..layout });
        let mut markdown = format!("**{}**\n", self.format_summary(""));
        for (index, block) in blocks.iter().enumerate() {
            let remaining_count = blocks.len() - index;
            let remaining_bytes = MAX_COMMENT_BYTES.saturating_sub(markdown.len());
            // Half of the share is reserved for the nodes, the title and the markup.
            let section = block.to_markdown((remaining_bytes / remaining_count / 2).max(MIN_BLOCK_BYTES));
            if section.len() > remaining_bytes && !layout.shows_all {
                let sections = format_count(remaining_count, "more section is", "more sections are");
                return markdown
                    + &format!("\n{sections} omitted. `reclassify diff --all` shows everything.\n");
            }
            markdown.push('\n');
            markdown += &if layout.shows_all { block.to_markdown(usize::MAX) } else { section };
        }
        markdown
    }
}

impl OutputBlock<'_> {
    /// `max_bytes` limits the lines, and half of it the nodes.
    fn to_markdown(&self, max_bytes: usize) -> String {
        let Self { title, nodes, lines, is_cause } = self;
        let mut parts = Vec::new();
        if *is_cause {
            parts.push(format_code_block("text", std::slice::from_ref(title), max_bytes));
        } else {
            parts.push(format!("### {title}\n"));
        }
        if !nodes.is_empty() {
            let names = format_code_block("text", &wrap_node_names(String::new(), nodes), max_bytes / 2);
            parts.push(if nodes.len() > MAX_EXPANDED_NODES {
                collapse_block("Nodes", &names)
            } else {
                names
            });
        }
        match (lines.is_empty(), is_cause) {
            (true, _) => {}
            (false, true) => {
                parts.push(collapse_block("Changes", &format_code_block("text", lines, max_bytes)))
            }
            (false, false) => parts.push(format_code_block("diff", lines, max_bytes)),
        }
        parts.join("\n")
    }
}

fn collapse_block(summary: &str, block: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{block}\n</details>\n")
}

/// Returns a code block with about `max_bytes` of `lines`. Its fence is longer than any run of backticks in it.
fn format_code_block(language: &str, lines: &[String], max_bytes: usize) -> String {
    let is_limited = max_bytes <= MAX_COMMENT_BYTES;
    let mut body = String::new();
    for (index, line) in lines.iter().enumerate() {
        if body.len() > max_bytes {
            body += &format!("  and {}\n", format_count(lines.len() - index, "more line", "more lines"));
            break;
        }
        let line = escape_control_characters(line);
        if is_limited && line.len() > MAX_LINE_BYTES {
            body.extend([&line[..line.floor_char_boundary(MAX_LINE_BYTES)], "...\n"]);
        } else {
            body.extend([&line, "\n"]);
        }
    }
    let run_lengths = body.split(|character| character != '`').map(str::len);
    let fence = "`".repeat(run_lengths.max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{body}{fence}\n")
}
