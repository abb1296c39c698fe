//! Roles in single projects, and the audit log.

use pipewright_testkit::json;

use crate::site::Site;
use crate::{FILE, TWO_DEPLOYMENTS, repository};

#[test]
fn a_guest_sees_and_runs_only_the_projects_in_which_they_have_a_role() {
    let site = Site::serving(repository("steps: [bash: echo]"), json!({}));
    site.define("hidden", json!({"pipelines": [FILE]}));
    site.ends_as(site.run_by_hand("hidden"), "succeeded");
    let guest = site.sign_in("gus", &site.admin(&["user", "add", "gus", "guest"]));
    let token = site.admin(&["token", "add", "gus", "tests"]);
    let api = |method: &str, path: &str| site.api_as(&token, method, path, json!({}));
    api("GET", "projects/app").is(403);

    site.as_admin().post("/projects/app/members", "user=gus&role=view").is(303);
    api("GET", "runs?project=app").is(200);
    api("POST", "pipelines/app/runs").is(403);
    site.admin(&["user", "role", "gus", "run", "--project", "app"]);
    api("POST", "pipelines/app/runs").is(201);
    guest.get("/runs/2").is(200);
    guest.get("/projects/app/settings").is(403);

    let listings = ["projects", "queue", "runs?project=app&pipeline=hidden"];
    listings.into_iter().for_each(|path| drop(api("GET", path).never_says("\"hidden\"")));
    for path in
        ["runs", "runs?project=hidden", "runs?pipeline=hidden", "runs/1", "runs/1/logs/1", "runs/1/pull", "audit"]
    {
        api("GET", path).is(403);
    }
    api("POST", "runs/1/rerun").is(403);
    guest.get("/").is(200).words().says("app").never_says("hidden");
    for path in ["/projects/hidden", "/pipelines/hidden", "/runs/1", "/runs/1/logs/1/raw", "/audit"] {
        guest.get(path).is(403);
    }
}

#[test]
fn the_audit_log_has_approvals_secrets_settings_and_users_but_no_value() {
    let site = Site::serving(repository(TWO_DEPLOYMENTS), json!({"approvals": ["staging"]}));
    let ids = site.wait_for_approvals(site.run_by_hand("app"), 2);
    site.api("POST", &format!("runs/1/approvals/{}", ids[0]), json!({"approved": true})).is(204);
    site.api("POST", &format!("runs/1/approvals/{}", ids[1]), json!({"approved": false})).is(204);
    site.api("PUT", "projects/app/secrets/key", json!({"value": "the-value"})).is(204);
    site.define("app", json!({"forge_token": "the-token", "public_badges": true}));
    site.admin(&["user", "add", "ann", "view"]);
    site.admin(&["user", "role", "ann", "run"]);

    let page = site.as_admin().get("/audit").words().never_says("the-value").never_says("the-token");
    for text in ["approved", "rejected", "set the secret key of app", "public_badges", "forge_token", "(command line)"]
    {
        assert!(page.text.contains(text), "{text:?} is not in\n{}", page.text);
    }
    let newest = site.get("audit?limit=1").json();
    assert!(newest["items"][0]["action"].as_str().unwrap().contains("ann"), "{newest}");
    site.get(&format!("audit?limit=1&before={}", newest["next"])).says("added the user ann");
    let count = site.get("audit").json()["items"].as_array().unwrap().len();
    assert!(site.get(&format!("audit?limit={count}")).json()["next"].is_null());
}
