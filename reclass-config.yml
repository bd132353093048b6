# An example inventory: two sites, each with a k3s cluster. `reclassify render nodes/` writes rendered/.
# This file is optional, and these are the defaults. docs/settings.md lists every setting.
nodes_uri: nodes
classes_uri: classes
