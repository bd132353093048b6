use std::path::Path;
use std::sync::Arc;

use super::manager::AllocationMode;
use crate::diagnostic::Code;
use crate::engine::settings::Settings;
use crate::inventory::{LoadedInventory, RenderRequest};
use crate::tests::memory_file_system::MemoryFileSystem;
use crate::value::Value;
use crate::value::workspace::Workspace;

const MAP: (&str, &str) = ("net_maps/lab.yml", "networks: {lan: {cidr: 10.0.0.0/24, vlan: 7, hosts: [n5]}}");

/// Opens an in-memory inventory of `files` in preview mode.
fn open_inventory(files: &[(&str, &str)]) -> LoadedInventory<'static> {
    let root = Path::new("/in-memory");
    let mut file_system = MemoryFileSystem::default();
    file_system.add_directory(&root.join("classes"));
    for (path, content) in files {
        file_system.add_file(&root.join(path), content.as_bytes());
    }
    let workspace = &*Box::leak(Box::new(Workspace::new(Arc::new(file_system))));
    let settings = Box::leak(Box::new(Settings::load_from_root(workspace, root).unwrap()));
    LoadedInventory::open(workspace, settings, AllocationMode::Preview).unwrap()
}

/// Pins the order of `natord`: a change would alter the addresses that an inventory gets.
#[test]
fn addresses_are_allocated_in_natural_name_order() {
    let names = ["n10", "n2", "n02", "n010", "N3", "n-4", "n1.b", "n1.a", "n1", "10", "9"];
    let paths = names.map(|name| format!("nodes/{name}.yml"));
    let files: Vec<_> = paths.iter().map(|path| (path.as_str(), "{}")).chain([MAP]).collect();
    let networks = open_inventory(&files).get_address_manager().list_networks().unwrap();
    let owners: Vec<_> = networks[0].subnets[0].owners.iter().map(|entry| entry.owner.name).collect();
    assert_eq!(owners, ["9", "10", "N3", "n-4", "n010", "n02", "n1", "n1.a", "n1.b", "n2", "n5", "n10"]);
}

#[test]
fn allocation_uses_the_lowest_addresses_that_are_not_locked() {
    let lock = ("net_maps/lab.lock", "version 1\nlan 10.0.0.3 node removed\nlan 10.0.0.4 node b\n");
    let inventory = open_inventory(&[MAP, lock, ("nodes/a.yml", "{}"), ("nodes/b.yml", "{}")]);
    let edit = inventory.get_address_manager().lock_new_addresses().unwrap();
    assert_eq!(edit.to_string(), "+ lab lan 10.0.0.2 node a\n+ lab lan 10.0.0.5 host n5\n");
}

#[test]
fn edit_without_the_directory_lock_fails() {
    let inventory = open_inventory(&[MAP, ("nodes/a.yml", "{}")]);
    let manager = inventory.get_address_manager();
    let errors = manager.apply_lock_edit(&manager.lock_new_addresses().unwrap()).unwrap_err();
    assert_eq!(errors[0].code, Code::Io);
}

#[test]
fn device_follows_the_environment_and_earlier_pillar_of_the_request() {
    let node_file = "parameters: {_net: {lan: {interface: '${nic}-${_reclass_:environment}'}}}";
    let inventory = open_inventory(&[MAP, ("nodes/a.yml", node_file)]);
    let arena = inventory.workspace.get_arena();
    let request = RenderRequest {
        node: inventory.require_node("a").unwrap(),
        environment: Some("dev"),
        earlier_pillar: Value::new_map(arena, [("nic", Value::String("eth1"))]),
    };
    let node = inventory.render_node(arena, request).unwrap();
    assert_eq!(node.get_parameter("_net:lan:device", ":").unwrap().as_str(), Some("eth1-dev.7"));
}
