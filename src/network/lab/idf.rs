//! Parses the networks and interface names of an installer descriptor (IDF).

use ipnet::IpNet;

use super::validation::reject_misspelled_keys;
use super::{LabNetwork, read_address};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, collect_results};
use crate::network::link_settings::read_mtu;
use crate::value::{DictField, Field, Spanned, Value, python};

const NETWORK_KEYS: &[&str] = &["network", "mask", "gateway", "dns", "vlan", "interface", "ip-range"];

/// The parts of an IDF that maps use; see [`super::Lab`] for the fields.
pub struct InstallerDescriptor<'a> {
    pub networks: Vec<LabNetwork<'a>>,
    pub other_ranges: Vec<Field<'a>>,
    /// One list per machine, in PDF order. `None` if the IDF lacks the section.
    pub interface_names: Option<Spanned<Vec<InterfaceNames<'a>>>>,
}

/// The interface name of each NIC of one machine; `None` for a NIC without one.
type InterfaceNames<'a> = Vec<Option<Spanned<&'a str>>>;

pub fn read_installer_descriptor<'a>(file: &DictField<'a>) -> Result<InstallerDescriptor<'a>> {
    let entries = find_section(file, "idf.net_config")??.read_dict()?;
    let mtu = find_section(file, "idf.fuel.network.interface_mtu")?.ok();
    let mtu = mtu.as_ref().map(read_mtu).transpose()?;
    let mut networks = Vec::new();
    let mut other_ranges = Vec::new();
    let mut errors = Diagnostics::default();
    for (name, field) in entries.iter() {
        let Some(fields) = errors.collect_errors(field.read_dict()) else { continue };
        errors.collect_errors(reject_misspelled_keys(&fields, NETWORK_KEYS));
        // The BMCs' network usually has only a range, and machines get no address on it.
        if name == "oob" || (fields.get_field("network").is_none() && fields.get_field("ip-range").is_some())
        {
            other_ranges.extend(fields.get_field("ip-range"));
        } else {
            networks.extend(errors.collect_errors(read_network(file, name, fields, mtu)));
        }
    }
    errors.check_errors()?;
    let interface_names = match find_section(file, "idf.fuel.network.node")? {
        Ok(machines) => Some(Spanned::from_field(
            &machines,
            collect_results(machines.read_list()?, read_interface_names)?,
        )),
        Err(_) => None,
    };
    Ok(InstallerDescriptor { networks, other_ranges, interface_names })
}

/// Returns the field at the dotted `path`. The outer error is a type error, and the inner error
/// reports a missing key.
fn find_section<'a>(file: &DictField<'a>, path: &str) -> Result<Result<Field<'a>, Diagnostic>> {
    let mut field = file.as_field().clone();
    for key in path.split('.') {
        match field.read_dict()?.get_field(key) {
            Some(child) => field = child,
            None => {
                let message = format!("the IDF lacks `{path}`");
                let error = Diagnostic::new_error(Code::MissingKey, message);
                return Ok(Err(error.with_label(field.origin, format!("`{key}` is missing here"))));
            }
        }
    }
    Ok(Ok(field))
}

fn read_network<'a>(
    file: &DictField<'a>,
    name: &'a str,
    fields: DictField<'a>,
    mtu: Option<Spanned<u32>>,
) -> Result<LabNetwork<'a>> {
    let nic = fields.read_optional("interface", read_nic_index)?;
    let floating_pool = match find_section(file, "idf.fuel.network.public_pool")? {
        Ok(pool) if name == "public" => {
            let pool = pool.read_dict()?;
            let first = read_address(&pool.require_field("start_ip")?)?;
            let last = read_address(&pool.require_field("end_ip")?)?;
            Some([first, last])
        }
        _ => None,
    };
    let jumphost_bridge = match find_section(file, "idf.fuel.jumphost.bridges")? {
        Ok(bridges) => bridges.read_dict()?.get_field(name),
        Err(_) => None,
    };
    Ok(LabNetwork {
        name,
        origin: fields.as_field().origin,
        cidr: read_cidr(&fields)?,
        nic,
        fields,
        floating_pool,
        mtu,
        jumphost_bridge: jumphost_bridge.as_ref().map(read_name).transpose()?.flatten(),
    })
}

fn read_nic_index(field: &Field) -> Result<Spanned<usize>> {
    let index = python::format_value(field.value).trim().parse();
    let index = index.map_err(|_| field.create_error(Code::BadLab, "must be a zero-based NIC index"))?;
    Ok(Spanned::from_field(field, index))
}

fn read_interface_names(machine: Field<'_>) -> Result<InterfaceNames<'_>> {
    let names = machine.read_dict()?.read_optional("interfaces", Field::read_list)?.unwrap_or_default();
    collect_results(names, |name| read_name(&name))
}

/// Returns `None` for null or a blank string.
fn read_name<'a>(field: &Field<'a>) -> Result<Option<Spanned<&'a str>>> {
    if matches!(field.value, Value::Null) {
        return Ok(None);
    }
    let name = field.read_string()?.trim();
    Ok((!name.is_empty()).then(|| Spanned::from_field(field, name)))
}

/// Reads `network` and `mask`, a prefix length or a netmask. `mask` is optional if `network` is a CIDR block.
fn read_cidr(fields: &DictField) -> Result<Spanned<IpNet>> {
    let network = fields.require_field("network")?;
    let explicit_cidr = network.read_string()?.trim().parse::<IpNet>().ok();
    if let (Some(cidr), None) = (explicit_cidr, fields.get_field("mask")) {
        return Ok(Spanned::from_field(&network, cidr));
    }
    let address = read_address(&network)?.value;
    let mask = fields.require_field("mask")?;
    let cidr = match mask.value {
        Value::String(text) if text.contains('.') => {
            IpNet::with_netmask(address, read_address(&mask)?.value).ok()
        }
        value => {
            let prefix_length = python::format_value(value).trim().parse().ok();
            prefix_length.and_then(|length| IpNet::new(address, length).ok())
        }
    };
    let cidr = cidr.ok_or_else(|| mask.create_error(Code::BadLab, "must be a prefix length, such as 24"))?;
    if explicit_cidr.is_some_and(|explicit_cidr| explicit_cidr != cidr) {
        let error = mask.create_error(Code::BadLab, "differs from the prefix length in `network`");
        return Err(error.with_origin(network.origin).into());
    }
    Ok(Spanned::from_field(&network, cidr))
}
