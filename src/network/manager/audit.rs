//! Collects the input of [`crate::network::audit`] from an inventory.

use super::AddressManager;
use crate::diagnostic::Diagnostics;
use crate::network::NetworkMap;
use crate::network::audit::{Site, audit_sites};

impl<'a> AddressManager<'_, 'a> {
    /// Audits the maps, the lab of `--pdf`, and the parameters of `nodes` that match `key_patterns`.
    pub fn audit_addresses(
        &self,
        nodes: &[&'a str],
        key_patterns: &[String],
        map_name: Option<&str>,
    ) -> Diagnostics {
        let mut errors = self.collect_address_errors();
        let mut sites = Vec::new();
        for loaded in errors.collect_errors(self.select_maps(map_name)).unwrap_or_default() {
            let map = &loaded.allocator.map;
            let networks =
                errors.collect_errors(self.filter_networks(None, Some(map.name))).unwrap_or_default();
            let members = self.get_network_members(loaded).unwrap_or_default().to_vec();
            sites.push(Site { map, networks, members });
        }

        let model = &self.state.settings.model;
        let lab_map = match &model.pdf {
            Some(pdf) if !sites.iter().any(|site| site.map.uses_pdf(pdf)) => errors
                .collect_errors(NetworkMap::from_lab_files(self.state.workspace, pdf, model.idf.as_deref())),
            _ => None,
        };
        sites.extend(lab_map.iter().map(Site::from_lab_map));

        let rendered_nodes = if key_patterns.is_empty() { &[] } else { nodes };
        let pillars = self.collect_pillar_addresses(rendered_nodes, key_patterns, |_| false);
        let parameters = errors.collect_errors(pillars).unwrap_or_default().selected;
        errors.extend(audit_sites(&sites, &parameters));
        errors
    }
}
