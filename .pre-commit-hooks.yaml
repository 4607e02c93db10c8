# Hooks for https://pre-commit.com. They run the tfbake on PATH, so that it is the one that CI has.
# A unit can read any file, and a deleted one counts too, so they run for every commit.
- id: tfbake-check
  name: tfbake check
  description: Fails where tfbake.lock lacks something that a unit needs.
  entry: tfbake check --locked
  language: system
  pass_filenames: false
  always_run: true
- id: tfbake-lock
  name: tfbake lock
  description: Updates tfbake.lock, and stops the commit so that you can add it.
  entry: tfbake lock
  language: system
  pass_filenames: false
  always_run: true
