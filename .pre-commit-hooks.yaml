- id: pipewright-check
  name: pipewright check
  description: Finds mistakes in Azure pipelines, their templates, and Jenkinsfiles. Needs pipewright on the PATH.
  language: system
  # An edit to a template can break any pipeline, so all are checked.
  entry: pipewright check .
  pass_filenames: false
  files: (\.ya?ml|\.groovy|Jenkinsfile[^/]*|pipewright\.toml)$
