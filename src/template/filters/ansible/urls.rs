//! URL filters and tests with the results of Python's `urllib.parse`.
//!
//! The `url` crate is not used, since it normalizes the components and rejects relative URLs.

use std::net::Ipv6Addr;

use minijinja::{Environment, Error, State};

use crate::template::filters::operands::{collect_list, require_string};
use crate::template::runtime::arguments::{bind_arguments, register_filter, register_test};
use crate::template::runtime::containers::create_dict;
use crate::template::runtime::errors::create_error;
use crate::template::runtime::types::JinjaValue;

pub fn register_filters(environment: &mut Environment) {
    register_filter(environment, "urlsplit", split_url);
    register_filter(environment, "urldecode", |state, value, arguments| {
        bind_arguments(arguments, [])?;
        let encoded = require_string(state, value)?.replace('+', " ");
        Ok(percent_encoding::percent_decode_str(&encoded).decode_utf8_lossy().as_ref().into())
    });
    for (name, requires_host) in [("uri", false), ("url", true)] {
        register_test(environment, name, move |state, value, arguments| {
            let [schemes] = bind_arguments(arguments, ["schemes"])?;
            let schemes = schemes.get_non_null().map_or(Ok(Vec::new()), |list| collect_list(state, list))?;
            Ok(parse_url(require_string(state, value)?).is_ok_and(|url| {
                (schemes.is_empty() || schemes.contains(&url.scheme.as_str().into()))
                    && (!requires_host || !url.netloc.is_empty() || url.scheme == "file")
            }))
        });
    }
    register_test(environment, "urn", |state, value, arguments| {
        bind_arguments(arguments, [])?;
        Ok(parse_url(require_string(state, value)?).is_ok_and(|url| url.scheme == "urn"))
    });
}

struct UrlComponents {
    scheme: String,
    netloc: String,
    path: String,
    query: String,
    fragment: String,
}

fn parse_url(url: &str) -> Result<UrlComponents, Error> {
    let url = url.trim_start_matches(|character| character <= ' ').replace(['\t', '\r', '\n'], "");
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
    };
    let (scheme, rest) = url.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", &url));
    let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (netloc, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    let bracketed_host = netloc.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    let address = bracketed_host.and_then(|(host, _)| host.split('%').next()?.parse::<Ipv6Addr>().ok());
    if netloc.contains(['[', ']']) && address.is_none() {
        return Err(create_error("the brackets in the URL do not enclose an IPv6 address"));
    }
    Ok(UrlComponents {
        scheme: scheme.to_lowercase(),
        netloc: netloc.to_owned(),
        path: path.to_owned(),
        query: query.to_owned(),
        fragment: fragment.to_owned(),
    })
}

fn split_url(state: &mut State, value: &JinjaValue, arguments: &[JinjaValue]) -> Result<JinjaValue, Error> {
    let [component] = bind_arguments(arguments, ["query"])?;
    let url = parse_url(require_string(state, value)?)?;
    let (user_info, authority) =
        url.netloc.rsplit_once('@').map_or((None, &*url.netloc), |(user_info, rest)| (Some(user_info), rest));
    let (host, port) = match authority.split_once('[').and_then(|(_, rest)| rest.split_once(']')) {
        Some((host, rest)) => (host, rest.split_once(':').map_or("", |(_, port)| port)),
        None => authority.split_once(':').unwrap_or((authority, "")),
    };
    let port_number = port.parse::<u16>().ok().filter(|_| !port.starts_with('+'));
    if port_number.is_none() && !port.is_empty() {
        return Err(create_error(format!("the port `{port}` is not a number from 0 to 65535")));
    }
    // An IPv6 zone identifier is case-sensitive.
    let (address, zone) = host.split_at(host.find('%').unwrap_or(host.len()));
    let components: [(&str, JinjaValue); 9] = [
        ("fragment", url.fragment.into()),
        ("hostname", (!host.is_empty()).then(|| address.to_lowercase() + zone).into()),
        ("netloc", url.netloc.as_str().into()),
        ("password", user_info.and_then(|info| info.split_once(':')).map(|(_, password)| password).into()),
        ("path", url.path.into()),
        ("port", port_number.into()),
        ("query", url.query.into()),
        ("scheme", url.scheme.into()),
        ("username", user_info.and_then(|info| info.split(':').next()).into()),
    ];
    let Some(requested) = component.get_string()?.filter(|name| !name.is_empty()) else {
        return Ok(create_dict(components.map(|(name, value)| (name.into(), value))));
    };
    let selected = components.into_iter().find(|(name, _)| *name == requested);
    selected
        .map(|(_, value)| value)
        .ok_or_else(|| create_error(format!("`{requested}` is not a URL component")))
}
