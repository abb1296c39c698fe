# Lints and tests pipewright. `.ci/run` adds the tests that need a service.
trigger: [main]

pool:
  vmImage: ubuntu-latest

variables:
  CARGO_TERM_COLOR: always

steps:
- checkout: self
  fetchDepth: 1
- script: cargo fmt --check
  displayName: Format
- script: cargo clippy --locked --all-targets -- -D warnings
  displayName: Lint
- script: cargo test --locked
  displayName: Test
