//! Reads the SSH user and port with which a runner connects to a node.

use serde::Serialize;

use super::{PARAMETER, get_parameter};
use crate::diagnostic::{Code, Result};
use crate::value::{Field, Value};

pub const USER_PARAMETER: &str = "ansible_user";
pub const PORT_PARAMETER: &str = "ansible_port";

/// The `login` field of a step. `None` leaves the value to the runner's SSH configuration.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Login<'a> {
    pub user: Option<&'a str>,
    pub port: Option<u16>,
}

impl<'a> Login<'a> {
    /// Reads `_k3s:login`, whose keys default to the parameters `ansible_user` and `ansible_port`.
    pub fn from_parameters(parameters: Value<'a>) -> Result<Self> {
        let user = find_login_field(parameters, "user", USER_PARAMETER)?;
        let port = find_login_field(parameters, "port", PORT_PARAMETER)?;
        Ok(Self {
            user: user.as_ref().map(read_user).transpose()?,
            port: port.as_ref().map(read_port).transpose()?,
        })
    }
}

/// Returns the port of the node's SSH server.
pub fn read_ssh_port(parameters: Value) -> Result<u16> {
    let field = find_login_field(parameters, "port", PORT_PARAMETER)?;
    Ok(field.as_ref().map(read_port).transpose()?.unwrap_or(22))
}

/// Returns `_k3s:login:<key>`, or else the top-level `parameter`.
fn find_login_field<'a>(parameters: Value<'a>, key: &str, parameter: &str) -> Result<Option<Field<'a>>> {
    let login = get_parameter(parameters, PARAMETER).read_dict()?.read_optional("login", Field::read_dict)?;
    if let Some(login) = &login {
        login.reject_unknown_keys(&["user", "port"])?;
    }
    let field =
        login.and_then(|login| login.get_field(key)).unwrap_or_else(|| get_parameter(parameters, parameter));
    Ok((field.value != Value::Null).then_some(field))
}

fn read_user<'a>(field: &Field<'a>) -> Result<&'a str> {
    let user = field.read_string()?;
    let is_allowed = |character: char| character.is_alphanumeric() || "-_.@\\".contains(character);
    if !user.is_empty() && !user.starts_with('-') && user.chars().all(is_allowed) {
        return Ok(user);
    }
    let error = field.create_error(Code::K3sValue, "must be a user name");
    Err(error.with_help("the plan expands no template; `_k3s:login:user` overrides `ansible_user`").into())
}

fn read_port(field: &Field) -> Result<u16> {
    parse_port(field.value).ok_or_else(|| {
        let error = field.create_error(Code::K3sValue, "must be a port from 1 to 65535");
        error.with_help("the plan expands no template; `_k3s:login:port` overrides `ansible_port`").into()
    })
}

/// Parses an integer or a string of digits from 1 to 65535.
pub fn parse_port(value: Value) -> Option<u16> {
    let port = match value {
        Value::Int(number) => u16::try_from(number).ok()?,
        _ => value.as_str()?.parse().ok()?,
    };
    (port > 0).then_some(port)
}
