//! What starts the run of a pull request: a change to it, a comment on it, or its place in a merge queue.

use pipewright_model::{Overlap, PullRequest, RefEvent, Revision, TriggerDecision};
use pipewright_views::short_reference;
use regex::RegexBuilder;
use rusqlite::params;
use wildmatch::WildMatch;

use super::repository::{Repository, TriggerOutcome, request_of};
use crate::database::Json;
use crate::forges::{Change, Comment, PullRequestHead};
use crate::projects::{Pipeline, Project};
use crate::runs::Request;
use crate::server::Server;
use crate::{Error, Forge, Result, random_secret};

pub fn merge_reference(number: u64) -> String {
    format!("refs/pull/{number}/merge")
}

/// A pull request as it would be after merging, which is what is built.
struct Proposal<'a> {
    repository: &'a Repository<'a>,
    pull: PullRequest,
    request: Request,
    /// The target's full ref, and its commit.
    target: &'a str,
    base: &'a str,
    changed: Vec<String>,
    /// Whether a later commit has been pushed to it since.
    is_overtaken: bool,
}

/// A pull request is trusted only if its head is on a branch of the project, since only somebody who may push could
/// have put it there. The forge's word is not enough: Gitea lets a reader open one without a fork, by pushing to
/// `refs/for/BRANCH`.
fn is_trusted(repository: &Repository<'_>, pull: &PullRequest) -> bool {
    let Some(tip) = repository.heads.get(&format!("refs/heads/{}", pull.source)) else { return false };
    !pull.fork && (*tip == pull.head || repository.mirror.is_ancestor(&pull.head, tip))
}

/// Fetches a pull request, and gives its latest commit. There is none if the forge does not serve it.
fn fetch_latest(repository: &Repository<'_>, pull: &PullRequest) -> Result<Option<String>> {
    let Repository { server, project, mirror, .. } = repository;
    let forge = project.definition.forge.ok_or_else(|| Error::NotFound("forge for this project".into()))?;
    let fetch = |name: &str| server.fetch(project, |remote| mirror.fetch_reference(remote, name));
    Ok(match forge.api().pull_request_head(pull) {
        PullRequestHead::Reference(name) => Some(fetch(&name)?),
        PullRequestHead::MergedAt(name) => Some(mirror.commit(&format!("{}^2", fetch(&name)?))?),
        PullRequestHead::Branch => Some(repository.resolve(Some(&format!("refs/heads/{}", pull.source)))?.1.into()),
        PullRequestHead::Nowhere => None,
    })
}

impl<'a> Proposal<'a> {
    fn new(
        repository: &'a Repository<'a>,
        pull: &PullRequest,
        head: Revision,
        reference: &str,
        merged: &str,
    ) -> Result<Self> {
        let (target, base) = repository.resolve(Some(&format!("refs/heads/{}", pull.target)))?;
        let pull = PullRequest { fork: !is_trusted(repository, pull), ..pull.clone() };
        let mut request = request_of(head, reference, "PullRequest");
        request.revision.commit = merged.into();
        request.provenance.pull_request = Some(pull.clone());
        let changed = repository.mirror.changed(&format!("{base}..{merged}"))?;
        Ok(Self { repository, pull, request, target, base, changed, is_overtaken: false })
    }

    /// What the pipeline's file at `commit` says.
    fn decide(&self, pipeline: &Pipeline, commit: &str, changed: Option<&[String]>) -> Result<Option<TriggerDecision>> {
        let occasion = RefEvent::PullRequest { target: self.target, draft: self.pull.draft, changed };
        let decision =
            self.repository.evaluate_triggers(pipeline, &self.request.revision.reference, commit, occasion)?;
        if self.repository.project.definition.forge == Some(Forge::AzureRepos) {
            return Ok(decision.map(|decision| self.as_on_azure_repos(decision)));
        }
        Ok(decision)
    }

    /// Azure Repos ignores `pr`, and the project names the targets instead.
    fn as_on_azure_repos(&self, mut decision: TriggerDecision) -> TriggerDecision {
        let Project { definition, default_branch, .. } = &self.repository.project;
        let is_built = match &definition.pull_request_targets[..] {
            [] => self.target == default_branch,
            patterns => patterns.iter().any(|it| WildMatch::new(short_reference(it)).matches(&self.pull.target)),
        };
        decision.starts = is_built && !self.pull.draft;
        decision.reason = "it is a draft, or the project does not build pull requests into this branch".into();
        decision.rules.get_or_insert_default().overlap = Overlap::Cancel;
        decision
    }

    /// The target's own file must agree, or a pull request could pass its check by editing the filter.
    fn is_unaffected(&self, pipeline: &Pipeline) -> Result<bool> {
        let starts =
            |commit: &str, changed| Ok::<_, Error>(self.decide(pipeline, commit, changed)?.is_some_and(|it| it.starts));
        Ok(starts(&self.request.revision.commit, None)?
            && starts(self.base, None)?
            && !starts(self.base, Some(&self.changed))?)
    }

    fn has_run(&self, pipeline: &Pipeline) -> Result<bool> {
        let query =
            "SELECT 1 FROM runs INDEXED BY runs_by_commit WHERE pipeline = ? AND commit_id = ? AND reference = ?
            AND state != 'canceled' AND request ->> '$.provenance.pull_request.target' = ?";
        let values = params![pipeline.id, self.pull.head, self.request.revision.reference, self.pull.target];
        self.repository.server.database.read(|tables| tables.exists(query, values))
    }

    fn outcome(&self, pipeline: &Pipeline) -> Result<TriggerOutcome> {
        let decision = self.decide(pipeline, &self.request.revision.commit, Some(&self.changed))?;
        let overlap = decision.as_ref().and_then(|decision| decision.rules.as_ref()).map(|rules| rules.overlap);
        Ok(match decision {
            // A webhook that comes late must not cancel the run of a later commit.
            _ if self.is_overtaken && overlap == Some(Overlap::Cancel) => {
                TriggerOutcome::Skip("a later commit has been pushed".into())
            }
            Some(decision) if decision.starts => TriggerOutcome::Start(self.request.clone().into(), overlap),
            _ if self.is_unaffected(pipeline)? => TriggerOutcome::Unaffected(self.pull.clone().into()),
            other => TriggerOutcome::skipped(other),
        })
    }

    fn outcome_unless_built(&self, pipeline: &Pipeline) -> Result<TriggerOutcome> {
        if self.has_run(pipeline)? {
            return Ok(TriggerOutcome::Skip("it has a run of this commit already".into()));
        }
        self.outcome(pipeline)
    }
}

/// Fetches and merges a pull request, and then asks `outcome_of` about each pipeline.
fn with_proposal(
    repository: &Repository<'_>,
    pull: &PullRequest,
    outcome_of: impl Fn(&Proposal<'_>, &Pipeline) -> Result<TriggerOutcome>,
) -> Result<Vec<TriggerOutcome>> {
    let Repository { server, project, mirror, .. } = repository;
    let Some(latest) = fetch_latest(repository, pull)? else {
        return Ok(repository.skip_all("pull requests from forks are not supported for this forge"));
    };
    // Bitbucket gives only the start of the commit's id.
    let pull = PullRequest { head: mirror.commit(&pull.head)?, ..pull.clone() };
    // The forge's ref may also lag behind the webhook.
    let is_overtaken = latest != pull.head && mirror.is_ancestor(&pull.head, &latest);
    let newest = if is_overtaken { &latest } else { &pull.head };
    let reference = merge_reference(pull.number);
    server.database.change(|tables| {
        project.pipelines.iter().try_for_each(|pipeline| tables.set_head(pipeline.id, &reference, newest))
    })?;

    let (_, base) = repository.resolve(Some(&format!("refs/heads/{}", pull.target)))?;
    let (head, _) = mirror.describe(&pull.head)?;
    let Some(merged) = mirror.merge(base, &head)? else {
        return Ok(repository.skip_all("it conflicts with its target"));
    };
    let proposal = Proposal { is_overtaken, ..Proposal::new(repository, &pull, head, &reference, &merged)? };
    project.pipelines.iter().map(|pipeline| outcome_of(&proposal, pipeline)).collect()
}

pub fn on_change(repository: &Repository<'_>, pull: &PullRequest) -> Result<Vec<TriggerOutcome>> {
    with_proposal(repository, pull, |proposal, pipeline| proposal.outcome_unless_built(pipeline))
}

/// The queue's branch has the request merged already. Its run reports under the same check as the request's own.
pub fn on_merge_group(repository: &Repository<'_>, group: &PullRequest) -> Result<Vec<TriggerOutcome>> {
    let (head, _) = repository.mirror.describe(&group.head)?;
    let reference = format!("refs/pull/{}/queue", group.number);
    let proposal = Proposal::new(repository, group, head, &reference, &group.head)?;
    repository.project.pipelines.iter().map(|pipeline| proposal.outcome_unless_built(pipeline)).collect()
}

/// A comment builds a pull request again. It does not approve a fork's, whose head may have moved since it was read.
pub fn on_comment(repository: &Repository<'_>, comment: &Comment) -> Result<Vec<TriggerOutcome>> {
    let Repository { server, project, .. } = repository;
    let mut asked_for = Vec::new();
    for pipeline in &project.pipelines {
        let rules = server.database.read(|tables| tables.rules(pipeline.id, &merge_reference(comment.number)))?;
        let is_match = |pattern: &String| matches_whole(pattern, &comment.text);
        if is_run_command(&comment.text, &pipeline.name) || rules.comment_patterns.iter().any(is_match) {
            asked_for.push(pipeline.id);
        }
    }
    let not_asked = "the comment does not ask for it";
    if asked_for.is_empty() {
        return Ok(repository.skip_all(not_asked));
    }
    if !server.may_push(project, &comment.author)? {
        return Ok(repository.skip_all("the comment's author may not push to the repository"));
    }
    let Some(pull) = server.open_pull_requests(project)?.into_iter().find(|pull| pull.number == comment.number) else {
        return Ok(repository.skip_all("the pull request is not open"));
    };
    with_proposal(repository, &pull, |proposal, pipeline| {
        if asked_for.contains(&pipeline.id) {
            proposal.outcome(pipeline)
        } else {
            Ok(TriggerOutcome::Skip(not_asked.into()))
        }
    })
}

/// Azure's command is `/azp run` or `/AzurePipelines run`, for all pipelines or for those named after it.
fn is_run_command(text: &str, pipeline: &str) -> bool {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
    let ["/azp" | "/azurepipelines", "run", names @ ..] = &words[..] else { return false };
    names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(pipeline))
}

/// As in Jenkins, the pattern must match all of the comment, in any case and across lines.
fn matches_whole(pattern: &str, text: &str) -> bool {
    let whole = format!(r"\A(?:{pattern})\z");
    match RegexBuilder::new(&whole).case_insensitive(true).multi_line(true).dot_matches_new_line(true).build() {
        Ok(pattern) => pattern.is_match(text),
        Err(error) => {
            tracing::warn!("a comment trigger is not supported: {}", pipewright_source::printable(&error.to_string()));
            false
        }
    }
}

/// Compares the open pull requests with those of the last poll, and takes each difference as if a webhook had told of it.
pub fn poll(server: &Server, project: &Project) -> Result<()> {
    let open = server.open_pull_requests(project)?;
    server.database.change(|tables| {
        let known = tables
            .value::<Json<Vec<PullRequest>>>("SELECT polled_pull_requests FROM projects WHERE id = ?", [project.id])?;
        let known = known.map(|Json(known)| known).unwrap_or_default();
        let changed = open.iter().filter(|pull| !known.contains(pull)).cloned().map(Change::PullRequest);
        let closed = known.iter().filter(|known| open.iter().all(|pull| pull.number != known.number));
        let changes: Vec<Change> = changed.chain(closed.map(|pull| Change::Closed { number: pull.number })).collect();
        tables.accept_delivery(project.id, None, &random_secret()?, &changes)?;
        tables
            .execute("UPDATE projects SET polled_pull_requests = ? WHERE id = ?", params![Json(&open), project.id])?;
        Ok(())
    })
}
