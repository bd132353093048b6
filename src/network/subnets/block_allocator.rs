//! Finds free aligned blocks in the supernets of one address space.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashMap;
use ipnet::IpNet;

use super::Supernet;
use crate::network::AddressRange;
use crate::network::address_range::merge_ranges;
use crate::util::ip;

pub(super) struct BlockAllocator {
    /// Disjoint ranges, as the last address by the first.
    used_ranges: BTreeMap<IpAddr, IpAddr>,
    /// The block at which the next search of each supernet starts; `None` if it is full.
    next_blocks: HashMap<Supernet, Option<IpNet>>,
}

impl BlockAllocator {
    pub fn new(used_ranges: Vec<AddressRange>) -> Self {
        let used_ranges = merge_ranges(used_ranges).into_iter().map(|range| (range.first, range.last));
        Self { used_ranges: used_ranges.collect(), next_blocks: HashMap::default() }
    }

    /// Marks `block` as used if it is free. Returns whether it was free.
    pub fn reserve_block(&mut self, block: IpNet) -> bool {
        let is_free = self.find_last_used_address(block).is_none();
        if is_free {
            self.used_ranges.insert(block.network(), block.broadcast());
        }
        is_free
    }

    /// Reserves and returns the lowest free block of `supernet`; `None` if it is full.
    pub fn allocate_block(&mut self, supernet: Supernet) -> Option<IpNet> {
        let first_block = supernet.find_block(supernet.cidr.network());
        let mut candidate = self.next_blocks.get(&supernet).copied().unwrap_or(first_block);
        while let Some(last_used) = candidate.and_then(|block| self.find_last_used_address(block)) {
            let used_block = supernet.find_block(last_used);
            let next_address = used_block.and_then(|block| ip::add_offset(block.broadcast(), 1));
            candidate = next_address.and_then(|address| supernet.find_block(address));
        }
        self.next_blocks.insert(supernet, candidate);
        candidate.filter(|&block| self.reserve_block(block))
    }

    /// Returns the end of the last used range that overlaps `block`.
    fn find_last_used_address(&self, block: IpNet) -> Option<IpAddr> {
        let (_, &last) = self.used_ranges.range(..=block.broadcast()).next_back()?;
        (last >= block.network()).then_some(last)
    }
}
