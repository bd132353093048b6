//! Parses one map file in `net_maps/`.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::address_range::find_overlapping_pairs;
use super::subnets::{Instance, NetworkTemplate, SubnetLock, SubnetProblems};
use super::{AddressRange, Network, NodeSelector, SelectorIndex};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Origin, Result, collect_results, create_limit_error};
use crate::engine::classes::Lineage;
use crate::engine::settings;
use crate::network::lab::{Lab, LabNetwork};
use crate::template::get_default_idf_path;
use crate::util::collections::FastIndexMap;
use crate::value::workspace::Workspace;
use crate::value::{DictField, Field, Spanned, Value};

pub const MAP_KEYS: &[&str] =
    &["networks", "nodes", "classes", "pdf", "idf", "address_space", "ignore_warnings"];
/// The address space of a map that names none and has no `pdf`.
pub const DEFAULT_ADDRESS_SPACE: &str = "default";
/// The limit per map: one network for each VLAN tag.
const MAX_NETWORKS: usize = 4_096;

/// A set of networks, and the selector of the nodes that can be their members.
#[derive(Debug)]
pub struct NetworkMap<'a> {
    /// The file's name without its extension.
    pub name: &'a str,
    /// Networks in one address space may not overlap, whichever maps define them.
    pub address_space: &'a str,
    pub members: NodeSelector<'a>,
    /// In the order of definition. It has the networks of `templates` only after
    /// [`allocate_subnets`](super::subnets::allocate_subnets); those of one template are adjacent.
    pub networks: Vec<Network<'a>>,
    pub templates: Vec<NetworkTemplate<'a>>,
    pub subnet_problems: SubnetProblems<'a>,
    /// The indexes into `networks` for each defined name, in the order of definition.
    indexes_by_name: FastIndexMap<&'a str, Range<usize>>,
    /// The network and subnet indexes, by the position in `indexes_by_name` and the first address.
    indexes_by_address: BTreeMap<(usize, IpAddr), (usize, usize)>,
    selectors: SelectorIndex<'a>,
    pub lab: Option<Lab<'a>>,
    /// The address ranges of the lab's BMCs.
    pub lab_ranges: Vec<Spanned<AddressRange>>,
    pub warnings: Diagnostics,
}

/// Returns the PDF and IDF paths of the map `file`, resolved against `directory`.
pub(super) fn get_lab_paths(directory: &Path, file: &DictField) -> Result<Option<[PathBuf; 2]>> {
    let read_path = |field: &Field| Ok(settings::resolve_path(directory, Path::new(field.read_string()?)));
    let idf = file.read_optional("idf", read_path)?;
    if idf.is_some() {
        file.require_field("pdf")?;
    }
    Ok(file.read_optional("pdf", read_path)?.map(|pdf| {
        let idf = idf.unwrap_or_else(|| get_default_idf_path(&pdf));
        [pdf, idf]
    }))
}

impl<'a> NetworkMap<'a> {
    pub fn from_fields(
        workspace: &'a Workspace,
        directory: &Path,
        name: &'a str,
        file: &DictField<'a>,
    ) -> Result<Self> {
        file.reject_unknown_keys(MAP_KEYS)?;
        let lab = get_lab_paths(directory, file)?
            .map(|[pdf, idf]| Lab::read_descriptors(workspace, &pdf, Some(&idf)));
        let lab = lab.transpose().map_err(|errors| locate_io_errors(errors, file))?;
        Self::with_lab(name, file, lab)
    }

    /// Returns the implicit map of a lab that has no map file.
    pub fn from_lab(lab: Lab<'a>) -> Result<Self> {
        Self::with_lab("lab", &create_null_field(Origin::BUILT_IN).read_dict()?, Some(lab))
    }

    /// Like [`Self::from_lab`], but reads the lab's files.
    pub fn from_lab_files(workspace: &'a Workspace, pdf: &Path, idf: Option<&Path>) -> Result<Self> {
        Self::from_lab(Lab::read_descriptors(workspace, pdf, idf)?)
    }

    fn with_lab(name: &'a str, file: &DictField<'a>, lab: Option<Lab<'a>>) -> Result<Self> {
        let mut errors = lab.as_ref().map_or_default(|lab| lab.warnings.clone());
        let lab_networks = lab.as_ref().map_or(&[][..], |lab| &lab.networks);
        let mut networks = Vec::new();
        let mut templates = Vec::new();
        let mut indexes_by_name = FastIndexMap::default();
        for (network, fields) in read_networks(file, lab_networks, &mut errors)? {
            indexes_by_name.insert(network.name, 0..0);
            if network.subnets.iter().any(|subnet| subnet.supernet.is_some()) {
                templates.push(NetworkTemplate { prototype: network, fields });
            } else {
                networks.push(network);
            }
        }
        errors.extend(check_network_overlaps(&networks));
        let range_fields = lab.iter().flat_map(|lab| lab.other_ranges.clone());
        let lab_ranges = collect_results(range_fields, |field| AddressRange::from_field(&field));
        let address_space = file.read_optional("address_space", Field::read_string);
        let default_address_space = if lab.is_some() { name } else { DEFAULT_ADDRESS_SPACE };
        let mut map = Self {
            name,
            address_space: errors.collect_errors(address_space).flatten().unwrap_or(default_address_space),
            members: errors.collect_errors(NodeSelector::from_fields(file)).unwrap_or_default(),
            lab_ranges: errors.collect_errors(lab_ranges).unwrap_or_default(),
            networks,
            templates,
            subnet_problems: SubnetProblems::default(),
            indexes_by_name,
            indexes_by_address: BTreeMap::new(),
            selectors: SelectorIndex::default(),
            lab,
            warnings: remove_ignored_warnings(errors.into_result()?, file)?,
        };
        map.rebuild_indexes();
        Ok(map)
    }

    /// Sorts `networks` into the order of definition, and indexes them.
    pub(super) fn rebuild_indexes(&mut self) {
        self.networks.sort_by_cached_key(|network| self.indexes_by_name.get_index_of(network.name));
        self.indexes_by_address.clear();
        let mut start = 0;
        for (position, (&name, indexes)) in self.indexes_by_name.iter_mut().enumerate() {
            let count = self.networks[start..].iter().take_while(|network| network.name == name).count();
            *indexes = start..start + count;
            start += count;
            for index in indexes.clone() {
                for (subnet_index, subnet) in self.networks[index].subnets.iter().enumerate() {
                    self.indexes_by_address
                        .insert((position, subnet.cidr.value.network()), (index, subnet_index));
                }
            }
        }
        self.selectors = SelectorIndex::new(self.networks.iter().map(|network| &network.members));
    }

    /// Whether `pdf` is the same file as the map's PDF.
    pub fn uses_pdf(&self, pdf: &Path) -> bool {
        self.lab.as_ref().is_some_and(|lab| lab.pdf.canonicalize().ok() == pdf.canonicalize().ok())
    }

    /// Whether the map defines `name`. With `per` and no members, `networks` has none of that name.
    pub fn has_network(&self, name: &str) -> bool {
        self.indexes_by_name.contains_key(name)
    }

    pub fn iter_network_names(&self) -> impl Iterator<Item = &'a str> {
        self.indexes_by_name.keys().copied()
    }

    /// Iterates over one network for each name: the prototype, if it has a supernet.
    pub fn iter_definitions(&self) -> impl Iterator<Item = &Network<'a>> {
        let networks = self.networks.iter();
        let networks =
            networks.filter(|network| network.subnets.iter().all(|subnet| subnet.supernet.is_none()));
        networks.chain(self.templates.iter().map(|template| &template.prototype))
    }

    /// Returns the indexes of the networks named `name`: one, or one for each value of its `per`.
    pub fn list_network_indexes(&self, name: &str) -> Range<usize> {
        self.indexes_by_name.get(name).cloned().unwrap_or_default()
    }

    pub fn list_named_networks(&self, name: &str) -> &[Network<'a>] {
        &self.networks[self.list_network_indexes(name)]
    }

    pub fn find_network_by_value(&self, name: &str, per_value: Option<&str>) -> Option<&Network<'a>> {
        self.list_named_networks(name).iter().find(|network| network.per_value == per_value)
    }

    /// Returns the network index and subnet index of the subnet named `name` that contains `address`.
    pub fn find_containing_subnet(&self, name: &str, address: IpAddr) -> Option<(usize, usize)> {
        let position = self.indexes_by_name.get_index_of(name)?;
        let (&(found_position, _), &(index, subnet_index)) =
            self.indexes_by_address.range(..=(position, address)).next_back()?;
        let cidr = self.networks[index].subnets[subnet_index].cidr.value;
        (found_position == position && cidr.contains(&address)).then_some((index, subnet_index))
    }

    /// Returns the index of the network to which a locked `address` of `name` belongs. Without `per`,
    /// that is the only network of that name, even if it does not contain `address`.
    pub fn find_locked_network_index(&self, name: &str, address: IpAddr) -> Option<usize> {
        let first_index = self.list_network_indexes(name).next()?;
        match self.networks[first_index].per {
            None => Some(first_index),
            Some(_) => self.find_containing_subnet(name, address).map(|(index, _)| index),
        }
    }

    /// Iterates over the subnets from a supernet that are in use and not in the lock file.
    pub fn iter_new_subnets(&self) -> impl Iterator<Item = SubnetLock<'a>> {
        self.networks.iter().filter(|network| !network.is_stale()).flat_map(Network::iter_unlocked_subnets)
    }

    /// Whether `address` is in a subnet named `name` that comes from a supernet and is not locked.
    pub fn is_in_unlocked_subnet(&self, name: &str, address: IpAddr) -> bool {
        self.find_containing_subnet(name, address).is_some_and(|(index, subnet_index)| {
            let subnet = &self.networks[index].subnets[subnet_index];
            subnet.is_unlocked()
        })
    }

    /// Fails if a supernet has no free block for a value of `per`.
    pub fn check_supernet_capacity(&self) -> Result<()> {
        self.subnet_problems.full_supernet_errors.clone().check_errors()
    }

    /// Returns the indexes of the networks of which `node` is a member. `get_lineage` is called only
    /// if a selector has `classes`, and returns `None` if the node's classes fail to load.
    pub fn list_node_networks<'l, 'c: 'l>(
        &self,
        node: &str,
        get_lineage: impl Fn() -> Option<&'l Lineage<'c>>,
    ) -> Vec<usize> {
        let inherits_class = |class: &str| get_lineage().is_some_and(|lineage| lineage.inherits_class(class));
        if !self.members.matches_node(node, inherits_class) {
            return Vec::new();
        }
        let mut indexes = self.selectors.list_candidates(node, &get_lineage);
        indexes.retain(|&index| self.networks[index].members.matches_node(node, inherits_class));
        indexes
    }
}

/// Returns the lab's networks with the overrides of `file`, followed by the networks that `file` adds.
fn read_networks<'a>(
    file: &DictField<'a>,
    lab_networks: &[LabNetwork<'a>],
    errors: &mut Diagnostics,
) -> Result<Vec<(Network<'a>, DictField<'a>)>> {
    let definitions = file
        .get_field("networks")
        .unwrap_or_else(|| create_null_field(file.as_field().origin))
        .read_dict()?;
    if definitions.as_field().value.as_entries().len() + lab_networks.len() > MAX_NETWORKS {
        let error = create_limit_error(MAX_NETWORKS, "networks in one map");
        return Err(error.with_origin(definitions.as_field().origin).into());
    }
    let mut sources = Vec::new();
    for lab_network in lab_networks {
        let field =
            definitions.get_field(lab_network.name).unwrap_or_else(|| create_null_field(lab_network.origin));
        if !matches!(field.value, Value::Bool(false)) {
            sources.push((lab_network.name, field, Some(lab_network)));
        }
    }
    for (name, field) in definitions.iter() {
        if lab_networks.iter().all(|lab_network| lab_network.name != name) {
            sources.push((name, field, None));
        }
    }
    let mut networks = Vec::new();
    for (name, field, lab_network) in sources {
        let network = field.read_dict().and_then(|fields| {
            Ok((Network::from_fields(name, &fields, lab_network, Instance::default(), errors)?, fields))
        });
        networks.extend(errors.collect_errors(network));
    }
    Ok(networks)
}

/// Removes the `warnings` whose code the map `file` lists under `ignore_warnings`.
fn remove_ignored_warnings(warnings: Diagnostics, file: &DictField) -> Result<Diagnostics> {
    let choices =
        [Code::BadLab, Code::GatewayOutsideNetwork, Code::RepeatedKey].map(|code| (code.as_str(), code));
    let items = file.get_field("ignore_warnings").map_or_default(|field| field.read_one_or_more());
    let codes = collect_results(items, |item| settings::read_choice(&item, &choices))?;
    Ok(warnings.into_iter().filter(|warning| !codes.contains(&warning.code)).collect())
}

fn create_null_field<'a>(origin: Origin) -> Field<'a> {
    Field::new("", Value::Null, origin)
}

/// Adds the location of the map's `pdf` key to I/O errors, which have no location.
fn locate_io_errors(errors: Diagnostics, file: &DictField) -> Diagnostics {
    let origin = file.get_field("pdf").map_or(Origin::BUILT_IN, |pdf| pdf.origin);
    let help =
        "paths are relative to the map's directory; without `idf`, the IDF is `idf-<name>` next to the PDF";
    errors
        .into_iter()
        .map(|error| if error.code == Code::Io { error.with_origin(origin).with_help(help) } else { error })
        .collect()
}

fn check_network_overlaps(networks: &[Network]) -> Diagnostics {
    let cidrs =
        networks.iter().flat_map(|network| network.subnets.iter().map(|subnet| (network.name, subnet.cidr)));
    let pairs = find_overlapping_pairs(cidrs, |(_, cidr)| AddressRange::from_cidr(cidr.value));
    let mut errors = Diagnostics::default();
    for ((first_name, first), (second_name, second)) in pairs {
        let message = format!("the networks `{first_name}` and `{second_name}` overlap");
        let error = Diagnostic::new_error(Code::NetworkOverlap, message)
            .with_label(second.origin, second.value.to_string())
            .with_label(first.origin, first.value.to_string());
        errors.push(error);
    }
    errors
}
