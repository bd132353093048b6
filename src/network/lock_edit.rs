//! A change to the lock files, as data that can be printed before it is applied.

use std::fmt;

use foldhash::{HashMap, HashSet};

use super::lock_file::quote_name;
use super::subnets::SubnetLock;
use super::{AddressAssignment, LockFile, Owner};
use crate::diagnostic::{Code, Diagnostic, Result};

/// An entry of the lock file of `map`.
#[derive(Clone, Copy, Debug)]
pub struct LockLine<'a> {
    pub map: &'a str,
    pub assignment: AddressAssignment<'a>,
}

/// A subnet entry of the lock file of `map`.
#[derive(Clone, Copy, Debug)]
pub struct SubnetLine<'a> {
    pub map: &'a str,
    pub subnet: SubnetLock<'a>,
}

/// The entries to remove from and add to the lock files.
#[derive(Debug, Default)]
pub struct LockEdit<'a> {
    pub released: Vec<LockLine<'a>>,
    pub locked: Vec<LockLine<'a>>,
    pub released_subnets: Vec<SubnetLine<'a>>,
    pub locked_subnets: Vec<SubnetLine<'a>>,
}

impl<'a> LockEdit<'a> {
    pub fn is_empty(&self) -> bool {
        self.released.is_empty()
            && self.locked.is_empty()
            && self.released_subnets.is_empty()
            && self.locked_subnets.is_empty()
    }

    pub fn release_assignments(
        &mut self,
        map: &'a str,
        assignments: impl IntoIterator<Item = AddressAssignment<'a>>,
    ) {
        self.released.extend(assignments.into_iter().map(|assignment| LockLine { map, assignment }));
    }

    pub fn lock_assignments(
        &mut self,
        map: &'a str,
        assignments: impl IntoIterator<Item = AddressAssignment<'a>>,
    ) {
        self.locked.extend(assignments.into_iter().map(|assignment| LockLine { map, assignment }));
    }

    pub fn release_subnets(&mut self, map: &'a str, subnets: impl IntoIterator<Item = SubnetLock<'a>>) {
        self.released_subnets.extend(subnets.into_iter().map(|subnet| SubnetLine { map, subnet }));
    }

    pub fn lock_subnets(&mut self, map: &'a str, subnets: impl IntoIterator<Item = SubnetLock<'a>>) {
        self.locked_subnets.extend(subnets.into_iter().map(|subnet| SubnetLine { map, subnet }));
    }

    /// Fails if the released entries are in several maps, except the addresses of `is_exempt` owners.
    pub fn check_single_map(&self, is_exempt: impl Fn(Owner) -> bool) -> Result<()> {
        let addresses = self.released.iter().filter(|line| !is_exempt(line.assignment.owner));
        let subnets = self.released_subnets.iter().map(|line| (line.map, line.subnet.origin));
        let mut entries = subnets.chain(addresses.map(|line| (line.map, line.assignment.origin)));
        let Some((first_map, first_origin)) = entries.next() else { return Ok(()) };
        let Some((second_map, second_origin)) = entries.find(|(map, _)| *map != first_map) else {
            return Ok(());
        };
        let message = format!("the selection matches entries in `{first_map}.lock` and `{second_map}.lock`");
        let error = Diagnostic::new_error(Code::AmbiguousMap, message)
            .with_origin(first_origin)
            .with_origin(second_origin)
            .with_help("select one with `--map`");
        Err(error.into())
    }

    /// Returns the part of this edit for each map that it changes.
    pub fn group_by_map(&self) -> HashMap<&'a str, Self> {
        let mut edits = HashMap::<_, Self>::default();
        for &line in &self.released {
            edits.entry(line.map).or_default().released.push(line);
        }
        for &line in &self.locked {
            edits.entry(line.map).or_default().locked.push(line);
        }
        for &line in &self.released_subnets {
            edits.entry(line.map).or_default().released_subnets.push(line);
        }
        for &line in &self.locked_subnets {
            edits.entry(line.map).or_default().locked_subnets.push(line);
        }
        edits
    }

    /// Returns `lock` after this edit, which must change only the map of `lock`.
    pub fn apply_to_lock(&self, lock: &LockFile<'a>) -> LockFile<'a> {
        let mut lock = lock.clone();
        let released_keys: HashSet<_> =
            self.released.iter().map(|line| line.assignment.get_sort_key()).collect();
        lock.assignments.retain(|assignment| !released_keys.contains(&assignment.get_sort_key()));
        lock.assignments.extend(self.locked.iter().map(|line| line.assignment));
        let released_keys: HashSet<_> =
            self.released_subnets.iter().map(|line| line.subnet.get_sort_key()).collect();
        lock.subnets.retain(|subnet| !released_keys.contains(&subnet.get_sort_key()));
        lock.subnets.extend(self.locked_subnets.iter().map(|line| line.subnet));
        lock
    }
}

/// Formats one line per entry: `-` or `+`, the map name, and the lock file line.
impl fmt::Display for LockEdit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let groups =
            [('-', &self.released_subnets, &self.released), ('+', &self.locked_subnets, &self.locked)];
        for (sign, subnet_lines, lines) in groups {
            for SubnetLine { map, subnet } in subnet_lines {
                writeln!(f, "{sign} {} {subnet}", quote_name(map))?;
            }
            for LockLine { map, assignment } in lines {
                writeln!(f, "{sign} {} {assignment}", quote_name(map))?;
            }
        }
        Ok(())
    }
}
