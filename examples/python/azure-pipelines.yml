# Installs a Python version, caches pip's downloads, runs the tests with coverage, and publishes a wheel.
variables:
  PIP_CACHE_DIR: $(Pipeline.Workspace)/pip-cache

steps:
- bash: |
    # This example also runs from inside pipewright's own repository.
    [ -f pyproject.toml ] || cd examples/python
    echo "##vso[task.setvariable variable=project]$PWD"
    mkdir -p "$PIP_CACHE_DIR"
  displayName: Find the project

- task: UsePythonVersion@0
  inputs:
    versionSpec: '3.13'

- task: Cache@2
  inputs:
    key: pip | "$(Agent.OS)" | $(project)/pyproject.toml
    restoreKeys: pip | "$(Agent.OS)"
    path: $(PIP_CACHE_DIR)

- script: pip install --quiet --editable '.[test]'
  displayName: Install
  workingDirectory: $(project)

- script: pytest --junitxml=TEST-results.xml --cov=temperature --cov-report=xml
  displayName: Test
  workingDirectory: $(project)

- task: PublishTestResults@2
  condition: succeededOrFailed()

- task: PublishCodeCoverageResults@2
  inputs:
    summaryFileLocation: $(project)/coverage.xml

- script: pip wheel --quiet --no-deps --wheel-dir "$(Build.ArtifactStagingDirectory)" .
  displayName: Build a wheel
  workingDirectory: $(project)

- publish: $(Build.ArtifactStagingDirectory)
  artifact: wheel
