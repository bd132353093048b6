classes:
  - db.*
  - cloud-server.*
  - node.${_reclass_:name:short}.*
