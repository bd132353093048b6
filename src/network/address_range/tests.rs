use std::net::IpAddr;

use super::{AddressRange, find_overlapping_pairs, subtract_ranges};

fn parse_range(text: &str) -> AddressRange {
    AddressRange::parse_range(text).unwrap()
}

#[test]
fn valid_ranges_are_normalized() {
    for (text, expected) in [
        ("10.0.0.5", "10.0.0.5"),
        (" 10.0.0.5 - 10.0.0.9 ", "10.0.0.5-10.0.0.9"),
        ("10.0.0.5–10.0.0.9", "10.0.0.5-10.0.0.9"),
        ("10.0.0.4/30", "10.0.0.4-10.0.0.7"),
        ("FD00:0::/126", "fd00::-fd00::3"),
    ] {
        assert_eq!(parse_range(text).to_string(), expected);
    }
}

#[test]
fn invalid_ranges_are_rejected() {
    for text in ["", "10.0.0.9-10.0.0.5", "10.0.0.1-fd00::1", "10.0.0.9-20", "10.0.0.5/24", "10.0.0.010"] {
        assert!(AddressRange::parse_range(text).is_err(), "{text}");
    }
}

#[test]
fn host_and_default_ranges_depend_on_family_and_prefix_length() {
    for (cidr, expected_hosts, expected_default) in [
        ("10.0.0.0/24", "10.0.0.1-10.0.0.254", "10.0.0.2-10.0.0.254"),
        ("10.0.0.0/30", "10.0.0.1-10.0.0.2", "10.0.0.2"),
        ("10.0.0.0/31", "10.0.0.0-10.0.0.1", "10.0.0.0-10.0.0.1"),
        ("255.255.255.255/32", "255.255.255.255", "255.255.255.255"),
        ("fd00::/120", "fd00::1-fd00::ff", "fd00::2-fd00::ff"),
        ("fd00::/127", "fd00::-fd00::1", "fd00::-fd00::1"),
    ] {
        let cidr = cidr.parse().unwrap();
        assert_eq!(AddressRange::from_cidr_hosts(cidr).to_string(), expected_hosts);
        assert_eq!(AddressRange::from_cidr_default(cidr).to_string(), expected_default);
    }
}

#[test]
fn address_count_saturates() {
    assert_eq!(parse_range("10.0.0.0/24").count_addresses(), 256);
    assert_eq!(parse_range("::/0").count_addresses(), u128::MAX);
}

#[test]
fn overlaps_include_nested_ranges_and_exclude_adjacent_ranges() {
    let ranges = ["10.0.0.9", "10.0.0.0/28", "10.0.0.16/28", "10.0.0.3"];
    let expected = [("10.0.0.0/28", "10.0.0.3"), ("10.0.0.0/28", "10.0.0.9")];
    assert_eq!(find_overlapping_pairs(ranges, parse_range), expected);
}

#[test]
fn subtraction_matches_filtering_each_address() {
    let mut random = fastrand::Rng::with_seed(7);
    let is_covered =
        |ranges: &[AddressRange], address| ranges.iter().any(|range| range.contains_address(address));
    // The lowest and the highest /24 exercise the saturating arithmetic.
    for octet in [0, 255] {
        let create_address = |last_octet| IpAddr::from([octet, octet, octet, last_octet]);
        let mut generate_ranges = |max_count: usize| -> Vec<AddressRange> {
            let ranges = (0..random.usize(..=max_count)).map(|_| {
                let first = random.u8(..).saturating_sub(20);
                let last = first.saturating_add(random.u8(..60));
                AddressRange { first: create_address(first), last: create_address(last) }
            });
            ranges.collect()
        };
        for _ in 0..500 {
            let ranges = generate_ranges(3);
            let excluded = generate_ranges(6);
            let expected: Vec<_> = (0..=255)
                .map(create_address)
                .filter(|&address| is_covered(&ranges, address) && !is_covered(&excluded, address))
                .collect();
            let difference = subtract_ranges(ranges, excluded);
            let actual: Vec<_> = difference.into_iter().flat_map(AddressRange::iter_addresses).collect();
            assert_eq!(actual, expected);
        }
    }
}
