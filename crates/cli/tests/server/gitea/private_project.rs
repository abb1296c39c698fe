use pipewright_testkit::{json, project};

use super::Gitea;
use crate::FILE;
use crate::forge::SECRET;
use crate::site::Site;

const PIPELINE: &str = r#"
trigger: none
pr: {paths: {exclude: [docs]}}
resources: {repositories: [{repository: shared, type: git, name: shared}]}
jobs:
- job: whole
  steps:
  - {checkout: self, lfs: true, submodules: true}
  - template: greet.yml@shared
  - bash: cat large.bin module/greet.yml
  - bash: |
      set -e
      test -z "$PIPEWRIGHT_FORGE_TOKEN"
      GIT_TERMINAL_PROMPT=0 git fetch || echo "no login is left"
- job: asking
  steps:
  - {checkout: self, persistCredentials: true}
  - bash: |
      set -e
      git fetch && git tag "built-$(Build.BuildId)" && git push origin "built-$(Build.BuildId)"
      echo "the token is $PIPEWRIGHT_FORGE_TOKEN, from $(Build.Repository.Provider)"
      printf 'url=https://127.0.0.1:9\n' | GIT_TERMINAL_PROMPT=0 git credential fill || echo "no login elsewhere"
"#;

#[test]
#[ignore = "needs Gitea, git-lfs, openssl and curl"]
fn a_private_project_has_its_large_files_submodules_templates_and_statuses_needs_gitea() {
    let shared = project!().file("greet.yml", "steps: [bash: echo from the template]\n").commit();
    let gitea = Gitea::start(&shared);
    gitea.add_private_repository("shared", &shared);

    let app = project!().file(FILE, PIPELINE).commit().env("SSL_CERT_FILE", &gitea.authority);
    app.git(&["lfs", "install", "--local"]);
    app.git(&["lfs", "track", "*.bin"]);
    app.write("large.bin", "the large content\n");
    app.write(".gitmodules", "[submodule \"module\"]\npath = module\nurl = ../shared.git\n");
    app.git(&["add", "-A"]);
    app.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        &format!("160000,{},module", shared.git(&["rev-parse", "HEAD"])),
    ]);
    app.git(&["commit", "-qm", "Add a large file and a submodule"]);
    std::fs::create_dir(app.root().join("module")).unwrap();
    gitea.add_private_repository("app", &app);

    let url = format!("{}/team/app.git", gitea.url);
    let definition = json!({"url": url, "forge": "gitea", "forge_token": gitea.token, "webhook_secret": SECRET});
    let site = Site::serving(app, definition);
    site.ends_as(site.run_by_hand("app"), "succeeded");
    let log = site.log(1);
    let of_checkout = ["from the template", "the large content", "steps: [bash", "no login is left"];
    for text in of_checkout.into_iter().chain(["the token is ***, from Git\n", "no login elsewhere"]) {
        assert!(log.contains(text), "{text:?} is not in\n{log}");
    }
    gitea.api("repos/team/app/tags/built-1", None);
    gitea.wait_for_success(&site.repository.git(&["rev-parse", "HEAD"]), "pipewright/app");
    site.repository.assert_not_stored(&gitea.token);

    gitea.add_webhook(&site, "pull_request");
    for folder in ["docs", "src"] {
        site.repository.git(&["checkout", "-qb", folder, "main"]);
        let head = site.commit(&format!("{folder}/a"), "Propose");
        gitea.push(&site.repository, "app", folder);
        gitea.api("repos/team/app/pulls", Some(json!({"title": folder, "head": folder, "base": "main"})));
        gitea.wait_for_success(&head, "pipewright/app (pull request)");
    }
    assert_eq!(site.causes(), ["refs/heads/main Manual", "refs/pull/2/merge PullRequest"]);
}

const WATCHING: &str = "
trigger: none
resources: {repositories: [{repository: shared, type: git, name: shared, trigger: [main]}]}
steps: [checkout: shared, bash: echo $(Resources.TriggeringAlias) has $(ls)]";

#[test]
#[ignore = "needs Gitea, openssl and curl"]
fn polling_finds_pull_requests_and_other_repositories_pushes_and_a_comment_builds_again_needs_gitea() {
    let shared = project!().file("first", "").commit();
    let gitea = Gitea::start(&shared);
    gitea.add_private_repository("shared", &shared);
    let app = project!().file(FILE, WATCHING).commit().env("SSL_CERT_FILE", &gitea.authority);
    gitea.add_private_repository("app", &app);
    let definition = json!({
        "url": format!("{}/team/app.git", gitea.url), "forge": "gitea", "forge_token": gitea.token,
        "webhook_secret": SECRET, "poll_seconds": 1, "poll_pull_requests": true,
    });
    let site = Site::serving(app, definition);

    site.repository.git(&["checkout", "-qb", "topic"]);
    let head = site.commit("a", "Propose");
    gitea.push(&site.repository, "app", "topic");
    gitea.api("repos/team/app/pulls", Some(json!({"title": "Topic", "head": "topic", "base": "main"})));
    gitea.wait_for_success(&head, "pipewright/app (pull request)");

    gitea.add_webhook(&site, "pull_request_comment");
    gitea.api("repos/team/app/issues/1/comments", Some(json!({"body": "/azp run"})));
    site.ends_as(2, "succeeded");

    let shared = shared.file("second", "").commit();
    gitea.push(&shared, "shared", "main");
    site.ends_as(3, "succeeded");
    assert!(site.log(3).contains("shared has first second"), "{}", site.log(3));
    let of_pull_request = "refs/pull/1/merge PullRequest";
    assert_eq!(site.causes(), [of_pull_request, of_pull_request, "refs/heads/main ResourceTrigger"]);
}
