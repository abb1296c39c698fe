//! Waiting for somebody on a server.

use pipewright_azure_language::{Body, Job};
use pipewright_engine::{Cancel, Node};
use pipewright_model::{Approval, Outcome};

/// Whether the answer was yes. There is none if `cancel` came first, or if there is no server.
pub fn ask(approval: Approval, node: &Node, cancel: &Cancel) -> Option<bool> {
    node.ask_for_approval(approval, cancel).map(|answer| answer.approved)
}

/// How a deployment ends if its environment does not let it in.
pub fn refusal(job: &Job, node: &Node) -> Option<(Outcome, String)> {
    let Body::Deployment(deployment) = &job.body else { return None };
    let approval = node.run().approval_for(&deployment.environment)?;
    match ask(approval, node, node.run().cancel()) {
        Some(true) => None,
        Some(false) => Some((Outcome::Failed, format!("the deployment to `{}` was rejected", deployment.environment))),
        None => Some((Outcome::Canceled, "the run was canceled".into())),
    }
}
