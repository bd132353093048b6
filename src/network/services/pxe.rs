//! The option `boot` of the `dnsmasq` generator: a boot file for each firmware type, and TFTP.

use std::net::Ipv4Addr;

use crate::diagnostic::{Code, Result};
use crate::value::Field;

/// Each option name, with the values of DHCP option 93 (client architecture) that select it.
/// x86-64 firmware sends 7 or 9, because RFC 4578 and the IANA registry disagree.
const FIRMWARE_TYPES: [(&str, &[u8]); 3] = [("bios", &[0]), ("efi_x86_64", &[7, 9]), ("efi_arm64", &[11])];
/// The size of the `file` field of a DHCP message, without its terminating NUL.
const MAX_PATH_LENGTH: usize = 127;

/// Returns the dnsmasq lines for the option `boot`.
pub(super) fn build_boot_lines(boot: &Field) -> Result<Vec<String>> {
    let fields = boot.read_dict()?;
    fields.reject_unknown_keys(&["bios", "efi_x86_64", "efi_arm64", "server", "tftp_root"])?;
    let server_suffix =
        fields.read_optional("server", read_server)?.map_or_default(|server| format!(",,{server}"));
    let mut lines = Vec::new();
    for (firmware, architectures) in FIRMWARE_TYPES {
        let Some(file) = fields.read_optional(firmware, read_path)? else { continue };
        for architecture in architectures {
            lines.push(format!("dhcp-match=set:{firmware},option:client-arch,{architecture}"));
        }
        lines.push(format!("dhcp-boot=tag:{firmware},{file}{server_suffix}"));
    }
    if let Some(directory) = fields.read_optional("tftp_root", read_path)? {
        // Without `tftp-no-fail`, a missing directory would stop DHCP and DNS too.
        lines.extend(["enable-tftp".to_owned(), "tftp-no-fail".to_owned(), format!("tftp-root={directory}")]);
    }
    Ok(lines)
}

fn read_server(field: &Field) -> Result<Ipv4Addr> {
    let address = field.read_string()?.parse();
    Ok(address.map_err(|_| field.create_error(Code::BadAddress, "must be an IPv4 address"))?)
}

/// Reads a path or a URL without any character that is special in dnsmasq's syntax.
fn read_path<'a>(field: &Field<'a>) -> Result<&'a str> {
    let path = field.read_string()?;
    let is_allowed = |character: char| character.is_ascii_graphic() && !",\"#\\".contains(character);
    let is_tag = path.starts_with("tag:") || path.starts_with("net:");
    if !(1..=MAX_PATH_LENGTH).contains(&path.len()) || !path.chars().all(is_allowed) || is_tag {
        let problem = format!(
            "must be a path of 1 to {MAX_PATH_LENGTH} ASCII characters, without whitespace, `,`, `\"`, `#` or `\\`"
        );
        return Err(field.create_error(Code::BadStructure, problem).into());
    }
    Ok(path)
}
