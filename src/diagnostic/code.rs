//! The stable code of each kind of diagnostic.
//!
//! `docs/diagnostic-codes.md` is generated from the doc comments below, and each code has a fixture in
//! `tests/diagnostics/`. Keep the variants in alphabetical order.

use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

/// Displays in kebab case, as in `error[type-conflict]`. Released codes never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    /// A literal address in a node's parameters is also allocated by a network map to another owner. Change
    /// the address, or reference it through `_net` if both denote the same machine.
    AddressHandedOut,
    /// A statically assigned address lies inside a pool that another service, such as DHCP, allocates from.
    /// Change the address or shrink the pool.
    AddressInPool,
    /// An address lookup names a node, host, network or address family for which no address exists. Correct
    /// the name, or add the owner to the network's map.
    AddressNotFound,
    /// A literal address in a node's parameters lies in a network's allocation range, so the map could
    /// allocate it again. Add it to `reserved`, or record it with `reclassify net adopt`.
    AddressNotHeld,
    /// A locked address lies outside its network, usually after a change of `cidr`. Restore the `cidr`, or
    /// move the addresses with `reclassify net renumber`.
    AddressOutside,
    /// A node or class sets a value under `_net` that only the network map may define. Remove it, and
    /// assign a specific address under `fixed` in the map.
    AddressOverride,
    /// The output contains addresses that are not in the lock file and can still change. Run `reclassify
    /// net lock` or `reclassify render`, and commit the lock file.
    AddressPreview,
    /// An address of a node or host is excluded from allocation, for example because it is reserved or in a
    /// pool. Change the map, or free a locked address with `reclassify net release`.
    AddressSetAside,
    /// The lock file has an address or subnet that no node or host uses any more. Release it with
    /// `reclassify net prune`, or after a rename, keep it with `reclassify net rename`.
    AddressStale,
    /// Two nodes, hosts or parameters have the same address. Change one of them, or release the unused lock
    /// entry with `reclassify net release --contested`.
    AddressTwice,
    /// An interface that only serves locked addresses, such as a Salt pillar, needs an address that is not
    /// in the lock file. Run `reclassify net lock`, and commit `net_maps/`.
    AddressUnlocked,
    /// A node is on several networks that have a gateway of one address family. Set `default_route: true` on
    /// exactly one of them.
    AmbiguousDefaultRoute,
    /// The argument of a `net` command matches entries in several network maps. Select one with `--map`.
    AmbiguousMap,
    /// A node's networks come from several maps, or several of them have `primary`. Set `primary: true` on
    /// exactly one of them.
    AmbiguousPrimary,
    /// A value is not a valid IP address, address range or CIDR network, or a CIDR network has host bits
    /// set. Correct the value at the reported position.
    BadAddress,
    /// A lab's pod descriptor (PDF) or installer descriptor (IDF) has an invalid or inconsistent value.
    /// Correct the reported field.
    BadLab,
    /// A node's interfaces, bonds, VLANs or bridges cannot be created, for example because a NIC is in two
    /// bonds. Correct one of the reported lines.
    BadLink,
    /// A line of an address lock file cannot be parsed. Correct the line, or restore the file from version
    /// control.
    BadLock,
    /// A network map has an invalid or contradictory value, such as a VLAN tag outside 1 to 4094. Correct
    /// the reported key.
    BadMap,
    /// An entry of `class_mappings` cannot be parsed, for example because its regular expression is
    /// invalid. Correct the entry in the settings.
    BadMapping,
    /// A route has an unknown destination, an unreachable next hop, or the destination and metric of another
    /// route. Correct its `to`, `via` or `metric`.
    BadRoute,
    /// A schema in the `schemas` setting is not valid JSON Schema, or references a file that is missing or
    /// outside the inventory. Correct the schema, and copy referenced schemas into the inventory.
    BadSchema,
    /// A setting has the wrong type or an unsupported value. Correct it in `reclass-config.yml` or in the
    /// options that supplied it.
    BadSetting,
    /// A file or value has the wrong type or structure, such as a dict where a list is required. Rewrite it
    /// in the form that the message names.
    BadStructure,
    /// A BMC has the same address as another machine or parameter. Assign a unique address to one of them.
    BmcCollision,
    /// A BMC's address lies inside an address pool. Change the address or shrink the pool.
    BmcInPool,
    /// `net rename` cannot transfer lock entries, for example because the old name still exists or the new
    /// one does not. Rename the node or network in the inventory first, then repeat the command.
    CannotRename,
    /// Classes include each other, directly or indirectly. Remove one `classes` entry from the reported
    /// cycle.
    ClassCycle,
    /// A reference in a class name cannot be resolved from the classes merged before it. Define the
    /// parameter in an earlier class; the node's own parameters are not visible there.
    ClassNameUnresolved,
    /// A `classes` entry names a class that has no file. Correct the name or add the file;
    /// `ignore_class_notfound` skips optional classes.
    ClassNotFound,
    /// A parameter that was declared constant with the `=` prefix is set again. Remove the later assignment
    /// or the prefix.
    ConstantChanged,
    /// A reference inside text resolves to a list or dict, which is written in Python's notation. Refer to
    /// one member, or make the reference the whole value.
    ContainerInText,
    /// A node needs an encrypted value, and no key is available. Provide the key as for `sops` or `eyaml`, or
    /// install that program.
    DecryptionKeyMissing,
    /// A node needs an encrypted value, and the available keys do not decrypt it. Use the key of one of its
    /// recipients, or have yours added with `sops updatekeys`.
    DecryptionKeyWrong,
    /// Several machines have the same MAC address. Correct the address in the lab descriptor or node that
    /// copied it.
    DuplicateMac,
    /// Two files or generated nodes define the same node or class name. Rename or remove one; for nodes in
    /// different directories, `compose_node_name` makes the names distinct.
    DuplicateName,
    /// A parameter that `net audit` treats as an address is empty. Set an address or remove the parameter.
    EmptyValue,
    /// An input file is not valid UTF-8. Convert the file to UTF-8.
    Encoding,
    /// A SOPS file was edited, merged or damaged after it was encrypted. Restore it, and change it only with
    /// `sops edit`.
    EncryptedFileChanged,
    /// Two entries of `_files` or `_k3s` write the same path, or one path is both a file and a directory.
    /// Change or remove one entry.
    FileConflict,
    /// A file mode is not a quoted string of octal digits. Write it as `'0644'`, because YAML reads
    /// unquoted digits as a number.
    FileMode,
    /// A key of `_files` is not a valid absolute file path. Use the file's full path on the node, such as
    /// `/etc/motd`.
    FilePath,
    /// A gateway's address is also assigned to another machine or parameter. Change one of the addresses.
    GatewayCollision,
    /// A gateway's address lies inside an address pool. Change the gateway or shrink the pool.
    GatewayInPool,
    /// A network's gateway lies outside its `cidr`, so nodes have no direct route to it. Correct the
    /// gateway or the `cidr`.
    GatewayOutsideNetwork,
    /// A node definition under `reclass:storage` cannot be expanded, for example because an IP range has
    /// too few addresses. Correct the reported field.
    GeneratedNodes,
    /// A git repository, branch or revision cannot be read, or a fetch failed or exceeded `fetch_timeout`.
    /// Check the URL and revision, and fetch missing history with `git fetch --unshallow` in a shallow
    /// clone.
    Git,
    /// A class and an application with different nodes map to the same Ansible group name. Rename one of
    /// them.
    GroupClash,
    /// Salt's `ext_pillar` and `master_tops` options give different values for a setting, so one value is
    /// ignored. Use the same value in both.
    IgnoredSetting,
    /// A network's `interface` index exceeds the interfaces that the lab descriptors list for a member.
    /// Correct the zero-based index, or add the interface.
    InterfaceIndexOutOfRange,
    /// reclassify panicked while computing a pillar, which is a bug. Report it with an inventory that
    /// reproduces it.
    Internal,
    /// A class name contains an invalid character, such as a slash or a space. Separate directories with
    /// dots, as in `role.web`.
    InvalidClassName,
    /// A file or directory cannot be read or written. Correct the path or permissions according to the
    /// operating system's error in the message.
    Io,
    /// The jumphost has the same address as another machine or parameter. Assign a unique address to one of
    /// them.
    JumphostCollision,
    /// The jumphost's address lies inside an address pool. Change the address or shrink the pool.
    JumphostInPool,
    /// A component argument in `_k3s` is not a flag of that component, or overrides a flag that k3s sets
    /// itself. Correct the name, or use the dedicated key, such as `_k3s:labels`.
    K3sArgument,
    /// `cluster-dns` is not a usable address in the service range, or that range is too small for it.
    /// Choose another address or enlarge `service-cidr`.
    K3sClusterDns,
    /// The k3s configuration combines incompatible options, such as `disable-apiserver` on every server.
    /// Remove one of the reported options.
    K3sConflict,
    /// The datastore does not match the cluster, such as SQLite with several servers or `external` without
    /// `datastore-endpoint`. Correct `_k3s:datastore` or the endpoint.
    K3sDatastore,
    /// The cluster has an even number of etcd members, which tolerates no more failures than one member
    /// fewer. Use an odd number of members.
    K3sEtcdQuorum,
    /// Node addresses, pod ranges and service ranges differ in their IP families or in the order of those
    /// families. Use the same families in the same order for all of them.
    K3sFamily,
    /// The k3s configuration sets a derived or unsupported key, uses a short name or `+` suffix, or repeats
    /// a key in `config` and `unchecked_config`. Remove the key, or set it once under its full name.
    K3sKey,
    /// A node label has a key or value that Kubernetes rejects, or is derived from `_k3s:role`. Correct or
    /// remove the entry in `_k3s:labels`.
    K3sLabel,
    /// A manifest has an invalid name, shares the name of a packaged or disabled manifest, or is missing on
    /// the prime. Rename it, or define it on the prime.
    K3sManifest,
    /// Members of one cluster differ in a setting that they must share. Set it once in a class that all of
    /// them include.
    K3sMismatch,
    /// A node is not on the network that `_k3s:network` names, two members share an address, or `host-gw`
    /// spans subnets. Correct the network, the address or the flannel backend.
    K3sNetwork,
    /// A node name is invalid in Kubernetes, or equals another member's name in lower case. Rename the
    /// node, or set `_k3s:config:node-name`.
    K3sNodeName,
    /// The pod or service range overlaps the other range, a node address, the API endpoint or a member's
    /// network. Choose a disjoint `cluster-cidr` or `service-cidr`.
    K3sOverlap,
    /// The pod range has too few subnets for the cluster's nodes, or an IPv6 pod range has too many. Change
    /// the prefix length of `cluster-cidr`.
    K3sPodRange,
    /// A cluster has no node with the role `prime`, or more than one. Give that role to exactly one server.
    K3sPrime,
    /// A node in a cluster with several members has no role. Set `_k3s:role` to `prime`, `server` or
    /// `agent`.
    K3sRole,
    /// The service range is larger than k3s supports. Limit `service-cidr` to a /12 for IPv4 and a /112 for
    /// IPv6.
    K3sServiceRange,
    /// A taint is invalid in Kubernetes, or two taints have the same key and effect. Correct or remove the
    /// entry in `_k3s:taints`.
    K3sTaint,
    /// A secret of the servers reaches an agent, or k3s rejects the format of a token. Move the secret and
    /// its references to a class that only servers include, or correct the token.
    K3sToken,
    /// A value in `_k3s` is not a valid version, address, range, port, duration, schedule, registry, path or
    /// URL. Use the format that the message names.
    K3sValue,
    /// The k3s versions of a cluster violate the version skew policy, or a release does not have an option.
    /// Upgrade every server before the agents, by one minor release at a time.
    K3sVersion,
    /// The parameter path given to a command does not exist in the node. Correct the path; its keys are
    /// separated by `:`.
    KeyNotFound,
    /// The lock file has addresses for a removed node while a new node receives new ones, which suggests a
    /// rename. Transfer them with `reclassify net rename`, or free them with `reclassify net prune`.
    LikelyRename,
    /// An input or a computed value exceeds a limit on size, nesting depth or evaluation steps. Reduce or
    /// split the input; the message names the limit.
    Limit,
    /// A secret's value has a `{{ ... }}` that Ansible will not evaluate, so the text itself becomes the
    /// secret. Encrypt the value, or set `ansible_templates: true`.
    LiteralTemplate,
    /// A lock file has an unresolved merge conflict in which both sides claim an address. Release the
    /// unused entry with `reclassify net release --contested`.
    LockConflict,
    /// A map has no lock file, and allocating again would change previously rendered addresses. Restore the
    /// lock file, or accept new addresses with `reclassify net lock`.
    LockLost,
    /// A lock file has a format version that this release cannot read. Upgrade reclassify.
    LockVersion,
    /// A lock file has no network map of the same name. Restore the map, rename the lock file to match it,
    /// or delete the lock file if the map is obsolete.
    LockWithoutMap,
    /// A lock file has addresses on a network that its map no longer defines. Restore the network, or run
    /// `reclassify net rename` or `reclassify net release --network`.
    LockWithoutNetwork,
    /// The named network map does not exist. Use the name of a file in `net_maps/`, without its extension.
    MapNotFound,
    /// New addresses cannot be allocated because a node's classes or its value of `per`, which determine
    /// its networks, cannot be resolved. Fix that node's error first.
    MembershipUnknown,
    /// `classes` or a second `parameters` is indented below `parameters`, where it is an ordinary parameter.
    /// Correct its indentation.
    MisplacedSection,
    /// A class does not exist and was skipped because of `ignore_class_notfound`. Add the class, or correct
    /// or remove the `classes` entry.
    MissingClass,
    /// A dict lacks a required key, such as `template` or `data` in an entry of `_files`. Add the key that
    /// the message names.
    MissingKey,
    /// A key that nothing refers to is one typo away from an inherited sibling or from `_param`, so it
    /// overrides nothing. Correct its name.
    MisspeltKey,
    /// A network has fewer free addresses than its members need, or a supernet has no free block. Enlarge
    /// its `range` or `cidr`, or free stale entries with `reclassify net prune`.
    NetworkFull,
    /// No network map defines the named network. Correct the name, or add the network to a map.
    NetworkNotFound,
    /// The address ranges of two networks overlap. Give them disjoint `cidr` values, or give the maps of
    /// unconnected sites different values of `address_space`.
    NetworkOverlap,
    /// Two maps select the same node and define a network of the same name. Restrict `nodes` or `classes`
    /// in one map, or rename one network.
    NetworkTwice,
    /// The inventory or its nodes directory does not exist. Pass the inventory with `--base`, or correct
    /// `inventory_base_uri` or `nodes_uri`.
    NoInventory,
    /// No node matches the given name, glob or path, or `pillar` received a minion id that contains quotes
    /// or differs between its two arguments. Correct the name, or add the node's file.
    NodeNotFound,
    /// A string names an existing parameter in a syntax that is not interpolated, such as `$(a:b)`. Write
    /// `${a:b}` if a reference is intended.
    NotAReference,
    /// `net adopt` cannot record a member's address, for example because the parameter is not an address of
    /// that network. Correct the parameter or the `--from` key.
    NotAdopted,
    /// A command that frees addresses was not confirmed, or the inventory changed during the prompt. Run it
    /// again and answer `y`, or pass `--yes`.
    NotConfirmed,
    /// No lock file has an entry for the given node, host or address. Correct the argument; an address that
    /// is only a preview has no entry.
    NotInLock,
    /// The output path of `report` is inside an input directory, or is an existing file that is not a
    /// report. Choose another path with `--out`.
    OutputFile,
    /// The output directory is inside an input directory or contains files that reclassify did not write,
    /// or two output paths conflict. Choose a new or empty directory, or rename the conflicting output.
    OutputFolder,
    /// A reference puts a PGP message and its last newline inside a longer text, where Salt keeps that
    /// newline. Write the message as a block without a final newline.
    PgpNewline,
    /// A secret is in plain text, although the inventory has a `.sops.yaml`. Move it to a file that `sops`
    /// encrypts.
    PlainSecret,
    /// Two address pools overlap. Give them disjoint ranges.
    PoolOverlap,
    /// An inventory query `$[...]` is malformed, compares with an unsupported value, or occurs where
    /// queries are not allowed. Correct it, or escape literal text as `\$[`.
    QueryExpression,
    /// An inventory query cannot evaluate the exports of another node. Fix that node, or add
    /// `+IgnoreErrors` to the query to skip it.
    QueryFailed,
    /// An assignment sets a parameter to the value that it already has in every affected node. Remove the
    /// assignment.
    RedundantOverride,
    /// Parameters reference each other, directly or indirectly. Replace one reference in the reported cycle
    /// with a value.
    ReferenceCycle,
    /// `rename` cannot edit a use of the name, or the rename would change more than the name. Change the listed
    /// lines by hand, or choose another name.
    RenameRefused,
    /// A key occurs twice in one YAML mapping, so its first value is discarded. Merge the entries or remove
    /// one.
    RepeatedKey,
    /// A node with rendered files sets `_rendered`, which holds those files in its pillar. Rename the
    /// parameter.
    ReservedKey,
    /// A parameter violates a JSON Schema from the `schemas` setting. Correct the value or the schema.
    Schema,
    /// A file resembles a node, class or settings file but is not loaded because of its name, such as
    /// `web.YML` or `db.yml.txt`. Correct its extension, or move it out of the inventory.
    SkippedFile,
    /// An input path is a FIFO, socket or device. Remove it, or replace it with a regular file.
    SpecialFile,
    /// A value is ciphertext that neither `reclassify` nor the program that receives it will decrypt. Encrypt
    /// it in a form that one of them supports.
    StrayCiphertext,
    /// A symbolic link among the nodes or classes points to a directory that contains it. Remove the link
    /// unless class names depend on it.
    SymlinkLoop,
    /// A reference or query in a string is malformed, such as `${` without a closing `}`. Correct it, or
    /// escape literal text as `\${` or `\$[`.
    Syntax,
    /// A template failed during evaluation, for example on an unknown filter or an invalid argument.
    /// Correct the expression at the reported position.
    Template,
    /// No template directory contains the named template. Correct the name, or add its directory to
    /// `template_path`.
    TemplateNotFound,
    /// A node file's template writes null or converts it to text. Set the value, test it with `is none`, or
    /// replace it with `default('', true)`.
    TemplateNull,
    /// A template name resolves outside the template directories, for example through `..`. Add its
    /// directory with `--template-path` or `template_path`, and use a name relative to it.
    TemplatePath,
    /// A template is not valid Jinja syntax. Correct the tag or expression at the reported position.
    TemplateSyntax,
    /// A template uses a variable or attribute that is not defined. Correct the name, define the parameter,
    /// or supply a fallback with the `default` filter.
    TemplateUndefined,
    /// A node or host has two addresses of one family on the same network, usually after a merge of lock
    /// files. Free the unused one with `reclassify net release`.
    TwoAddresses,
    /// Two values of incompatible types are merged, such as a dict over a list. Use the same type, or
    /// prefix the key with `~` to replace the earlier value.
    TypeConflict,
    /// A dict with a fixed set of keys, such as a network map or an entry of `_files`, has an unrecognized
    /// key. Correct or remove the key.
    UnknownKey,
    /// A node or class file has a top-level key that has no effect, such as `paramters`. Correct its
    /// spelling, or move it under `parameters`.
    UnknownSection,
    /// A key of `reclass-config.yml` resembles a setting but is ignored, such as `secrets_keys`. Correct
    /// its spelling.
    UnknownSetting,
    /// A reference `${...}` names a parameter that the node does not have. Correct the path or define the
    /// parameter; escape a shell variable as `\${...}`.
    UnresolvedReference,
    /// No node includes the class, directly or indirectly. Include it in a node, or delete it.
    UnusedClass,
    /// No reference or template uses a key of `_param`. Remove the key, or correct the reference that
    /// should use it.
    UnusedParam,
    /// A reference puts a `!vault` value inside text, but Ansible decrypts only whole values. Encrypt the
    /// whole text, or use SOPS.
    VaultInText,
    /// A file is not valid YAML, or uses an unsupported tag. Correct the syntax at the reported position.
    Yaml,
    /// YAML 1.1 reads unquoted text differently than it appears, such as `no` as a boolean or `0644` as
    /// 420. Quote the value if it is a string.
    YamlSurprise,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::{env, fs};

    use super::*;

    /// Cargo runs tests in the package's root directory.
    const PAGE_PATH: &str = "docs/diagnostic-codes.md";
    const PAGE_HEADER: &str = "\
# Diagnostic codes

Every error and warning has a stable code, as in `error[type-conflict]`. `check -o json` and SARIF carry the same code.
This page is generated from `src/diagnostic/code.rs`.

| Code | Cause and remedy |
|---|---|
";

    fn format_page() -> String {
        let mut page = PAGE_HEADER.to_owned();
        for code in Code::VARIANTS {
            let description = code.get_documentation().expect("every code has a doc comment");
            let lines: Vec<&str> = description.lines().map(str::trim).collect();
            page += &format!("| `{code}` | {} |\n", lines.join(" ").replace('|', "\\|"));
        }
        page
    }

    #[test]
    fn documentation_page_lists_every_code() {
        let expected_page = format_page();
        if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            fs::write(PAGE_PATH, &expected_page).unwrap();
        }
        let actual_page = fs::read_to_string(PAGE_PATH).unwrap();
        assert!(
            actual_page == expected_page,
            "{PAGE_PATH} is outdated: run `INSTA_UPDATE=always cargo test`"
        );
    }

    #[test]
    fn every_code_of_the_command_has_a_fixture() {
        // Only the Salt adapter emits `ignored-setting`, and only a panic causes `internal`.
        let exempt_codes = [Code::IgnoredSetting, Code::Internal];
        let has_fixture = |code: &Code| Path::new(&format!("tests/diagnostics/{code}.yml")).exists();
        let codes_without_fixture: Vec<Code> =
            Code::VARIANTS.iter().copied().filter(|code| !has_fixture(code)).collect();
        assert_eq!(codes_without_fixture, exempt_codes);
    }
}
