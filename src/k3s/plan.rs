//! Renders `plan.json`: the ordered steps that bring a cluster to its declared state.
//!
//! The plan contains no secrets. `docs/k3s-plan.md` documents its schema.

use std::collections::BTreeMap;
use std::net::IpAddr;

use bumpalo::Bump;
use foldhash::HashSet;
use serde::Serialize;

use super::kubectl::{build_delete_command, build_drain_command, build_kubectl_command, build_prune_command};
use super::labels::{self, Labels};
use super::login::Login;
use super::node_files::get_registries_path;
use super::ports::{PeerGroups, PortRule};
use super::release::Download;
use super::secrets::SecretFile;
use super::{Cluster, Datastore, Member, PlannedFiles, Precondition, Property, Role};
use crate::engine::node_files::NodeFile;
use crate::value::Value;
use crate::value::encode::Encoder;

/// A runner of format 1 would ignore `preconditions`, `login` and `join`.
const PLAN_FORMAT_VERSION: u32 = 2;
const WAIT_TIMEOUT_SECONDS: u32 = 300;
/// Path prefixes of k3s's configuration, systemd units and environment files.
const RESTART_PATH_PREFIXES: [&str; 4] =
    ["/etc/rancher/k3s/", "/etc/systemd/system/k3s", "/etc/default/k3s", "/etc/sysconfig/k3s"];

/// A file of a node, without its content.
#[derive(Clone, Debug)]
pub struct PlannedFile {
    pub path: String,
    pub mode: u32,
}

impl From<NodeFile> for PlannedFile {
    fn from(file: NodeFile) -> Self {
        Self { path: file.path, mode: file.mode }
    }
}

#[derive(Serialize)]
struct Plan<'c> {
    format: u32,
    cluster: &'c str,
    datastore: Datastore,
    endpoint: String,
    peers: PeerGroups<'c>,
    /// For each precondition, what to do if it is violated.
    procedures: BTreeMap<Property, &'static str>,
    steps: Vec<Step<'c>>,
}

#[derive(Serialize)]
struct Step<'c> {
    host: &'c str,
    address: IpAddr,
    login: Login<'c>,
    role: Role,
    #[serde(flatten)]
    action: Action<'c>,
    files: Vec<File>,
    wait: Vec<Wait<'c>>,
}

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum Action<'c> {
    Install {
        node_name: &'c str,
        version: &'c str,
        download: Box<Download>,
        unit: &'static str,
        command: [&'static str; 2],
        preconditions: Vec<Precondition>,
        guard: Option<Guard>,
        join: Option<JoinProbe>,
        secrets: Vec<SecretFile<'c>>,
        ports: Vec<PortRule>,
    },
    Label {
        node_name: &'c str,
        labels: &'c Labels<'c>,
        /// `None` if a Node manifest sets the labels.
        command: Option<Vec<String>>,
    },
    /// Needed because a kubelet applies `node-taint` only at its first registration.
    Taint {
        node_name: &'c str,
        command: Vec<String>,
    },
    /// Removes the labels and taints that left the inventory.
    Prune {
        node_name: &'c str,
        command: Vec<String>,
    },
    Drain {
        node_name: &'c str,
        command: Vec<String>,
    },
    Delete {
        node_name: &'c str,
        command: Vec<String>,
    },
    /// Stops and disables `unit`, if the host is reachable.
    Stop {
        node_name: &'c str,
        unit: &'static str,
    },
}

/// Before the first start of k3s, the runner must wait until `url` responds to the joining node.
/// A server exits if it cannot reach its `server` URL.
#[derive(Serialize)]
struct JoinProbe {
    url: String,
    timeout_seconds: u32,
}

/// The runner must stop if `data` is absent and one of `servers` responds, because the prime would
/// initialize a second cluster.
#[derive(Serialize)]
struct Guard {
    data: String,
    servers: Vec<String>,
}

#[derive(Serialize)]
struct File {
    path: String,
    /// Relative to the plan.
    source: String,
    mode: String,
    /// Whether k3s reads it only when it starts.
    restart: bool,
}

/// A command to repeat until it succeeds.
#[derive(Serialize)]
struct Wait<'c> {
    host: &'c str,
    command: Vec<String>,
    timeout_seconds: u32,
}

/// Returns the rendered file for `path` on `member`, relative to the plan's directory.
pub fn get_source_path(member: &Member, path: &str) -> String {
    format!("../../files/{}{path}", member.membership.node)
}

impl Cluster<'_> {
    /// Renders `plan.json`. `planned_files` must have an entry for every member.
    pub fn render_plan(&self, planned_files: &PlannedFiles) -> Vec<u8> {
        let arena = Bump::new();
        // The `label` steps copy the Node manifests, after all nodes have joined.
        let mut node_manifest_paths = HashSet::default();
        if self.has_node_manifests() {
            let members = self.iter_members_with_restricted_labels();
            node_manifest_paths.extend(members.map(|member| self.get_node_manifest_path(member)));
        }
        let mut steps = Vec::new();
        let api_server = self.get_api_server();
        for member in &self.members {
            let files = planned_files[member.membership.node].iter();
            let files = files.filter(|file| !node_manifest_paths.contains(&file.path));
            steps.push(self.build_install_step(&arena, member, files));
            // etcd accepts no new member while another is down, so servers leave as early as possible.
            if member.membership.node == api_server.membership.node {
                let absent_servers = self.absent_members.iter().filter(|absent| absent.is_server());
                steps.extend(absent_servers.flat_map(|server| self.build_removal_steps(server)));
            }
        }
        // Agents leave after the new ones have joined, which take over their pods.
        let absent_agents = self.absent_members.iter().filter(|absent| !absent.is_server());
        steps.extend(absent_agents.flat_map(|agent| self.build_removal_steps(agent)));
        let named_members = self.members.iter().filter(|member| member.has_known_node());
        steps.extend(named_members.clone().map(|member| self.build_prune_step(member)));
        steps.extend(self.iter_members_with_restricted_labels().map(|member| self.build_label_step(member)));
        let tainted_members = named_members.filter(|member| !member.taints.is_empty());
        steps.extend(tainted_members.map(|member| self.build_taint_step(member)));

        let preconditions = self.get_servers().iter().flat_map(|server| self.list_preconditions(server));
        let procedures =
            preconditions.map(|Precondition { property, .. }| (property, property.get_procedure()));
        let plan = Plan {
            format: PLAN_FORMAT_VERSION,
            cluster: self.name,
            datastore: self.datastore,
            endpoint: self.endpoint.to_url(),
            peers: self.build_peer_groups(),
            procedures: procedures.collect(),
            steps,
        };
        Encoder::Json.to_bytes(Value::from_serialize(&arena, &plan).assume_masked())
    }

    fn build_step<'c>(
        &self,
        host: &'c Member,
        action: Action<'c>,
        files: Vec<File>,
        wait: Vec<Wait<'c>>,
    ) -> Step<'c> {
        Step {
            host: host.membership.node,
            address: self.get_connect_address(host),
            login: host.login,
            role: host.membership.get_role(),
            action,
            files,
            wait,
        }
    }

    fn build_install_step<'c, 'f>(
        &'c self,
        arena: &Bump,
        member: &'c Member,
        files: impl Iterator<Item = &'f PlannedFile>,
    ) -> Step<'c> {
        let config = self.build_config(arena, member);
        let settings =
            config.values().flat_map(|value| value.as_items().iter().map(|item| item.value).chain([*value]));
        let referenced_paths: HashSet<&str> =
            settings.filter_map(|value| value.as_str()?.rsplit('=').next()).collect();
        let runtime_config_prefix = member.config.get_data_path("agent/etc/");
        let describe_file = |PlannedFile { path, mode }: &PlannedFile| File {
            path: path.clone(),
            source: get_source_path(member, path),
            mode: format!("{mode:04o}"),
            restart: RESTART_PATH_PREFIXES
                .iter()
                .chain([&&*runtime_config_prefix])
                .any(|prefix| path.starts_with(prefix))
                || path == get_registries_path(member)
                || referenced_paths.contains(path.as_str()),
        };
        let mode = if member.is_server() { "server" } else { "agent" };
        let create_join_probe =
            |url| JoinProbe { url: format!("{url}/ping"), timeout_seconds: WAIT_TIMEOUT_SECONDS };
        let action = Action::Install {
            node_name: &member.name,
            version: member.release.version,
            download: Box::new(member.release.get_download()),
            unit: member.get_unit(),
            command: ["k3s", mode],
            preconditions: self.list_preconditions(member),
            guard: self.build_guard(member),
            join: self.get_join_url(member).map(create_join_probe),
            secrets: self.list_secret_files(member),
            ports: self.list_port_rules(member),
        };
        self.build_step(member, action, files.map(describe_file).collect(), self.build_waits(member))
    }

    fn build_guard(&self, member: &Member) -> Option<Guard> {
        (member.membership.get_role() == Role::Prime && self.datastore == Datastore::Etcd).then(|| Guard {
            data: member.config.get_data_path("server/db/etcd/member"),
            servers: self.get_servers()[1..]
                .iter()
                .chain(self.absent_members.iter().filter(|absent| absent.is_server()))
                .map(|server| format!("{}/ping", self.get_server_url(server)))
                .collect(),
        })
    }

    /// Returns the first server that runs an API server.
    fn get_api_server(&self) -> &Member<'_> {
        self.get_servers().iter().find(|server| server.serves_api()).unwrap_or(self.get_prime())
    }

    fn build_waits<'c>(&'c self, member: &'c Member) -> Vec<Wait<'c>> {
        let queried_server = if member.is_server() { member } else { self.get_api_server() };
        // On the first run, an etcd-only server may start before any API server.
        if !queried_server.serves_api() {
            return Vec::new();
        }
        let node = format!("node/{}", member.name);
        let build_wait_command = |condition: &str| {
            build_kubectl_command(["wait", &node, &format!("--for={condition}"), "--timeout=5s"])
        };
        let version = format!("jsonpath={{.status.nodeInfo.kubeletVersion}}={}", member.release.version);
        // Another CNI may be installed after the plan runs, and no node is Ready without one.
        let has_cni = self.get_prime().config.get_flannel_backend() != "none";
        let commands = [
            member.is_server().then(|| build_kubectl_command(["get", "--raw=/readyz"])),
            member.has_known_node().then(|| build_wait_command(&version)),
            (member.has_known_node() && has_cni).then(|| build_wait_command("condition=Ready")),
        ];
        let create_wait = |command| Wait {
            host: queried_server.membership.node,
            command,
            timeout_seconds: WAIT_TIMEOUT_SECONDS,
        };
        commands.into_iter().flatten().map(create_wait).collect()
    }

    fn build_label_step<'c>(&'c self, member: &'c Member) -> Step<'c> {
        let labels = &member.restricted_labels;
        let create_action = |command| Action::Label { node_name: &member.name, labels, command };
        if self.has_node_manifests() {
            let path = self.get_node_manifest_path(member);
            let file = File {
                source: get_source_path(self.get_prime(), &path),
                path,
                mode: "0600".to_owned(),
                restart: false,
            };
            return self.build_step(self.get_prime(), create_action(None), vec![file], Vec::new());
        }
        let mut command = build_kubectl_command(["label", "--overwrite", "node", &member.name]);
        command.extend(labels::iter_label_pairs(labels));
        self.build_api_step(create_action(Some(command)))
    }

    fn build_taint_step<'c>(&'c self, member: &'c Member) -> Step<'c> {
        let mut command = build_kubectl_command(["taint", "--overwrite", "node", &member.name]);
        command.extend(member.taints.iter().map(ToString::to_string));
        self.build_api_step(Action::Taint { node_name: &member.name, command })
    }

    fn build_prune_step<'c>(&'c self, member: &'c Member) -> Step<'c> {
        self.build_api_step(Action::Prune { node_name: &member.name, command: build_prune_command(member) })
    }

    fn build_removal_steps<'c>(&'c self, member: &'c Member) -> Vec<Step<'c>> {
        let node_name = &member.name;
        let stop = Action::Stop { node_name, unit: member.get_unit() };
        let stop_step = self.build_step(member, stop, Vec::new(), Vec::new());
        if !member.has_known_node() {
            return vec![stop_step];
        }
        let build_delete_step =
            || self.build_api_step(Action::Delete { node_name, command: build_delete_command(member) });
        let mut steps =
            vec![self.build_api_step(Action::Drain { node_name, command: build_drain_command(member) })];
        // Deleting the Node removes the etcd member, which may need that member's vote. The second
        // deletion covers a server that restarted and rejoined before its unit was stopped.
        if self.runs_etcd(member) {
            steps.push(build_delete_step());
        }
        steps.extend([stop_step, build_delete_step()]);
        steps
    }

    /// Builds a step that runs only a command, on a server with an API server.
    fn build_api_step<'c>(&'c self, action: Action<'c>) -> Step<'c> {
        self.build_step(self.get_api_server(), action, Vec::new(), Vec::new())
    }
}
