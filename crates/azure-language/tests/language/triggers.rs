use crate::{errors, valid};

const FILTERS: &str = "
trigger:
  branches: {include: [main, release/*], exclude: [release/old*]}
  tags: {include: ['v?.*']}
  paths: {include: [src, docs/api, '**/*.toml'], exclude: [docs, src/generated]}
pr: [main]
schedules:
- cron: 0 3 * * Mon-Fri
  branches: {include: [main]}
steps: []";

#[test]
fn a_push_is_judged_by_branch_or_tag_and_then_by_path() {
    let triggers = valid(&[("p.yml", FILTERS)]).triggers;
    for (reference, path, expected, reason) in [
        ("refs/heads/release/2/x", "src/a.c", true, "`src` in `paths.include`"),
        ("refs/heads/release/old1", "src/a.c", false, "`release/old*` in `branches.exclude`"),
        ("refs/heads/topic", "src/a.c", false, "nothing in `branches.include`"),
        ("refs/heads/main", "src/generated/a.c", false, "`src/generated` in `paths.exclude`"),
        ("refs/heads/main", "docs/api/index.md", true, "`docs/api`"),
        ("refs/heads/main", "tools/deep/Cargo.toml", true, "`**/*.toml`"),
        ("refs/heads/main", "srcs/a.c", false, "nothing in `paths.include`"),
        ("refs/tags/v1.0", "docs/a.md", true, "`tags.include`"),
        ("refs/tags/main", "src/a.c", false, "`tags.include`"),
    ] {
        let decision = triggers.on_push(reference, "Fix", Some(&[path.into()]));
        assert!(decision.triggers == expected && decision.reason.contains(reason), "{reference} {path}: {decision:?}");
    }
    assert!(!triggers.on_push("refs/heads/main", "Fix [Skip CI]", None).triggers);
}

#[test]
fn pull_requests_and_schedules_have_their_own_branches() {
    let triggers = valid(&[("p.yml", FILTERS)]).triggers;
    for (reference, expected) in [("refs/heads/main", true), ("refs/heads/release/2", false)] {
        assert_eq!(triggers.on_pull_request(reference, None).triggers, expected);
        assert_eq!(triggers.on_schedule(reference).triggers, expected);
    }
}

#[test]
fn a_schedule_that_is_no_cron_line_is_refused() {
    for cron in ["0 25 * * *", "0 0 3 * * *"] {
        assert!(errors(&[("p.yml", &FILTERS.replace("0 3 * * Mon-Fri", cron))])[0].message.contains("not a schedule"));
    }
}
