# Two legs build in parallel and publish to one artifact; a third job gathers what they made.
variables:
  greeting: Hello

jobs:
- job: Greet
  strategy:
    matrix:
      world: {who: world}
      moon: {who: moon}
  steps:
  - checkout: none
  - bash: echo "$(greeting), $(who)!" | tee "$(Build.ArtifactStagingDirectory)/$(who).txt"
    displayName: Write a greeting
  - task: PublishBuildArtifacts@1
    inputs:
      ArtifactName: greetings

- job: Gather
  dependsOn: Greet
  steps:
  - checkout: none
  - download: current
  - bash: cat "$(Pipeline.Workspace)"/greetings/*.txt
    displayName: Read them all
  - bash: echo "This would be a release"
    displayName: Release
    condition: and(succeeded(), startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
