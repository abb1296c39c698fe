//! What a step returns when it is only recorded. It is what the real step gives when all goes well.

use pipewright_groovy::{Result, Value};

use super::{StepCall, serving, shell};
use crate::globals::Record;
use crate::results::Status;

pub fn answer(call: &mut StepCall) -> Result {
    Ok(match call.name {
        "build" if call.flag("wait", true) || call.flag("waitForStart", false) => {
            let job = call.required("job")?;
            let url = format!("{}1/", crate::environment::url_of_job(&job));
            serving::finished_build(&job, 1, Status::Success, &url)
        }
        "slackSend" => {
            let channel = call.text_or_empty("channel")?;
            let fields = [("threadId", format!("{channel}:0")), ("channelId", channel), ("ts", "0".into())];
            Record::value("jenkins.plugins.slack.workflow.SlackResponse", fields.map(|(name, it)| (name, it.into())))
        }
        "s3FindFiles" => Value::array("FileWrapper", Vec::<Value>::new()),
        "s3DoesObjectExist" => false.into(),
        _ => shell::empty_result(call),
    })
}
