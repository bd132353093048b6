# Marks the root of this inventory. docs/company.md describes it.
output: yaml
