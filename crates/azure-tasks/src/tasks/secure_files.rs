//! Secure files.

use crate::error::{TaskError, TaskResult};
use crate::step::Step;
use crate::{Task, paths};

pub const TASKS: &[Task] = &[Task::new("DownloadSecureFile", &[1], download)
    .described("Copies a file named under `[azure.secure-files]` into the job, and removes it when the job ends.")
    .taking(&["secureFile; retryCount; socketTimeout"])
    .after_job(|step, path| Ok(step.worker()?.remove(path.as_str().into_iter().map(Into::into).collect())?))];

fn download(step: &mut Step<'_>) -> TaskResult {
    let name = step.inputs.required("secureFile")?;
    let Some(file) = step.settings().azure.secure_file(name) else {
        let fix = format!("add \"{name}\" = \"PATH\" under [azure.secure-files] in pipewright.toml");
        return Err(TaskError::failed(format!("there is no secure file `{name}`; {fix}")));
    };
    let content = std::fs::read(&**file)
        .map_err(|error| TaskError::failed(format!("cannot read {}: {error}", file.display())))?;
    let path = format!("{}/{}", step.variable("Agent.TempDirectory"), paths::name(name));
    step.worker()?.write_file(&path, &content, Some(0o600))?;
    step.set_output("secureFilePath", &path);
    step.after_job(true, path.into());
    Ok(())
}
