//! Builds the commands that a plan runs on a server.
//!
//! A command that depends on the cluster's state is a constant `sh` script. Values from the
//! inventory are only its positional parameters, so the shell never parses them.

use super::Member;

/// Removes the labels and taints that the Node's annotations list and that `$2` and `$3` do not,
/// then updates the annotations. `kubectl taint` fails on a taint that the Node does not have.
const PRUNE_SCRIPT: &str = r#"set -efu
node=$1
get_field() { k3s kubectl get node "$node" --output="jsonpath=$1"; }
contains_word() { case " $1 " in *" $2 "*) return 0;; *) return 1;; esac; }
old_labels=$(get_field '{.metadata.annotations.reclassify/labels}')
old_taints=$(get_field '{.metadata.annotations.reclassify/taints}')
if [ "$old_labels" = "$2" ] && [ "$old_taints" = "$3" ]; then exit; fi
node_taints=$(get_field '{range .spec.taints[*]}{.key}:{.effect} {end}')
for label in $old_labels; do
  contains_word "$2" "$label" || k3s kubectl label node "$node" -- "$label-"
done
for taint in $old_taints; do
  if contains_word "$node_taints" "$taint"; then
    contains_word "$3" "$taint" || k3s kubectl taint node "$node" -- "$taint-"
  fi
done
k3s kubectl annotate --overwrite node "$node" "reclassify/labels=$2" "reclassify/taints=$3""#;

/// Drains the Node `$1` if it exists. The pods of a dead node never terminate, so it does not wait
/// for a pod that has been terminating for two minutes.
const DRAIN_SCRIPT: &str = r#"set -eu
node=$(k3s kubectl get node "$1" --ignore-not-found --output=name)
[ -z "$node" ] || k3s kubectl drain "$1" --ignore-daemonsets --delete-emptydir-data --skip-wait-for-delete-timeout=120 --timeout=600s"#;

pub fn build_kubectl_command(arguments: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    ["k3s", "kubectl"].map(String::from).into_iter().chain(arguments.into_iter().map(Into::into)).collect()
}

fn build_script_command(script: &str, arguments: &[&str]) -> Vec<String> {
    ["sh", "-c", script, "sh"].iter().chain(arguments).map(ToString::to_string).collect()
}

/// Builds the command that removes the labels and taints which an earlier plan gave `member`.
pub fn build_prune_command(member: &Member) -> Vec<String> {
    let labels: Vec<&str> = member.labels.keys().chain(member.restricted_labels.keys()).copied().collect();
    let taints: Vec<String> = member.taints.iter().map(|taint| taint.format_identity()).collect();
    build_script_command(PRUNE_SCRIPT, &[&member.name, &labels.join(" "), &taints.join(" ")])
}

pub fn build_drain_command(member: &Member) -> Vec<String> {
    build_script_command(DRAIN_SCRIPT, &[&member.name])
}

pub fn build_delete_command(member: &Member) -> Vec<String> {
    build_kubectl_command(["delete", "node", &member.name, "--ignore-not-found", "--timeout=300s"])
}
