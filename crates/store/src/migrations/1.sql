CREATE TABLE runs (
    -- AUTOINCREMENT, so that the id of a removed run is never given out again.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    file TEXT NOT NULL,
    number INTEGER NOT NULL,
    revision TEXT NOT NULL,
    started INTEGER NOT NULL,
    finished INTEGER,
    result TEXT
);
CREATE INDEX runs_by_pipeline ON runs (project, file, id);

-- Every event but output, as JSON. Read in order, they give the run's tree.
CREATE TABLE events (
    run INTEGER NOT NULL,
    position INTEGER NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (run, position)
) WITHOUT ROWID;

CREATE TABLE counters (
    project TEXT NOT NULL,
    file TEXT NOT NULL,
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (project, file, name)
) WITHOUT ROWID;
