//! Filters that encode, hash, quote or comment out a string.

use base64::Engine as _;
use base64::engine::GeneralPurpose;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use minijinja::{Environment, Error, State};
use sha2::Digest;
use uuid::Uuid;

use crate::template::filters::operands::{format_value, require_string};
use crate::template::runtime::arguments::{Argument, bind_arguments, register_filter};
use crate::template::runtime::errors::{check_not_null, create_error};
use crate::template::runtime::strings::{charge_bytes, repeat_string};
use crate::template::runtime::types::JinjaValue;

const ANSIBLE_UUID_NAMESPACE: &str = "361e6d51-faec-444a-9079-341386da8e2e";

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "b64encode", encode_base64);
    register_filter(environment, "b64decode", decode_base64);
    register_filter(environment, "hash", |state, value, arguments| {
        let [hashtype] = bind_arguments(arguments, ["hashtype"])?;
        compute_digest(&format_value(state, value)?, hashtype.get_string()?.unwrap_or("sha1"))
    });
    for (name, algorithm) in [("md5", "md5"), ("sha1", "sha1"), ("checksum", "sha1")] {
        register_filter(environment, name, move |state, value, arguments| {
            bind_arguments(arguments, [])?;
            compute_digest(&format_value(state, value)?, algorithm)
        });
    }
    register_filter(environment, "to_uuid", build_uuid);
    register_filter(environment, "quote", quote_shell_word);
    register_filter(environment, "comment", format_comment);
    register_filter(environment, "split", |state, value, arguments| {
        require_string(state, value)?;
        value.call_method(state, "split", arguments)
    });
}

enum Encoding {
    Utf8,
    Utf16LittleEndian,
}

fn bind_base64_arguments(arguments: &[JinjaValue]) -> Result<(Encoding, GeneralPurpose), Error> {
    let [encoding, urlsafe] = bind_arguments(arguments, ["encoding", "urlsafe"])?;
    let name = encoding.get_string()?.unwrap_or("utf-8");
    let encoding = match name.to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" => Encoding::Utf8,
        "utf16le" => Encoding::Utf16LittleEndian,
        _ => return Err(create_error(format!("`encoding` is `{name}`; expected utf-8 or utf-16-le"))),
    };
    Ok((encoding, if urlsafe.get_bool(false) { BASE64_URL_SAFE } else { BASE64_STANDARD }))
}

fn encode_base64(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let (encoding, engine) = bind_base64_arguments(arguments)?;
    let bytes = match (value.as_bytes().filter(|_| value.as_str().is_none()), encoding) {
        (Some(bytes), _) => bytes.to_vec(),
        (None, Encoding::Utf8) => format_value(state, value)?.into_bytes(),
        (None, Encoding::Utf16LittleEndian) => {
            format_value(state, value)?.encode_utf16().flat_map(u16::to_le_bytes).collect()
        }
    };
    Ok(engine.encode(bytes).into())
}

fn decode_base64(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let (encoding, engine) = bind_base64_arguments(arguments)?;
    let digits: String = format_value(state, value)?.split_whitespace().collect();
    let bytes =
        engine.decode(digits).map_err(|cause| create_error(format!("the input is not base64: {cause}")))?;
    let decoded = match encoding {
        Encoding::Utf8 => {
            String::from_utf8(bytes).map_err(|_| create_error("the decoded bytes are not UTF-8 text"))
        }
        Encoding::Utf16LittleEndian => {
            String::from_utf16le(&bytes).map_err(|_| create_error("the decoded bytes are not UTF-16 text"))
        }
    };
    decoded.map(JinjaValue::from)
}

fn compute_digest(input: &str, algorithm: &str) -> Result<JinjaValue, Error> {
    let digest = match algorithm.to_lowercase().as_str() {
        "md5" => md5::Md5::digest(input).to_vec(),
        "sha1" => sha1::Sha1::digest(input).to_vec(),
        "sha224" => sha2::Sha224::digest(input).to_vec(),
        "sha256" => sha2::Sha256::digest(input).to_vec(),
        "sha384" => sha2::Sha384::digest(input).to_vec(),
        "sha512" => sha2::Sha512::digest(input).to_vec(),
        _ => {
            let expected = "md5, sha1, sha224, sha256, sha384 or sha512";
            return Err(create_error(format!("`hashtype` is `{algorithm}`; expected {expected}")));
        }
    };
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
}

/// A version 5 UUID.
fn build_uuid(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [namespace] = bind_arguments(arguments, ["namespace"])?;
    let namespace = Uuid::parse_str(namespace.get_string()?.unwrap_or(ANSIBLE_UUID_NAMESPACE))
        .map_err(|cause| create_error(format!("`namespace` is not a UUID: {cause}")))?;
    check_not_null(state, value)?;
    Ok(Uuid::new_v5(&namespace, format_value(state, value)?.as_bytes()).to_string().into())
}

/// Quotes as Python's `shlex.quote`. The `shlex` crate quotes other characters, in another style.
fn quote_shell_word(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    bind_arguments(arguments, [])?;
    let word = if value.is_none() { String::new() } else { format_value(state, value)? };
    if word.contains('\0') {
        return Err(create_error("a shell word cannot contain a NUL character"));
    }
    let is_safe = |character: char| character.is_ascii_alphanumeric() || "_@%+=:,./-".contains(character);
    if !word.is_empty() && word.chars().all(is_safe) {
        return Ok(word.into());
    }
    Ok(format!("'{}'", word.replace('\'', r#"'"'"'"#)).into())
}

/// `line` repeated as often as the argument `count` says, by default once.
fn repeat_line(state: &State, line: &str, count: &Argument) -> Result<String, Error> {
    repeat_string(state, line, count.get_integer()?.unwrap_or(1).max(0) as usize)
}

fn format_comment(
    state: &mut State,
    value: &JinjaValue,
    arguments: &[JinjaValue],
) -> Result<JinjaValue, Error> {
    let names = [
        "style",
        "decoration",
        "beginning",
        "end",
        "newline",
        "prefix",
        "prefix_count",
        "postfix",
        "postfix_count",
    ];
    let [style, decoration, beginning, end, newline, prefix, prefix_count, postfix, postfix_count] =
        bind_arguments(arguments, names)?;
    let (style_beginning, style_decoration, style_end) = match style.get_string()?.unwrap_or("plain") {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        other => {
            return Err(create_error(format!(
                "`style` is `{other}`; expected plain, erlang, c, cblock or xml"
            )));
        }
    };
    let get_option = |argument: &Argument, default: &str| match argument.get_value() {
        Some(_) => argument.require_string().map(str::to_owned),
        None => Ok(default.to_owned()),
    };
    let newline = get_option(&newline, "\n")?;
    if newline.is_empty() {
        return Err(create_error("`newline` is empty"));
    }
    let decoration = get_option(&decoration, style_decoration)?;
    let bare_decoration = decoration.trim_end();
    let body = require_string(state, value)?;
    charge_bytes(state, (body.matches(&newline).count() + 1) * decoration.len())?;
    let body = decoration.clone() + &body.replace(&newline, &format!("{newline}{decoration}"));

    let mut comment = get_option(&beginning, style_beginning)?;
    if !comment.is_empty() {
        comment.push_str(&newline);
    }
    let prefix = get_option(&prefix, bare_decoration)?;
    let prefix_line = if prefix.is_empty() || prefix == newline { prefix } else { prefix + &newline };
    comment += &repeat_line(state, &prefix_line, &prefix_count)?;
    comment += &body.replace(&format!("{decoration}{newline}"), &format!("{bare_decoration}{newline}"));
    comment +=
        &repeat_line(state, &format!("{newline}{}", get_option(&postfix, bare_decoration)?), &postfix_count)?;
    let end = get_option(&end, style_end)?;
    if !end.is_empty() {
        comment.extend([newline, end]);
    }
    Ok(comment.into())
}
