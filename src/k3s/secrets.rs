//! Assigns tokens to members.

use serde::Serialize;

use super::{Cluster, Member};

const TOKEN_FILE: &str = "/etc/rancher/k3s/token";
const AGENT_TOKEN_FILE: &str = "/etc/rancher/k3s/agent-token";

/// A token file that the runner writes.
#[derive(Debug, Serialize)]
pub struct SecretFile<'a> {
    /// `token` or `agent-token`.
    pub name: &'static str,
    pub path: &'a str,
    /// The k3s key that names the file.
    #[serde(skip)]
    pub key: &'static str,
}

impl Cluster<'_> {
    pub(super) fn has_agent_token(&self) -> bool {
        self.get_prime().has_agent_token()
    }

    /// Returns the `token` option for `config.yaml`, if the inventory defines the token.
    pub(super) fn get_inline_token<'s>(&'s self, member: &'s Member) -> Option<&'s str> {
        let uses_agent_token = !member.is_server() && member.config.get_string("token-file").is_none();
        match member.config.get_string("token") {
            None if uses_agent_token => self.get_prime().config.get_string("agent-token"),
            token => token,
        }
    }

    pub(super) fn list_secret_files<'s>(&'s self, member: &'s Member) -> Vec<SecretFile<'s>> {
        let create_file = |key, name, default| SecretFile {
            key,
            name,
            path: member.config.get_string(key).unwrap_or(default),
        };
        let mut files = Vec::new();
        if self.get_inline_token(member).is_none() {
            files.push(if !member.is_server() && self.has_agent_token() {
                create_file("token-file", "agent-token", AGENT_TOKEN_FILE)
            } else {
                create_file("token-file", "token", TOKEN_FILE)
            });
        }
        if member.is_server() && self.has_agent_token() && member.config.get_string("agent-token").is_none() {
            files.push(create_file("agent-token-file", "agent-token", AGENT_TOKEN_FILE));
        }
        files
    }
}
