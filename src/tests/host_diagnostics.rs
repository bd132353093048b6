//! Snapshots of diagnostics that no command emits. `tests/diagnostics.rs` has all others.

use super::support::TestInventory;

#[test]
fn salt_adapter_warns_of_ignored_setting() {
    let inventory = TestInventory::new(&[("reclass-config.yml", "compose_node_name: true\n")]);
    insta::assert_snapshot!("ignored-setting", inventory.render_salt_settings_warnings());
}
