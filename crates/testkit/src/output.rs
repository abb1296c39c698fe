//! What a command printed. A failed expectation shows all of it.

use serde_json::Value;

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Output {
    /// stdout, then stderr.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    fn by_stream(&self) -> String {
        format!("--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn code(self, expected: i32) -> Self {
        assert_eq!(self.code, Some(expected), "the exit code, after\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "{text:?} is not on stdout\n{}", self.by_stream());
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not on stderr\n{}", self.by_stream());
        self
    }

    /// Expects `text` on either stream. Prefer [`Self::stdout_has`] or [`Self::stderr_has`], which also catch a
    /// message on the wrong one.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.all().contains(text), "{text:?} is not in\n{}", self.all());
        self
    }

    /// Expects `text` on neither stream.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.all().contains(text), "{text:?} is in\n{}", self.all());
        self
    }

    /// stdout as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in\n{}", self.all()))
    }

    /// The events of one type from `--json`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["type"] == kind).collect()
    }

    /// Every line of every log.
    pub fn lines(&self) -> Vec<String> {
        self.events("log").iter().map(|event| event["line"].as_str().unwrap().into()).collect()
    }

    /// The log lines that start with `@@ `, without that mark.
    pub fn prints(&self) -> Vec<String> {
        self.lines().iter().filter_map(|line| line.strip_prefix("@@ ")).map(Into::into).collect()
    }

    /// `JOB RESULT` for each job, sorted.
    pub fn jobs(&self) -> Vec<String> {
        let line = |event: &Value| format!("{} {}", event["job"].as_str().unwrap(), event["result"].as_str().unwrap());
        let mut jobs: Vec<String> = self.events("job_finished").iter().map(line).collect();
        jobs.sort();
        jobs
    }

    /// The run's result.
    #[track_caller]
    pub fn result(&self) -> String {
        let last = self.events("run_finished").pop().unwrap_or_else(|| panic!("no run finished in\n{}", self.all()));
        last["result"].as_str().unwrap().into()
    }
}
