classes:
  - common
parameters:
  _param:
    site: south
    timezone: Europe/Lisbon
