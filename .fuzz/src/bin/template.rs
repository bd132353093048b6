//! The rewrite of Jinja2 templates, and the filters.

#![no_main]

const NODE: &[u8] = b"parameters: {l: [1, a], d: {k: v}, net: 10.0.0.0/24, _files: {/f: {template: t.j2}}}";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    reclassify_fuzz::render_inventory(&[("nodes/n1.yml", NODE), ("templates/t.j2", input)]);
});
