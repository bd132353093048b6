//! Runs an external decryption program.

use std::io::{self, Write};
use std::process::{Command, Output};

/// Runs `command` with the path of a temporary file that contains `ciphertext` as its last argument.
pub fn run_on_ciphertext(command: &mut Command, ciphertext: &str) -> io::Result<Output> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(ciphertext.as_bytes())?;
    command.arg(file.path()).output()
}

/// Returns the error output of a program on one line, without color codes.
pub fn format_stderr(output: &Output) -> String {
    let text = String::from_utf8_lossy(&output.stderr);
    let mut segments = text.split('\u{1b}');
    let mut uncolored = segments.next().unwrap_or_default().to_owned();
    uncolored.extend(segments.map(|segment| segment.split_once('m').map_or("", |(_, rest)| rest)));
    uncolored.split_whitespace().filter(|word| *word != "|").collect::<Vec<_>>().join(" ")
}
