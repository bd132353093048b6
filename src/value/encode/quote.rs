//! Writes double-quoted strings. JSON and YAML share these escapes.

use std::io::Write;

/// Returns whether any byte satisfies `is_match`. There is no early exit within a block, so that the
/// loop is vectorized.
#[inline(always)]
pub fn has_matching_byte(bytes: &[u8], is_match: impl Fn(u8) -> bool) -> bool {
    let has_match_in_block =
        |block: &[u8]| block.iter().fold(false, |has_match, &byte| has_match | is_match(byte));
    match (bytes.last_chunk::<16>(), bytes.first_chunk::<8>(), bytes.last_chunk::<8>()) {
        (Some(last), ..) => {
            bytes.as_chunks::<16>().0.iter().any(|block| has_match_in_block(block))
                || has_match_in_block(last)
        }
        (None, Some(first), Some(last)) => has_match_in_block(first) | has_match_in_block(last),
        _ => has_match_in_block(bytes),
    }
}

#[inline]
fn may_need_escape(byte: u8) -> bool {
    !(0x20..0x7f).contains(&byte) | (byte == b'"') | (byte == b'\\')
}

#[inline(always)]
pub fn write_quoted(output: &mut Vec<u8>, text: &str) {
    if has_matching_byte(text.as_bytes(), may_need_escape) {
        output.push(b'"');
        write_escaped(output, text);
        output.push(b'"');
    } else {
        write_quoted_unescaped(output, text);
    }
}

/// Like [`write_quoted`], for `text` that needs no escapes.
#[inline(always)]
pub fn write_quoted_unescaped(output: &mut Vec<u8>, text: &str) {
    output.push(b'"');
    output.extend_from_slice(text.as_bytes());
    output.push(b'"');
}

fn write_escaped(output: &mut Vec<u8>, mut text: &str) {
    loop {
        let blocks = text.as_bytes().as_chunks::<16>().0.iter();
        let skipped_length =
            16 * blocks.take_while(|block| !has_matching_byte(*block, may_need_escape)).count();
        let plain_length = text
            .bytes()
            .skip(skipped_length)
            .position(may_need_escape)
            .map_or(text.len(), |index| skipped_length + index);
        output.extend_from_slice(&text.as_bytes()[..plain_length]);
        let mut remaining_characters = text[plain_length..].chars();
        match remaining_characters.next() {
            None => return,
            Some('\n') => output.extend_from_slice(b"\\n"),
            Some('\t') => output.extend_from_slice(b"\\t"),
            Some('\r') => output.extend_from_slice(b"\\r"),
            Some(character @ ('"' | '\\')) => output.extend_from_slice(&[b'\\', character as u8]),
            // YAML rejects these characters, or parses them as line breaks.
            Some(
                character @ (..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'),
            ) => {
                let _ = write!(output, "\\u{:04x}", u32::from(character));
            }
            Some(character) => output.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        text = remaining_characters.as_str();
    }
}
