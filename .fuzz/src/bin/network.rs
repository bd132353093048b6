//! Network maps and their locks.

#![no_main]

use reclassify_fuzz::{render_inventory, split_input};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [map, lock] = split_input(input);
    let mut files = vec![("nodes/n1.yml", &b""[..]), ("nodes/n2.yml", b""), ("net_maps/lab.yml", map)];
    files.extend((!lock.is_empty()).then_some(("net_maps/lab.lock", lock)));
    render_inventory(&files);
});
