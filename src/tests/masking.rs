//! Tests that masking is safe in any order of resolving values and creating `Secrets`.

use super::support::TestInventory;
use crate::diagnostic::Origin;
use crate::secrets::Secrets;
use crate::value::LocatedValue;

const NODE: &str = "
exports: {word: 'x${password}'}
parameters:
  password: hunter2
  port: 80
  url: http://web:${port}
  copy: ${password}
  text: is ${copy}
  words: $[ exports:word ]
  fallback: '${absent::[${password}]}'
";

/// Returns the masked parameters of `NODE` as YAML.
fn mask_parameters(creates_secrets_first: bool) -> String {
    let output = TestInventory::new(&[("nodes/n.yml", NODE)]).render_with(|inventory, encoder, _| {
        let arena = inventory.workspace.get_arena();
        let early_secrets = creates_secrets_first.then(|| Secrets::from_inventory(inventory));
        let node = inventory.render_node(arena, inventory.require_node("n")?)?;
        let secrets = early_secrets.unwrap_or_else(|| Secrets::from_inventory(inventory));
        let parameters = LocatedValue { value: node.parameters, origin: Origin::BUILT_IN };
        Ok(encoder.to_bytes(secrets.mask_below(arena, parameters, false).assume_masked()))
    });
    assert!(!output.has_errors, "{}", output.diagnostics);
    output.yaml
}

#[test]
fn tracked_values_are_masked_only_if_built_from_a_secret() {
    let yaml = mask_parameters(true);
    assert!(!yaml.contains("hunter2") && yaml.contains("http://web:80"), "{yaml}");
}

#[test]
fn untracked_values_are_masked_if_built_from_any_reference() {
    let yaml = mask_parameters(false);
    assert!(!yaml.contains("hunter2") && !yaml.contains("http://web:80"), "{yaml}");
    assert!(yaml.contains("port: 80"), "{yaml}");
}
