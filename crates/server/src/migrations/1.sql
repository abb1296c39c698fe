-- Times are milliseconds since 1970. AUTOINCREMENT keeps an id that names a folder from being given out twice.

CREATE TABLE users (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    password TEXT NOT NULL,
    role TEXT NOT NULL
);

-- A token without a name is a browser's sign-in.
CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,
    user INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    name TEXT,
    created INTEGER NOT NULL
);

CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    definition TEXT NOT NULL,
    default_branch TEXT NOT NULL DEFAULT 'refs/heads/main',
    poll_due INTEGER,
    fetch_fault TEXT,
    -- Nothing is sent to the forge before this.
    quiet_until INTEGER NOT NULL DEFAULT 0,
    status_fault TEXT
);

-- One that has been taken out of its project has no name, and keeps its runs.
CREATE TABLE pipelines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    file TEXT NOT NULL,
    name TEXT UNIQUE COLLATE NOCASE,
    discovered INTEGER NOT NULL DEFAULT FALSE,
    UNIQUE (project, file)
);

CREATE TABLE secrets (
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    sealed TEXT NOT NULL,
    PRIMARY KEY (project, name)
) WITHOUT ROWID;

-- Each ref as it was last seen, with the rules that hold on it.
CREATE TABLE branches (
    pipeline INTEGER NOT NULL REFERENCES pipelines ON DELETE CASCADE,
    reference TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    rules TEXT NOT NULL DEFAULT '{}',
    has_upstreams INTEGER NOT NULL DEFAULT FALSE,
    PRIMARY KEY (pipeline, reference)
) WITHOUT ROWID;
CREATE INDEX branches_with_upstreams ON branches (reference) WHERE has_upstreams;

CREATE TABLE schedules (
    id INTEGER PRIMARY KEY,
    pipeline INTEGER NOT NULL,
    reference TEXT NOT NULL,
    schedule TEXT NOT NULL,
    due INTEGER,
    UNIQUE (pipeline, reference, schedule),
    FOREIGN KEY (pipeline, reference) REFERENCES branches ON DELETE CASCADE
);
CREATE INDEX schedules_by_due ON schedules (due);

-- Accepted webhooks. One that has been dealt with has a verdict and is no longer due.
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    forge_id TEXT,
    digest TEXT NOT NULL,
    change TEXT NOT NULL,
    received INTEGER NOT NULL,
    due INTEGER,
    attempts INTEGER NOT NULL DEFAULT 0,
    verdict TEXT,
    UNIQUE (project, forge_id),
    UNIQUE (project, digest)
);
CREATE INDEX deliveries_due ON deliveries (project, due) WHERE due IS NOT NULL;

-- Once a run has started, the history has the rest of it under the same id.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    pipeline INTEGER NOT NULL REFERENCES pipelines ON DELETE CASCADE,
    reference TEXT NOT NULL,
    -- As the forge knows it: a pull request's head, not the merge that is built.
    commit_id TEXT NOT NULL,
    reason TEXT NOT NULL,
    state TEXT NOT NULL,
    -- Whether it waits for the earlier runs of its branch.
    alone INTEGER NOT NULL,
    -- How often it has been told to stop.
    stops INTEGER NOT NULL DEFAULT 0,
    created INTEGER NOT NULL,
    started INTEGER,
    finished INTEGER,
    name TEXT,
    detail TEXT,
    request TEXT NOT NULL
);
CREATE INDEX runs_by_project ON runs (project, id);
CREATE INDEX runs_by_project_branch ON runs (project, reference, id);
CREATE INDEX runs_by_pipeline ON runs (pipeline, id);
CREATE INDEX runs_by_branch ON runs (pipeline, reference, id);
CREATE INDEX runs_by_commit ON runs (pipeline, commit_id, reference);
CREATE INDEX runs_unfinished ON runs (id) WHERE finished IS NULL;

-- The latest run of each commit, and when its state is to be sent to the forge.
CREATE TABLE statuses (
    pipeline INTEGER NOT NULL,
    commit_id TEXT NOT NULL,
    of_pull_request INTEGER NOT NULL,
    run INTEGER NOT NULL UNIQUE REFERENCES runs ON DELETE CASCADE,
    due INTEGER,
    attempts INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (pipeline, commit_id, of_pull_request)
) WITHOUT ROWID;
CREATE INDEX statuses_due ON statuses (due) WHERE due IS NOT NULL;
