#!/usr/bin/env bash
# Usage: make.sh PIPEWRIGHT
# Writes two archives of what that binary leaves behind. VERSION.tar.gz is a state folder with a server's, and
# failed/VERSION.tar.gz is a project with failed runs and their workspaces. Make them for each release that changes a
# format, and never make an old one again. It works in a private /mnt, so no real path or name gets in.
set -euo pipefail
if [ "$1" != --inside ]; then
  exec env -i PATH=/usr/bin:/bin unshare --map-root-user --mount --uts "$0" --inside "$(realpath "$1")"
fi
histories=$(realpath "$(dirname "$0")")
hostname example
mount -t tmpfs tmpfs /mnt
mkdir /mnt/bin /mnt/home /mnt/project
cp "$2" /mnt/bin/pipewright
export PATH=/mnt/bin:$PATH HOME=/mnt/home PIPEWRIGHT_HOME=/mnt/state PIPEWRIGHT_BACKEND=host
cd /mnt/project
unset OLDPWD

cat >azure-pipelines.yml <<'END'
variables:
  flavour: plain
jobs:
- job: Build
  steps:
  - bash: echo "built $(flavour)" | tee out.txt
    displayName: Compile
  - publish: out.txt
    artifact: drop
- job: Deploy
  condition: eq(variables.flavour, 'release')
  steps:
  - bash: echo deployed
END
cat >Jenkinsfile <<'END'
pipeline {
  agent any
  stages {
    stage('Build') { steps { sh 'echo built | tee out.txt'; archiveArtifacts 'out.txt' } }
    stage('Deploy') { when { branch 'release' }; steps { echo 'deployed' } }
    stage('Test') { steps { sh 'echo broken; exit 3' } }
  }
}
END
git init -qb main
git add .
git -c user.name=Test -c user.email=test@example.invalid commit -qm Start

pipewright run azure-pipelines.yml
pipewright run Jenkinsfile || [ $? = 1 ]
pipewright clean --workspaces

coproc pipewright serve --listen 127.0.0.1:0 --backend host
server=$!
trap 'kill $server 2>/dev/null || true' EXIT
read -r _ _ url <&"${COPROC[0]}"
pipewright admin project add shop /mnt/project --poll 0
printf 'not a real secret' | pipewright admin secret set shop KEY
PIPEWRIGHT_TOKEN=$(pipewright admin token add admin fixture)
export PIPEWRIGHT_TOKEN
until curl -fsS -H "Authorization: Bearer $PIPEWRIGHT_TOKEN" -d '{}' "$url/api/v1/pipelines/shop/runs"; do sleep 1; done
until pipewright runs --server "$url" | grep succeeded; do sleep 1; done
kill "$server"
wait "$server" || true

archive=$(pipewright --version | cut -d' ' -f2).tar.gz
pack() { tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --directory=/mnt "$@"; }
# Clones are fetched again when they are missing.
pack --file "$histories/$archive" --exclude='*.git' state

rm -r /mnt/state
cat >azure-pipelines.yml <<'END'
steps:
- bash: echo "@@ building"; echo built >out.txt; echo "##vso[task.setvariable variable=word]remembered"
- bash: test -e fixed && echo "@@ $(<out.txt) $(word)"
END
cat >Jenkinsfile <<'END'
node {
  checkout scm
  def word = sh(script: 'echo built >out.txt; echo "@@ building" >&2; printf remembered', returnStdout: true)
  sh "test -e fixed && echo @@ \$(cat out.txt) ${word}"
}
END
pipewright run azure-pipelines.yml || [ $? = 1 ]
pipewright run Jenkinsfile || [ $? = 1 ]
pack --file "$histories/failed/$archive" --exclude='*.sample' project state
