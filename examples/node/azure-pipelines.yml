# Installs a Node.js version, caches npm's downloads, checks and tests the code, and publishes a package.
variables:
  NPM_CONFIG_CACHE: $(Pipeline.Workspace)/npm-cache

steps:
- bash: |
    # This example also runs from inside pipewright's own repository.
    [ -f package.json ] || cd examples/node
    echo "##vso[task.setvariable variable=project]$PWD"
  displayName: Find the project

- task: UseNode@1
  inputs:
    version: 22.x

- task: Cache@2
  inputs:
    key: npm | "$(Agent.OS)" | $(project)/package.json
    restoreKeys: npm | "$(Agent.OS)"
    path: $(NPM_CONFIG_CACHE)

- task: Npm@1
  displayName: Install
  inputs:
    workingDir: $(project)

- script: npm run check && npm test
  displayName: Check and test
  workingDirectory: $(project)

- task: PublishTestResults@2
  condition: succeededOrFailed()

- script: npm pack --pack-destination "$(Build.ArtifactStagingDirectory)"
  displayName: Pack
  workingDirectory: $(project)

- publish: $(Build.ArtifactStagingDirectory)
  artifact: package
