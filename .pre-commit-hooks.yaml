- id: reclassify-check
  name: reclassify check
  description: Finds every error and likely mistake in a reclass inventory.
  entry: reclassify check
  language: rust
  pass_filenames: false
  # A commit that only deletes a class can break nodes too, and pre-commit passes no deleted file.
  always_run: true
- id: reclassify-check-installed
  name: reclassify check
  description: The same, with the reclassify on PATH.
  entry: reclassify check
  language: system
  pass_filenames: false
  always_run: true
