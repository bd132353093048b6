//! The `wordwrap` filter, which breaks lines where Python's `textwrap` does.

use std::collections::VecDeque;

use minijinja::{Error, State};

use crate::template::methods::characters::{is_decimal, is_whitespace, is_word_character};
use crate::template::methods::strings::split_lines;
use crate::template::runtime::arguments::bind_arguments;
use crate::template::runtime::errors::create_error;
use crate::template::runtime::strings::{expect_string, join_strings};
use crate::template::runtime::types::JinjaValue;

struct Wrapper {
    width: usize,
    break_long_words: bool,
    break_on_hyphens: bool,
}

pub fn wrap_words(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let [width, break_long_words, wrapstring, break_on_hyphens] =
        bind_arguments(arguments, ["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let width = width.get_integer()?.unwrap_or(79);
    if width < 1 {
        return Err(create_error(format!("the argument `width` must be positive, got {width}")));
    }
    let wrapper = Wrapper {
        width: width as usize,
        break_long_words: break_long_words.get_bool(true),
        break_on_hyphens: break_on_hyphens.get_bool(true),
    };
    let string = expect_string(value)?;
    state.consume_fuel(string.len() as u64 / 2)?;
    let mut lines = Vec::new();
    for paragraph in split_lines(string, false) {
        let wrapped = wrapper.wrap_paragraph(&paragraph.chars().collect::<Vec<_>>());
        lines.extend(if wrapped.is_empty() { vec![String::new()] } else { wrapped });
    }
    Ok(join_strings(state, &lines, wrapstring.get_string()?.unwrap_or("\n"))?.into())
}

fn is_blank(chunk: &[char]) -> bool {
    chunk.iter().copied().all(is_whitespace)
}

/// Whether a dash of two or more hyphens starts at `index`, between two words. Returns its length.
fn get_dash_length(paragraph: &[char], index: usize) -> Option<usize> {
    let previous = paragraph[index.checked_sub(1)?];
    if !is_word_character(previous) && !"!\"'&.,?".contains(previous) {
        return None;
    }
    let length = paragraph[index..].iter().take_while(|character| **character == '-').count();
    (length > 1 && is_word_character(*paragraph.get(index + length)?)).then_some(length)
}

/// Whether `index` follows the hyphen of a compound word. Single letters and digits are not split off.
fn is_after_hyphen(paragraph: &[char], index: usize) -> bool {
    let is_letter = |character: &char| is_word_character(*character) && !is_decimal(*character);
    let can_end_line = match &paragraph[..index] {
        [.., first, '-', second, '-'] | [.., first, second, '-'] => is_letter(first) && is_letter(second),
        _ => false,
    };
    let can_start_line = match &paragraph[index..] {
        [first, '-', second, ..] | [first, second, ..] => is_letter(first) && is_letter(second),
        _ => false,
    };
    can_end_line && can_start_line
}

impl Wrapper {
    /// Splits `paragraph` into words and runs of whitespace, between which a line may end.
    fn split_chunks<'p>(&self, paragraph: &'p [char]) -> VecDeque<&'p [char]> {
        let is_space = |index: usize| matches!(paragraph[index], ' ' | '\t');
        let mut chunks = VecDeque::new();
        let mut start = 0;
        while start < paragraph.len() {
            let is_boundary = |index: &usize| {
                let is_at_hyphen =
                    || is_after_hyphen(paragraph, *index) || get_dash_length(paragraph, *index).is_some();
                is_space(*index) != is_space(start) || (self.break_on_hyphens && is_at_hyphen())
            };
            let end = match get_dash_length(paragraph, start).filter(|_| self.break_on_hyphens) {
                Some(length) => start + length,
                None => (start + 1..paragraph.len()).find(is_boundary).unwrap_or(paragraph.len()),
            };
            chunks.push_back(&paragraph[start..end]);
            start = end;
        }
        chunks
    }

    /// How many characters of `word`, which is longer than a line, go into `free_width` columns.
    fn get_prefix_length(&self, word: &[char], free_width: usize) -> usize {
        let hyphen_index = word[..free_width].iter().rposition(|character| *character == '-');
        match hyphen_index.filter(|_| self.break_on_hyphens) {
            Some(index) if word[..index].iter().any(|character| *character != '-') => index + 1,
            _ => free_width,
        }
    }

    fn wrap_paragraph(&self, paragraph: &[char]) -> Vec<String> {
        let mut chunks = self.split_chunks(paragraph);
        let mut lines = Vec::new();
        while !chunks.is_empty() {
            if !lines.is_empty() {
                chunks.pop_front_if(|chunk| is_blank(chunk));
            }
            let mut line = Vec::new();
            let mut free_width = self.width;
            while let Some(chunk) = chunks.pop_front_if(|chunk| chunk.len() <= free_width) {
                free_width -= chunk.len();
                line.push(chunk);
            }
            if let Some(word) = chunks.front_mut().filter(|word| word.len() > self.width) {
                if self.break_long_words {
                    let (prefix, rest) = word.split_at(self.get_prefix_length(word, free_width));
                    line.push(prefix);
                    *word = rest;
                } else if line.is_empty() {
                    line.extend(chunks.pop_front());
                }
            }
            line.pop_if(|chunk| is_blank(chunk));
            if !line.is_empty() {
                lines.push(line.concat().into_iter().collect());
            }
        }
        lines
    }
}
