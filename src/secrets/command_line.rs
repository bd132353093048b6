//! Finds passwords that are separate words: in command lines, netrc files and `key value` settings.

use super::content::is_public_setting;
use super::key_patterns::SecretKeyPatterns;

const QUOTES: [char; 3] = ['"', '\'', ';'];

/// How a program's option takes a password.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Argument {
    /// `-pX` only. `-p X` prompts for the password.
    Attached,
    /// `-p X` or `-pX`.
    Password,
    /// `-u user:X` or `-U user%X`.
    Login,
    /// The last word of the command.
    LastWord,
}

/// The prefixes of the names of programs or subcommands, their options, and the form of the argument.
const PASSWORD_OPTIONS: [(&[&str], &[&str], Argument); 11] = [
    (&["mysql", "mariadb"], &["-p"], Argument::Attached),
    (&["ipmitool", "sqlcmd", "mosquitto_", "zip", "unzip"], &["-P"], Argument::Password),
    (
        &["sshpass", "mongo", "login", "useradd", "usermod", "racadm", "ipmi-", "ipmipower"],
        &["-p"],
        Argument::Password,
    ),
    (&["redis-cli", "valkey-cli"], &["-a"], Argument::Password),
    (&["ldap"], &["-w"], Argument::Password),
    (&["slappasswd"], &["-s"], Argument::Password),
    (&["snmp"], &["-c", "-A", "-X"], Argument::Password),
    (&["curl", "etcdctl"], &["--user", "--proxy-user", "-u", "-U"], Argument::Login),
    (&["smbclient", "rpcclient"], &["--user", "-U"], Argument::Login),
    (&["htpasswd"], &["-b", "-nb", "-cb", "-Bb"], Argument::LastWord),
    (&["rabbitmqctl"], &["add_user", "change_password"], Argument::LastWord),
];

/// Appends the passwords in `text` to `passwords`, as slices of `text`.
pub fn collect_passwords<'t>(patterns: &SecretKeyPatterns, text: &'t str, passwords: &mut Vec<&'t str>) {
    if !text.contains([' ', '\t']) {
        return;
    }
    let sets_passwords = text.contains("chpasswd");
    let mut words = Vec::new();
    for line in text.lines() {
        words.extend(line.split_whitespace().filter(|word| *word != "\\"));
        if line.ends_with('\\') {
            continue;
        }
        collect_line_passwords(patterns, &words, sets_passwords, passwords);
        words.clear();
    }
    collect_line_passwords(patterns, &words, sets_passwords, passwords);
}

fn collect_line_passwords<'t>(
    patterns: &SecretKeyPatterns,
    words: &[&'t str],
    sets_passwords: bool,
    passwords: &mut Vec<&'t str>,
) {
    if sets_passwords {
        passwords.extend(words.iter().filter_map(|word| Some(word.split_once(':')?.1)));
    }
    if let ["echo", .., "|", "passwd", "--stdin", _] = words {
        passwords.push(words[words.len() - 5]);
    }
    for command in words.split(|word| ["|", "||", "&&", ";"].contains(word)) {
        collect_program_options(command, passwords);
        passwords
            .extend((1..command.len()).filter_map(|index| find_named_password(patterns, command, index)));
    }
}

/// Returns the password at `index` of `words`, if the words before it name one.
fn find_named_password<'t>(patterns: &SecretKeyPatterns, words: &[&'t str], index: usize) -> Option<&'t str> {
    let name = words[index - 1].trim_matches(QUOTES);
    let value = words[index].trim_matches(QUOTES);
    let follows_word = |word: &str| index >= 2 && words[index - 2].eq_ignore_ascii_case(word);
    let is_key = || {
        name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character))
            && patterns.matches_key(name)
            && !is_public_setting(patterns, name, value)
    };
    let is_password = if name.starts_with('-') {
        let is_switch = value.starts_with('-') || name.starts_with("--no-") || name.starts_with("--ask-");
        value.starts_with("pass:") || (!is_switch && is_key())
    } else if name.eq_ignore_ascii_case("password") && words.len() > 2 {
        // SQL quotes the password, and netrc has a `login` or a `machine` on the same line.
        words[index].starts_with(QUOTES) || ["machine", "default", "login"].contains(&words[0])
    } else if name.eq_ignore_ascii_case("by") {
        follows_word("identified") || words[index].starts_with('\'')
    } else if name == "Bearer" {
        index + 1 == words.len() || follows_word("authorization:") || words[index].ends_with(QUOTES)
    } else if name == "Basic" {
        index >= 2 && words[index - 2].trim_matches(QUOTES).eq_ignore_ascii_case("authorization:")
    } else {
        index == 1 && (words.len() == 2 || words[index].starts_with(QUOTES)) && is_key()
    };
    is_password.then_some(value)
}

/// Collects the arguments of the [`PASSWORD_OPTIONS`] in `command`.
fn collect_program_options<'t>(command: &[&'t str], passwords: &mut Vec<&'t str>) {
    if !command.iter().any(|word| word.starts_with('-') || word.ends_with("rabbitmqctl")) {
        return;
    }
    for (programs, options, argument) in PASSWORD_OPTIONS {
        let is_program = |word: &&str| {
            let name = word.rsplit(['/', '(', '"', '\'', '=', '`']).next().unwrap_or_default();
            programs.iter().any(|program| name.starts_with(program))
        };
        let Some(program_index) = command.iter().position(is_program) else { continue };
        for (index, word) in command.iter().enumerate().skip(program_index + 1) {
            let Some(attached) = options.iter().find_map(|option| word.strip_prefix(option)) else {
                continue;
            };
            let value = if attached.is_empty() { command.get(index + 1).copied() } else { Some(attached) };
            passwords.extend(match argument {
                Argument::Attached => (!attached.is_empty()).then_some(attached),
                Argument::Password => value,
                Argument::Login => value.and_then(|login| Some(login.split_once([':', '%'])?.1)),
                Argument::LastWord => command.last().copied(),
            });
        }
    }
}
