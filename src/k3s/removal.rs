//! Validates the members with `_k3s:state: absent`, which the plan removes from the cluster.

use super::{Cluster, Member, PARAMETER, Role};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result};
use crate::engine::settings::read_choice;
use crate::value::{DictField, Value};

/// Whether the node with `parameters` is to be removed from its cluster.
pub fn is_absent(parameters: Value) -> bool {
    parameters.get_member(PARAMETER).and_then(|k3s| k3s.get_member("state")) == Some(Value::String("absent"))
}

/// Reads `_k3s:state`, and returns whether it is `absent`. Fails for the prime.
pub fn read_is_absent(k3s: &DictField, role: Option<Role>) -> Result<bool> {
    let Some(field) = k3s.get_field("state") else { return Ok(false) };
    let is_absent = read_choice(&field, &[("present", false), ("absent", true)])?;
    if is_absent && role == Some(Role::Prime) {
        let error = field.create_error(Code::K3sPrime, "cannot be `absent` on the prime");
        return Err(error
            .with_help("set `role: prime` on another server, and `role: server` on this one")
            .into());
    }
    Ok(is_absent)
}

impl Cluster<'_> {
    /// Fails if the plan cannot remove `member`, or if removing it would affect another member.
    pub(super) fn validate_absent_member(&self, member: &Member) -> Result<()> {
        let create_error = |message: &str, origin| {
            Diagnostic::new_error(Code::K3sConflict, message)
                .with_origin(member.get_key_origin("state"))
                .with_origin(origin)
        };
        let mut errors: Diagnostics = self.check_duplicate_identities(member).collect();
        if self.is_endpoint(member) {
            let origin = self.get_prime().get_key_origin("api_endpoint");
            errors.push(create_error("an absent node is the cluster's `api_endpoint`", origin));
        }
        for (key, is_conflict) in [("with-node-id", true), ("disable-agent", self.runs_etcd(member))] {
            if is_conflict && member.is_set(key) {
                let message = format!("cannot remove a node with `{key}`: no Node has a predictable name");
                let error = create_error(&message, member.config.get_origin(key));
                errors.push(error.with_help("remove it from the cluster by hand, then delete its file"));
            }
        }
        errors.check_errors()
    }
}
