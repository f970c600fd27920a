# Each checks the whole repository, since a change to one file can break an install elsewhere.
- id: upgate
  name: upgate
  description: Builds upgate once, and checks whether the manifests would break an upgrade.
  language: script
  entry: .github/scripts/hook.sh
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|json|tpl)$
- id: upgate-installed
  name: upgate
  description: The same, with the upgate that is on the PATH.
  language: system
  entry: upgate check
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|json|tpl)$
