//! References, queries, merging and sharing.

#![no_main]

use reclassify_fuzz::{render_inventory, split_input};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [node, a, b] = split_input(input);
    render_inventory(&[("nodes/n1.yml", node), ("classes/a.yml", a), ("classes/b.yml", b)]);
});
