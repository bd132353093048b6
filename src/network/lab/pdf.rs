//! Parses the machines of a pod descriptor (PDF).

use bumpalo::Bump;
use foldhash::HashMap;

use super::validation::reject_misspelled_keys;
use super::{Machine, Nic, parse_address, parse_mac, read_address};
use crate::diagnostic::{Code, Diagnostic, Diagnostics, Result, Severity, collect_results};
use crate::value::{DictField, Field, Spanned, Value, python};

const ADDRESS_KEYS: &[&str] = &["address", "mac_address"];

/// The parts of a PDF that maps use.
pub struct PodDescriptor<'a> {
    pub machines: Vec<Machine<'a>>,
    pub jumphost: Option<Machine<'a>>,
    pub warnings: Diagnostics,
}

pub fn read_pod_descriptor<'a>(arena: &'a Bump, file: &DictField<'a>) -> Result<PodDescriptor<'a>> {
    reject_misspelled_keys(file, &["nodes", "jumphost"])?;
    let mut warnings = Diagnostics::default();
    let machines = collect_results(file.require_field("nodes")?.read_list()?, |field| {
        read_machine(arena, &field, &mut warnings)
    })?;
    let jumphost = file.read_optional("jumphost", |field| read_machine(arena, field, &mut warnings))?;
    let mut origins_by_name = HashMap::default();
    for machine in machines.iter().chain(&jumphost) {
        if let Some(first) = origins_by_name.insert(machine.name.to_ascii_lowercase(), machine.origin) {
            let error =
                Diagnostic::new_error(Code::BadLab, format!("duplicate machine name `{}`", machine.name));
            warnings.push(error.with_origin(machine.origin).with_label(first, "first defined here"));
        }
    }
    Ok(PodDescriptor { machines, jumphost, warnings: warnings.into_result()? })
}

fn read_machine<'a>(arena: &'a Bump, field: &Field<'a>, warnings: &mut Diagnostics) -> Result<Machine<'a>> {
    let fields = field.read_dict()?;
    reject_misspelled_keys(&fields, &["interfaces", "remote_management"])?;
    fields
        .read_optional("remote_management", |bmc| reject_misspelled_keys(&bmc.read_dict()?, ADDRESS_KEYS))?;
    let get_nested_field = |section_key, key| -> Result<Option<Field<'a>>> {
        let section = fields.read_optional(section_key, Field::read_dict)?;
        Ok(section.and_then(|section| get_non_blank_field(&section, key)))
    };
    let name = fields.require_field("name")?;
    let arch = get_nested_field("node", "arch")?
        .map(|arch| arch.read_string().map(|text| Spanned::from_field(&arch, text)));
    let nics = fields.read_optional("interfaces", Field::read_list)?.unwrap_or_default();
    Ok(Machine {
        name: name.read_string()?.trim(),
        origin: name.origin,
        arch: arch.transpose()?,
        bmc_address: get_nested_field("remote_management", "address")?
            .and_then(|field| read_bmc_address(arena, &field, warnings)),
        nics: collect_results(nics, |field| read_nic(&field.read_dict()?))?,
        interface_names: Vec::new(),
    })
}

/// Returns `None` for a blank string, which PDFs use for an unknown value.
fn get_non_blank_field<'a>(fields: &DictField<'a>, key: &str) -> Option<Field<'a>> {
    fields
        .get_field(key)
        .filter(|field| !matches!(field.value, Value::String(text) if text.trim().is_empty()))
}

fn read_nic(fields: &DictField) -> Result<Nic> {
    reject_misspelled_keys(fields, ADDRESS_KEYS)?;
    Ok(Nic {
        mac: get_non_blank_field(fields, "mac_address").as_ref().map(read_mac).transpose()?,
        address: get_non_blank_field(fields, "address").as_ref().map(read_address).transpose()?,
        vlan: get_non_blank_field(fields, "vlan")
            .map(|field| Spanned::from_field(&field, python::format_value(field.value).trim().to_owned())),
    })
}

fn read_mac(field: &Field) -> Result<Spanned<String>> {
    let Some(mac) = parse_mac(field.read_string()?) else {
        let error = field.create_error(Code::BadLab, "is not a valid MAC address");
        return Err(error.with_help("write it as 'a8:9d:21:c9:c4:9e'").into());
    };
    Ok(Spanned::from_field(field, mac))
}

/// Accepts an IP address, a host name or a URL. Returns `None` for an unspecified address, and, with
/// a warning, for any other value.
fn read_bmc_address<'a>(
    arena: &'a Bump,
    field: &Field<'a>,
    warnings: &mut Diagnostics,
) -> Option<Spanned<&'a str>> {
    let text = field.value.as_str().unwrap_or_default().trim();
    let is_host_name = text.contains(|character: char| character.is_ascii_alphabetic())
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "-._".contains(character));
    match parse_address(text) {
        Some(address) if address.is_unspecified() => None,
        Some(address) => Some(Spanned::from_field(field, &*arena.alloc_str(&address.to_string()))),
        None if is_host_name || text.contains("://") => Some(Spanned::from_field(field, text)),
        None => {
            let error =
                field.create_error(Code::BadLab, "is ignored: expected an IP address, a host name or a URL");
            warnings.push(Diagnostic { severity: Severity::Warning, ..error });
            None
        }
    }
}
