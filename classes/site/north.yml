classes:
  - common
parameters:
  _param:
    site: north
    timezone: Europe/Oslo
