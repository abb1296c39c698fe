use std::time::Duration;

use crate::forge::StatusApi;
use crate::repository;
use crate::site::{Site, gated};

#[test]
fn each_forge_is_told_in_its_own_words() {
    for (forge, scheme, word) in
        [("github", "bearer", "failure"), ("gitlab", "bearer", "failed"), ("gitea", "token", "failure")]
    {
        let api = StatusApi::start(&[]);
        let site = Site::serving(repository("steps:\n- bash: exit 1"), api.definition(forge));
        site.run_by_hand("app");
        let posted = api.verdict();
        let commit = site.repository.git(&["rev-parse", "HEAD"]);
        assert!(posted.head.starts_with(&format!("post /repo/statuses/{commit} ")));
        assert!(posted.head.contains(&format!("authorization: {scheme} the-token")));
        assert_eq!([&posted.body["state"], &posted.body["context"]], [word, "pipewright/app"]);
        assert_eq!(posted.body["target_url"], format!("{}/runs/1", site.url));
    }
}

#[test]
fn a_status_is_tried_again_but_not_before_the_forge_allows() {
    let api = StatusApi::start(&["502 Bad Gateway", "429 Too Many Requests\r\nretry-after: 4"]);
    let site = Site::serving(repository(&gated("")), api.definition("gitea"));
    site.run_by_hand("app");
    api.posted_when(|posted| posted.len() == 2);
    site.open_gate();
    assert_eq!(api.verdict().body["state"], "success");
    let posted = api.posted_when(|_| true);
    assert_eq!(posted[0].body["state"], "pending");
    assert!(posted[2].at - posted[1].at >= Duration::from_secs(4));
}

#[test]
fn work_that_was_not_done_is_never_a_success() {
    let deployment = "steps:\n- task: AzureWebApp@1\n  inputs: {azureSubscription: live, appName: shop}";
    for yaml in ["pool: {vmImage: windows-2022}\nsteps:\n- script: echo", deployment] {
        let api = StatusApi::start(&[]);
        let site = Site::serving(repository(yaml), api.definition("gitea"));
        site.ends_as(site.run_by_hand("app"), "incomplete");
        assert_eq!(api.verdict().body["state"], "error");
    }
}
