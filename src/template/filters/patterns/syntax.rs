//! Translates the syntax of Python's `re` module into that of `fancy_regex`.
//!
//! The two assign different meanings to the same text (`\<`, `\Z`, `$`, `[[:alpha:]]`, `[a&&b]`), so
//! no token is passed through: each is parsed as Python parses it, and written in an unambiguous form.

use foldhash::HashMap;

/// The error is the reason why the pattern or replacement is invalid.
type Result<T> = std::result::Result<T, String>;

/// Python's flags `i`, `m`, `s`, `x` and `a`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub verbose: bool,
    pub ascii: bool,
}

/// Properties of the searched string. In the common case they allow a translation without
/// look-around or Unicode tables, which compiles quickly and matches in linear time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SubjectProperties {
    is_ascii: bool,
    ends_with_newline: bool,
    has_turkish_i: bool,
}

impl SubjectProperties {
    pub fn from_subject(subject: &str) -> Self {
        let is_ascii = subject.is_ascii();
        Self {
            is_ascii,
            ends_with_newline: subject.ends_with('\n'),
            has_turkish_i: !is_ascii && subject.contains(['\u{130}', '\u{131}']),
        }
    }
}

/// The capture groups of a pattern. The translated pattern has only numbered groups.
#[derive(Debug, Default)]
pub struct Groups {
    pub count: usize,
    indexes: HashMap<String, usize>,
}

impl Groups {
    /// The index of the group that `reference`, a name or a decimal number, refers to.
    pub fn get_index(&self, reference: &str) -> Result<usize> {
        let number = reference.parse().ok().filter(|index| *index <= self.count);
        let index = number.or_else(|| self.indexes.get(reference).copied());
        index.ok_or_else(|| format!("there is no group `{reference}`"))
    }
}

struct Scanner<'s>(&'s str);

impl<'s> Scanner<'s> {
    fn read_char(&mut self) -> Option<char> {
        let character = self.0.chars().next()?;
        self.0 = &self.0[character.len_utf8()..];
        Some(character)
    }

    fn read_escaped_char(&mut self) -> Result<char> {
        self.read_char().ok_or_else(|| "it ends with a backslash".to_owned())
    }

    fn skip_prefix(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.0.strip_prefix(prefix) else { return false };
        self.0 = rest;
        true
    }

    fn read_until(&mut self, terminator: char) -> Result<&'s str> {
        let (token, rest) = self.0.split_once(terminator).ok_or(format!("`{terminator}` is missing"))?;
        self.0 = rest;
        Ok(token)
    }

    fn read_digits(&mut self, radix: u32, max_count: usize) -> &'s str {
        let count = self.0.chars().take(max_count).take_while(|digit| digit.is_digit(radix)).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        digits
    }

    /// Reads the rest of an octal escape that starts with `first_digit`.
    fn read_octal(&mut self, first_digit: char) -> Result<char> {
        let digits = format!("{first_digit}{}", self.read_digits(8, 2));
        let byte = u8::from_str_radix(&digits, 8);
        byte.map(char::from).map_err(|_| format!("`\\{digits}` is not an octal escape from 0 to 377"))
    }

    /// The group number of an escape that starts with `first`. `\0` and three octal digits are not one.
    fn read_group_number(&mut self, first: char) -> Option<String> {
        let is_octal = first < '8' && Scanner(self.0).read_digits(8, 2).len() == 2;
        (matches!(first, '1'..='9') && !is_octal).then(|| format!("{first}{}", self.read_digits(10, 1)))
    }

    /// Reads `m,n}` after `{`. If that does not follow, the brace is a literal.
    fn read_repetition(&mut self) -> Option<String> {
        let mut lookahead = Scanner(self.0);
        let min = lookahead.read_digits(10, usize::MAX);
        let max = if lookahead.skip_prefix(",") { lookahead.read_digits(10, usize::MAX) } else { min };
        if self.0.starts_with('}') || !lookahead.skip_prefix("}") {
            return None;
        }
        self.0 = lookahead.0;
        Some(format!("{{{},{max}}}", if min.is_empty() { "0" } else { min }))
    }
}

fn get_control_char(letter: char) -> Option<char> {
    "abfnrtv".find(letter).map(|index| char::from(b"\x07\x08\x0c\n\r\t\x0b"[index]))
}

fn format_literal(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        character.to_string()
    } else {
        format!("\\x{{{:x}}}", u32::from(character))
    }
}

enum ClassItem {
    Literal(char),
    /// A bracketed class in the target syntax.
    Class(&'static str),
}

impl ClassItem {
    fn format_item(&self) -> String {
        match self {
            Self::Literal(character) => format_literal(*character),
            Self::Class(class) => (*class).to_owned(),
        }
    }
}

struct Translator<'s> {
    scanner: Scanner<'s>,
    subject: SubjectProperties,
    flags: Flags,
    /// For each open group, the flags outside it and its index if it captures.
    open_groups: Vec<(Flags, Option<usize>)>,
    groups: Groups,
    output: String,
    is_repeatable: bool,
}

pub fn translate_pattern(
    pattern: &str,
    flags: Flags,
    subject: SubjectProperties,
) -> Result<(String, Groups)> {
    let mut translator = Translator {
        scanner: Scanner(pattern),
        subject,
        flags,
        open_groups: Vec::new(),
        groups: Groups::default(),
        output: String::new(),
        is_repeatable: false,
    };
    while let Some(character) = translator.scanner.read_char() {
        translator.translate_token(character)?;
    }
    if !translator.open_groups.is_empty() {
        return Err("`)` is missing".into());
    }
    Ok((translator.output, translator.groups))
}

impl Translator<'_> {
    fn translate_token(&mut self, character: char) -> Result<()> {
        match character {
            ' ' | '\t'..='\r' if self.flags.verbose => {}
            '#' if self.flags.verbose => {
                self.scanner.0 = self.scanner.0.split_once('\n').map_or("", |(_, rest)| rest);
            }
            '\\' => self.translate_escape()?,
            '[' => self.translate_class()?,
            '(' => self.open_group()?,
            ')' => {
                (self.flags, _) = self.open_groups.pop().ok_or("`)` closes no group")?;
                self.write_token(")", true);
            }
            '|' => self.write_token("|", false),
            '.' => self.write_token(if self.flags.dot_all { "(?s:.)" } else { "." }, true),
            '^' => self.write_token(if self.flags.multiline { "(?m:^)" } else { r"\A" }, false),
            '$' if self.flags.multiline => self.write_token("(?m:$)", false),
            '$' if self.subject.ends_with_newline => self.write_token(r"(?=\n?\z)", false),
            '$' => self.write_token(r"\z", false),
            '*' | '+' | '?' => self.write_quantifier(&character.to_string())?,
            '{' => match self.scanner.read_repetition() {
                Some(quantifier) => self.write_quantifier(&quantifier)?,
                None => self.write_atom(r"\{")?,
            },
            _ => self.write_atom(&format_literal(character))?,
        }
        Ok(())
    }

    fn write_token(&mut self, token: &str, is_repeatable: bool) {
        self.output.push_str(token);
        self.is_repeatable = is_repeatable;
    }

    /// Writes a literal, class or backreference, to which case folding applies.
    fn write_atom(&mut self, atom: &str) -> Result<()> {
        if !self.flags.ignore_case {
            self.write_token(atom, true);
        } else if self.subject.has_turkish_i || (self.flags.ascii && !self.subject.is_ascii) {
            return Err("Python's case folding of this non-ASCII input is not supported".into());
        } else {
            self.write_token(&format!("(?i:{atom})"), true);
        }
        Ok(())
    }

    fn write_quantifier(&mut self, quantifier: &str) -> Result<()> {
        if !self.is_repeatable {
            return Err(format!("the quantifier `{quantifier}` has nothing to repeat"));
        }
        let bounds = quantifier.trim_matches(['{', '}']).split(',').filter(|_| quantifier.len() > 1);
        let bounds = bounds.filter(|bound| !bound.is_empty()).map(str::parse::<u32>);
        if !bounds.collect::<std::result::Result<Vec<_>, _>>().is_ok_and(|bounds| bounds.is_sorted()) {
            return Err(format!("the bounds of `{quantifier}` are too large or in descending order"));
        }
        self.write_token(quantifier, false);
        if let Some(modifier) = ["?", "+"].into_iter().find(|modifier| self.scanner.skip_prefix(modifier)) {
            self.output.push_str(modifier);
        }
        Ok(())
    }

    fn translate_escape(&mut self) -> Result<()> {
        let letter = self.scanner.read_escaped_char()?;
        if let Some(number) = self.scanner.read_group_number(letter) {
            return self.write_backreference(&number);
        }
        match letter {
            'A' => self.write_token(r"\A", false),
            'Z' | 'z' => self.write_token(r"\z", false),
            'b' | 'B' if self.subject.is_ascii => self.write_token(&format!("\\{letter}"), false),
            'b' | 'B' => {
                let word = self.parse_escape('w')?.format_item();
                let (after_word, after_other) = if letter == 'b' { ('!', '=') } else { ('=', '!') };
                let boundary =
                    format!("(?:(?<={word})(?{after_word}{word})|(?<!{word})(?{after_other}{word}))");
                self.write_token(&boundary, false);
            }
            _ => {
                let item = self.parse_escape(letter)?;
                self.write_atom(&item.format_item())?;
            }
        }
        Ok(())
    }

    fn write_backreference(&mut self, reference: &str) -> Result<()> {
        let index = self.groups.get_index(reference)?;
        if index == 0 || self.open_groups.iter().any(|(_, open_index)| *open_index == Some(index)) {
            return Err(format!("the group `{reference}` is referenced before it is closed"));
        }
        self.write_atom(&format!("(?:\\{index})"))
    }

    /// Parses the escapes that are valid both inside and outside a character class.
    fn parse_escape(&mut self, letter: char) -> Result<ClassItem> {
        let is_ascii = self.flags.ascii || self.subject.is_ascii;
        let select_class = |ascii, unicode| ClassItem::Class(if is_ascii { ascii } else { unicode });
        Ok(match letter {
            'd' => select_class("[0-9]", r"[\d]"),
            'D' => select_class("[^0-9]", r"[^\d]"),
            'w' => select_class("[0-9A-Za-z_]", r"[\p{L}\p{N}_]"),
            'W' => select_class("[^0-9A-Za-z_]", r"[^\p{L}\p{N}_]"),
            's' if self.flags.ascii => ClassItem::Class(r"[\t-\r\x20]"),
            'S' if self.flags.ascii => ClassItem::Class(r"[^\t-\r\x20]"),
            's' => select_class(r"[\t-\r\x1c-\x20]", r"[\s\x1c-\x1f]"),
            'S' => select_class(r"[^\t-\r\x1c-\x20]", r"[^\s\x1c-\x1f]"),
            'x' => ClassItem::Literal(self.read_code_point(letter, 2)?),
            'u' => ClassItem::Literal(self.read_code_point(letter, 4)?),
            'U' => ClassItem::Literal(self.read_code_point(letter, 8)?),
            '0'..='9' => ClassItem::Literal(self.scanner.read_octal(letter)?),
            'a'..='z' | 'A'..='Z' => ClassItem::Literal(
                get_control_char(letter).ok_or(format!("the escape `\\{letter}` is not supported"))?,
            ),
            _ => ClassItem::Literal(letter),
        })
    }

    fn read_code_point(&mut self, letter: char, digit_count: usize) -> Result<char> {
        let digits = self.scanner.read_digits(16, digit_count);
        let code_point = u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() == digit_count);
        code_point.and_then(char::from_u32).ok_or(format!("`\\{letter}{digits}` is not a valid code point"))
    }

    fn read_class_item(&mut self) -> Result<ClassItem> {
        match self.scanner.read_char().ok_or("`]` is missing")? {
            '\\' => {
                let letter = self.scanner.read_escaped_char()?;
                self.parse_escape(letter)
            }
            character => Ok(ClassItem::Literal(character)),
        }
    }

    fn translate_class(&mut self) -> Result<()> {
        let opening = if self.scanner.skip_prefix("^") { "[^" } else { "[" };
        let mut members = String::new();
        // `]` is a literal in the first position.
        while members.is_empty() || !self.scanner.skip_prefix("]") {
            let first = self.read_class_item()?;
            members.push_str(&first.format_item());
            if self.scanner.0.starts_with("-]") || !self.scanner.skip_prefix("-") {
                continue;
            }
            match (first, self.read_class_item()?) {
                (ClassItem::Literal(first), ClassItem::Literal(last)) if first <= last => {
                    members.extend(["-", &format_literal(last)]);
                }
                _ => return Err("a character range needs two characters in ascending order".into()),
            }
        }
        self.write_atom(&format!("{opening}{members}]"))
    }

    fn open_group(&mut self) -> Result<()> {
        let outer_flags = self.flags;
        let mut index = None;
        let mut opening = "(".to_owned();
        if self.scanner.skip_prefix("?#") {
            self.scanner.read_until(')')?;
            return Ok(());
        } else if self.scanner.skip_prefix("?P=") {
            let name = self.scanner.read_until(')')?;
            return self.write_backreference(name);
        } else if self.scanner.skip_prefix("?P<") {
            index = Some(self.add_named_group()?);
        } else if self.scanner.skip_prefix("?(") {
            opening = format!("(?({})", self.groups.get_index(self.scanner.read_until(')')?)?);
        } else if let Some(kind) =
            ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.scanner.skip_prefix(kind))
        {
            opening.push_str(kind);
        } else if self.scanner.skip_prefix("?") {
            if self.read_flags()? == ')' {
                let is_at_start = self.output.is_empty();
                return is_at_start.then_some(()).ok_or("global flags must be at the start".into());
            }
            opening.push_str("?:");
        } else {
            self.groups.count += 1;
            index = Some(self.groups.count);
        }
        self.open_groups.push((outer_flags, index));
        self.write_token(&opening, false);
        Ok(())
    }

    fn add_named_group(&mut self) -> Result<usize> {
        let name = self.scanner.read_until('>')?;
        let is_identifier = name.starts_with(|first: char| !first.is_numeric())
            && name.chars().all(|character| character.is_alphanumeric() || character == '_');
        self.groups.count += 1;
        if !is_identifier || self.groups.indexes.insert(name.to_owned(), self.groups.count).is_some() {
            return Err(format!("the group name `{name}` is not a unique identifier"));
        }
        Ok(self.groups.count)
    }

    /// Applies the flags after `(?`, and returns their terminator, `)` or `:`.
    fn read_flags(&mut self) -> Result<char> {
        let mut is_enabled = true;
        loop {
            match self.scanner.read_char().ok_or("`)` is missing")? {
                'i' => self.flags.ignore_case = is_enabled,
                'm' => self.flags.multiline = is_enabled,
                's' => self.flags.dot_all = is_enabled,
                'x' => self.flags.verbose = is_enabled,
                letter @ ('a' | 'u') if is_enabled => self.flags.ascii = letter == 'a',
                '-' if is_enabled => is_enabled = false,
                ')' if is_enabled => return Ok(')'),
                ':' => return Ok(':'),
                other => return Err(format!("`{other}` after `(?` is not a flag or group type of Python")),
            }
        }
    }
}

pub enum ReplacementPart {
    Literal(char),
    Group(usize),
}

/// Parses the replacement string of `re.sub`.
pub fn parse_replacement(replacement: &str, groups: &Groups) -> Result<Vec<ReplacementPart>> {
    use ReplacementPart::{Group, Literal};
    let mut scanner = Scanner(replacement);
    let mut parts = Vec::new();
    while let Some(character) = scanner.read_char() {
        if character != '\\' {
            parts.push(Literal(character));
            continue;
        }
        let letter = scanner.read_escaped_char()?;
        if let Some(number) = scanner.read_group_number(letter) {
            parts.push(Group(groups.get_index(&number)?));
            continue;
        }
        match letter {
            'g' if scanner.skip_prefix("<") => parts.push(Group(groups.get_index(scanner.read_until('>')?)?)),
            '0'..='7' => parts.push(Literal(scanner.read_octal(letter)?)),
            'a'..='z' | 'A'..='Z' => {
                let control =
                    get_control_char(letter).ok_or(format!("`\\{letter}` is not a valid escape"))?;
                parts.push(Literal(control));
            }
            '\\' => parts.push(Literal('\\')),
            _ => parts.extend([Literal('\\'), Literal(letter)]),
        }
    }
    Ok(parts)
}
