//! Escapes text for a double-quoted label in Graphviz and Mermaid.

/// Escapes `text` for DOT. A line feed stays a line break.
pub fn escape_dot_label(text: &str) -> String {
    text.replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

/// Escapes `text` for Mermaid, with entity codes. A line feed stays a line break.
pub fn escape_mermaid_label(text: &str) -> String {
    let escape_character = |character: char| match character {
        '\n' => "<br>".to_owned(),
        _ if character.is_alphanumeric() || "._-/ ".contains(character) => character.to_string(),
        _ => format!("#{};", u32::from(character)),
    };
    text.chars().map(escape_character).collect()
}
