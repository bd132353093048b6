//! Sets the token variables of `inventory.yml`.
//!
//! k3s-ansible has one variable, `token`, which it writes to servers and agents alike. If agents have
//! their own token, each host group therefore gets a different value for it.

use serde_json::{Map, Value as Json};

use super::ansible::escape_jinja;
use super::{Cluster, Member};

/// Renders as an empty string, or fails the task if a variable of higher precedence replaced an
/// agent's `token`. `mandatory` raises an error that the role's `is defined` tests do not suppress.
pub const AGENT_TOKEN_ASSERTION: &str = "{{ ('' if token == k3s_agent_token else undef()) | mandatory('an \
    extra variable overrides `token` on an agent; pass the server token as `server_token`') }}";
const AGENT_TOKEN_TEMPLATE: &str = "{{ agent_token | mandatory }}";

impl Cluster<'_> {
    /// Returns the variables of the `server` and `agent` groups.
    pub(super) fn build_token_group_variables(&self) -> [Map<String, Json>; 2] {
        let inline_token = self.get_prime().config.get_string("token").map(escape_jinja);
        let (mut server_variables, mut agent_variables) = (Map::new(), Map::new());
        if self.has_agent_token() {
            // If `server_token` is undefined, so is `token`, and the role uses the token that k3s generates.
            let token = inline_token.unwrap_or_else(|| "{{ server_token }}".to_owned());
            server_variables.insert("token".to_owned(), token.into());
            // The install and upgrade roles expand this variable before they write the token.
            agent_variables.insert("extra_agent_args".to_owned(), AGENT_TOKEN_ASSERTION.into());
        } else if let Some(token) = inline_token {
            server_variables.insert("token".to_owned(), token.clone().into());
            agent_variables.insert("token".to_owned(), token.into());
        }
        [server_variables, agent_variables]
    }

    /// Sets `token` in `host`, the variables of `agent`. A host variable overrides all `group_vars`.
    pub(super) fn set_agent_token_variables(&self, host: &mut Json, agent: &Member) {
        let token = self.get_inline_token(agent).map_or(AGENT_TOKEN_TEMPLATE.to_owned(), escape_jinja);
        host["k3s_agent_token"] = token.into();
        host["token"] = "{{ k3s_agent_token }}".into();
    }
}
