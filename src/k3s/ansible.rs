//! Renders `inventory.yml`, the inventory for the k3s-ansible playbooks.

use bumpalo::Bump;
use serde_json::{Map, Value as Json, json};

use super::ansible_tokens::AGENT_TOKEN_ASSERTION;
use super::node_files::encode_yaml;
use super::plan::get_source_path;
use super::ranges::{PODS, SERVICES, join_with_commas};
use super::{Cluster, Datastore, Member, Role};
use crate::value::Value;

const GROUP_NAMES: [&str; 5] = ["all", "ungrouped", "k3s_cluster", "server", "agent"];

impl Cluster<'_> {
    pub fn render_ansible_inventory(&self) -> Vec<u8> {
        let arena = &Bump::new();
        let prime = self.get_prime();
        // The role's firewall tasks read the ranges from this variable on agents too.
        let ranges = json!({PODS: join_with_commas(&self.ranges.pods), SERVICES: join_with_commas(&self.ranges.services)});
        let variables = json!({
            "k3s_version": prime.release.version,
            "api_endpoint": self.endpoint.host,
            "api_port": self.endpoint.port,
            "use_external_database": self.datastore == Datastore::External,
            "server_config_yaml": encode_yaml(Value::from_serialize(arena, &ranges)),
        });
        let build_group = |members: &[Member], variables: Map<String, Json>| {
            let hosts: Map<_, _> = members
                .iter()
                .map(|member| (get_host_name(member), self.build_host_variables(arena, member)))
                .collect();
            if variables.is_empty() {
                json!({"hosts": hosts})
            } else {
                json!({"hosts": hosts, "vars": variables})
            }
        };
        // The first host of `server` initializes the cluster.
        let (servers, agents) = self.members.split_at(self.server_count);
        let [server_variables, agent_variables] = self.build_token_group_variables();
        let children = json!({"server": build_group(servers, server_variables), "agent": build_group(agents, agent_variables)});
        let inventory = json!({"k3s_cluster": {"children": children, "vars": variables}});
        encode_yaml(Value::from_serialize(arena, &inventory)).into_bytes()
    }

    fn build_host_variables(&self, arena: &Bump, member: &Member) -> Json {
        let mut config = self.build_config(arena, member);
        // The role distributes the token itself; k3s would block until these files exist.
        config.retain(|key, _| !matches!(*key, "token-file" | "agent-token-file"));
        let mut host = json!({"ansible_host": self.get_connect_address(member)});
        if let Some(user) = member.login.user {
            host["ansible_user"] = user.into();
        }
        if let Some(port) = member.login.port {
            host["ansible_port"] = port.into();
        }
        if let Some(registries) = &member.registries {
            host["registries_config_yaml"] = escape_jinja(&encode_yaml(registries.value)).into();
            // The role writes them to k3s's default path.
            config.shift_remove("private-registry");
        }
        // The role reads the token from this directory, writes manifests to it, and passes it to agents as a flag.
        if let Some(directory) = member.config.get_string("data-dir") {
            host["k3s_server_location"] = escape_jinja(directory).into();
        }
        if member.release.version != self.get_prime().release.version {
            host["k3s_version"] = member.release.version.into();
        }
        if let Some(url) = member.release.get_mirror_url() {
            host["extra_install_envs"] = json!({"INSTALL_K3S_ARTIFACT_URL": escape_jinja(url)});
        }
        let (variable, token_key) = if member.is_server() {
            ("server_config_yaml", "agent-token")
        } else {
            ("agent_config_yaml", "token")
        };
        let mut text = escape_jinja(&encode_yaml(Value::new_map(arena, config)));
        if self.list_secret_files(member).iter().any(|file| file.name == "agent-token") {
            text += &format!("{token_key}: {{{{ agent_token | mandatory | string | to_json }}}}\n");
        }
        if !member.is_server() && self.has_agent_token() {
            self.set_agent_token_variables(&mut host, member);
            // Repeated here, because the user may override `extra_agent_args`.
            text += AGENT_TOKEN_ASSERTION;
        }
        host[variable] = text.into();
        if member.membership.get_role() == Role::Prime {
            let manifest_paths =
                member.manifests.iter().map(|manifest| self.get_manifest_path(manifest.name));
            let nodes = self.iter_members_with_restricted_labels().filter(|_| self.has_node_manifests());
            let paths = manifest_paths.chain(nodes.map(|node| self.get_node_manifest_path(node)));
            let sources: Vec<String> = paths
                .map(|path| {
                    format!("{{{{ inventory_dir }}}}/{}", escape_jinja(&get_source_path(member, &path)))
                })
                .collect();
            if !sources.is_empty() {
                host["extra_manifests"] = sources.into();
            }
        }
        host
    }
}

/// Appends `_` to a node name that equals a group name, which Ansible would warn about.
fn get_host_name(member: &Member) -> String {
    let node = member.membership.node;
    if GROUP_NAMES.contains(&node) { format!("{node}_") } else { node.to_owned() }
}

/// Returns a template that renders as `text`, since Ansible expands all inventory variables.
pub(super) fn escape_jinja(text: &str) -> String {
    let has_template_syntax = ["{{", "{%", "{#", "#jinja2:"].iter().any(|delimiter| text.contains(delimiter));
    if has_template_syntax {
        text.replace('{', "{{ '{' }}").replace('#', "{{ '#' }}")
    } else {
        text.to_owned()
    }
}
