use std::fs;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::{Inventory, Options, Value};

fn open_inventory(files: &[(&str, &str)]) -> Inventory {
    let mut options = Options::new().with_file("classes/empty.yml", "").with_thread_count(NonZeroUsize::MIN);
    for (path, content) in files {
        options = options.with_file(path, *content);
    }
    Inventory::open("/in-memory", options).unwrap()
}

#[test]
fn earlier_pillar_preserves_every_type() {
    let yaml = "all: [~, yes, 1, 1.5, '${a}', {1: 2}, 1180591620717411303424, 2031-04-05, \
                2031-04-05 06:07:08.5+02:00, !!binary aGk=, !!set {a}, !!omap [a: 1]]";
    let earlier_pillar = Value::from_yaml(yaml).unwrap();
    let inventory = open_inventory(&[("nodes/a.yml", "parameters: {copy: '${all}'}")]);
    let pillar = inventory.render_pillar("a", None, Some(&earlier_pillar)).unwrap();
    assert_eq!(pillar.get_member("copy"), earlier_pillar.get_member("all"));
    assert_eq!(
        serde_json::to_string(&earlier_pillar).unwrap(),
        r#"{"all":[null,true,1,1.5,"${a}",{"1":2},1180591620717411303424,"2031-04-05","#.to_owned()
            + r#""2031-04-05T06:07:08.500000+02:00","aGk=",["a"],[["a",1]]]}"#
    );
}

#[test]
fn invalid_values_are_errors() {
    let too_deep = (0..=Value::MAX_DEPTH).fold(Value::Null, |inner, _| vec![inner].into());
    assert_eq!(too_deep.to_yaml().unwrap_err().get_codes(), ["limit"]);
    for value in [Value::Date("today".into()), Value::BigInt("1.5".into()), Value::Pair([].into())] {
        assert_eq!(value.to_json().unwrap_err().get_codes(), ["bad-structure"]);
    }
}

#[test]
fn shared_dict_is_converted_once() {
    let class = format!("parameters: {{shared: {{text: {}}}}}", "x".repeat(300));
    let paths: Vec<_> = (0..6).map(|index| format!("nodes/n{index}.yml")).collect();
    let mut files: Vec<_> = paths.iter().map(|path| (path.as_str(), "classes: [large]")).collect();
    files.push(("classes/large.yml", &class));
    let nodes = open_inventory(&files).render_all_nodes().unwrap();
    let [Some(Value::Map(first)), Some(Value::Map(second))] =
        [4, 5].map(|index| nodes[index].get_parameters().get_member("shared"))
    else {
        panic!("expected two dicts");
    };
    assert!(Arc::ptr_eq(first, second));
}

#[test]
fn in_memory_files_overlay_the_disk_and_disk_edits_are_detected() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("nodes")).unwrap();
    for name in ["a", "b"] {
        fs::write(root.path().join(format!("nodes/{name}.yml")), "environment: disk").unwrap();
    }
    let options =
        Options::new().with_file("nodes/a.yml", "environment: memory").with_file("classes/app/init.yml", "");
    let inventory = Inventory::open(root.path(), options).unwrap();
    let get_environment = |name| inventory.render_node(name).unwrap().get_environment().clone();
    assert_eq!(inventory.list_node_names().unwrap(), ["a", "b"]);
    assert_eq!(get_environment("a"), "memory".into());
    assert_eq!(get_environment("b"), "disk".into());
    fs::write(root.path().join("nodes/b.yml"), "{environment: edited, classes: [app]}").unwrap();
    assert_eq!(get_environment("b"), "edited".into());
}

#[test]
fn error_masks_derived_secrets_and_covers_all_nodes() {
    let inventory = open_inventory(&[
        ("nodes/a.yml", "parameters:\n  url: hunter2@${missing}\n  password: ${url}"),
        ("nodes/b.yml", "classes: [missing]"),
    ]);
    let error = inventory.render_all_nodes().unwrap_err();
    assert_eq!(error.get_codes(), ["unresolved-reference", "class-not-found"]);
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}

#[test]
fn unlocked_address_requires_preview() {
    let options = Options::new()
        .with_file("classes/empty.yml", "")
        .with_file("nodes/a.yml", "")
        .with_file("net_maps/lab.yml", "networks: {mgmt: {cidr: 192.0.2.0/24}}");
    let error = Inventory::new("/in-memory", options.clone()).render_node("a").unwrap_err();
    assert_eq!(error.get_codes(), ["address-unlocked"]);
    let node = Inventory::new("/in-memory", options.with_address_preview(true)).render_node("a").unwrap();
    assert!(node.get_parameters().get_member("_net").is_some());
}
