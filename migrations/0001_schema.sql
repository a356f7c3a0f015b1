-- Four things are kept apart: a revision's membership in a job, the shared job, an attempt, and a result.
-- The views at the end are the stable interface. They use nothing that a plain sqlite3 lacks.

CREATE TABLE revision (
    id           INTEGER PRIMARY KEY,
    sweep        TEXT NOT NULL,
    number       INTEGER NOT NULL,
    is_latest    INTEGER NOT NULL,
    path         TEXT NOT NULL,
    source       TEXT NOT NULL,
    attachments  TEXT NOT NULL, -- JSON: the text of the files that its tables name
    set_options  TEXT NOT NULL, -- JSON
    only_options TEXT NOT NULL, -- JSON
    submitted_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    UNIQUE (sweep, number)
);
CREATE UNIQUE INDEX latest_revision ON revision (sweep) WHERE is_latest;

-- What the repeats over seeds have in common.
CREATE TABLE setting (
    id       INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL REFERENCES revision,
    stage    TEXT NOT NULL,
    params   TEXT NOT NULL, -- JSON
    policy   TEXT NOT NULL, -- JSON: resources, retries, timeout
    split,
    method,
    is_stale INTEGER NOT NULL DEFAULT 0 -- its statistics lag behind its results
);
CREATE INDEX setting_of_revision ON setting (revision);
CREATE INDEX stale_setting ON setting (id) WHERE is_stale;

CREATE TABLE job (
    id         TEXT PRIMARY KEY,
    key        TEXT NOT NULL,
    generation INTEGER NOT NULL, -- raised by --fresh
    state      TEXT NOT NULL DEFAULT 'cancelled', -- 'cancelled' whenever no revision wants it
    attempts   INTEGER NOT NULL DEFAULT 0,
    failures   INTEGER NOT NULL DEFAULT 0, -- counted against `retries`
    losses     INTEGER NOT NULL DEFAULT 0, -- workers lost since its last checkpoint
    error      TEXT,
    checkpoint TEXT, -- JSON: files by path
    UNIQUE (key, generation)
) WITHOUT ROWID;

-- Apart from `job`, whose rows are rewritten often.
CREATE TABLE specification (
    job          TEXT NOT NULL UNIQUE REFERENCES job,
    task         TEXT,
    task_version INTEGER,
    snapshot     TEXT,
    body         TEXT NOT NULL -- JSON
);

CREATE TABLE dependency (
    job   TEXT NOT NULL REFERENCES job,
    input TEXT NOT NULL REFERENCES job,
    PRIMARY KEY (job, input)
) WITHOUT ROWID;
CREATE INDEX dependency_on_input ON dependency (input);

CREATE TABLE membership (
    id       INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL REFERENCES revision,
    position INTEGER NOT NULL, -- the order of starting
    job      TEXT NOT NULL REFERENCES job,
    setting  INTEGER NOT NULL REFERENCES setting,
    stage    TEXT NOT NULL,
    seed     INTEGER,
    label    TEXT NOT NULL,
    params   TEXT NOT NULL, -- JSON, without the seed
    demand   TEXT NOT NULL CHECK (demand IN ('wanted', 'deferred', 'withdrawn')),
    state    TEXT NOT NULL DEFAULT 'waiting', -- the job's state as this revision sees it; the triggers keep it
    attempts INTEGER NOT NULL DEFAULT 0, -- copies that they keep too, so that sorting needs no join
    seconds  REAL,
    UNIQUE (revision, position)
);
CREATE INDEX membership_of_job ON membership (job);
CREATE INDEX membership_of_setting ON membership (setting);
CREATE INDEX membership_by_state ON membership (revision, stage, state, demand);

CREATE VIEW membership_state AS
SELECT membership.id, CASE
    WHEN demand = 'wanted' OR job.state IN ('succeeded', 'failed') THEN job.state
    WHEN demand = 'withdrawn' THEN 'cancelled'
    WHEN job.state = 'cancelled' THEN 'waiting'
    ELSE job.state
END AS state
FROM membership JOIN job ON job.id = membership.job;

CREATE TRIGGER job_changed AFTER UPDATE OF state ON job WHEN new.state <> old.state BEGIN
    UPDATE membership SET state = (SELECT state FROM membership_state WHERE id = membership.id), attempts = new.attempts
    WHERE job = new.id;
END;
CREATE TRIGGER demand_changed AFTER UPDATE OF demand ON membership BEGIN
    UPDATE membership SET state = (SELECT state FROM membership_state WHERE id = new.id) WHERE id = new.id;
END;

CREATE TABLE attempt (
    id         INTEGER PRIMARY KEY,
    lease      TEXT NOT NULL UNIQUE,
    job        TEXT NOT NULL REFERENCES job,
    number     INTEGER NOT NULL,
    revision   INTEGER NOT NULL, -- the one whose turn it was
    worker     TEXT NOT NULL,
    host       TEXT NOT NULL,
    device     TEXT NOT NULL,
    share      TEXT NOT NULL, -- JSON
    sequence   INTEGER NOT NULL DEFAULT 0, -- of the last report applied
    started_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    ended_at   TEXT,
    ending     TEXT, -- succeeded, failed, handed_back, lost or cancelled
    error      TEXT,
    UNIQUE (job, number)
);
CREATE UNIQUE INDEX open_attempt ON attempt (job) WHERE ending IS NULL;

CREATE TABLE result (
    job       TEXT NOT NULL UNIQUE REFERENCES job,
    lease     TEXT NOT NULL, -- of the attempt that counts
    artifacts TEXT NOT NULL, -- JSON: files by path
    seconds   REAL NOT NULL -- over all attempts
);
CREATE TRIGGER result_added AFTER INSERT ON result BEGIN
    UPDATE membership SET seconds = new.seconds WHERE job = new.job;
END;
CREATE TRIGGER result_is_immutable BEFORE UPDATE ON result BEGIN
    SELECT RAISE(ABORT, 'a result never changes');
END;

-- SQLite stores NaN as NULL, so that is what a NULL `value` means here and in `point`.
CREATE TABLE series (
    id      INTEGER PRIMARY KEY,
    job     TEXT NOT NULL REFERENCES job,
    metric  TEXT NOT NULL,
    labels  TEXT NOT NULL, -- JSON with sorted keys
    value   REAL, -- the last one reported
    attempt INTEGER NOT NULL, -- the number of the last one that reported
    UNIQUE (job, metric, labels)
);

CREATE TABLE point (
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    step   NUMERIC NOT NULL,
    value  REAL,
    PRIMARY KEY (series, step)
) WITHOUT ROWID;

CREATE TABLE log (
    id      INTEGER PRIMARY KEY,
    attempt INTEGER NOT NULL REFERENCES attempt,
    text    TEXT NOT NULL
);
CREATE INDEX log_of_attempt ON log (attempt);

CREATE TABLE snapshot (
    digest   TEXT PRIMARY KEY,
    manifest TEXT NOT NULL -- JSON
);

-- Published data sets in the artifact store, for workers that cannot fetch them.
CREATE TABLE dataset (
    name  TEXT PRIMARY KEY,
    files TEXT NOT NULL -- JSON: files by path
);

-- Computed by sweepr, since not every SQLite has a square root.
CREATE TABLE statistic (
    setting  INTEGER NOT NULL REFERENCES setting,
    metric   TEXT NOT NULL,
    labels   TEXT NOT NULL,
    n        INTEGER NOT NULL,
    diverged INTEGER NOT NULL,
    mean     REAL,
    sd       REAL,
    ci_low   REAL,
    ci_high  REAL,
    PRIMARY KEY (setting, metric, labels)
) WITHOUT ROWID;

CREATE VIEW jobs AS
SELECT revision.sweep, membership.stage, membership.job, membership.state, job.attempts, membership.seed,
    setting.split, setting.method, membership.params,
    CASE WHEN membership.state = 'failed' THEN job.error END AS error,
    attempt.host, attempt.device, attempt.started_at, attempt.ended_at, membership.seconds
FROM revision
JOIN membership ON membership.revision = revision.id
JOIN setting ON setting.id = membership.setting
JOIN job ON job.id = membership.job
LEFT JOIN attempt ON attempt.job = job.id AND attempt.number = job.attempts
WHERE revision.is_latest;

CREATE VIEW results AS
SELECT revision.sweep, membership.stage, membership.job, membership.seed, setting.split, setting.method,
    membership.params, series.metric, series.labels, series.value,
    coalesce(abs(series.value) = 9e999, 1) AS diverged
FROM revision
JOIN membership ON membership.revision = revision.id
JOIN setting ON setting.id = membership.setting
JOIN series ON series.job = membership.job
WHERE revision.is_latest AND membership.state = 'succeeded';

CREATE VIEW curves AS
SELECT revision.sweep, membership.stage, membership.job, membership.seed, setting.split, setting.method,
    membership.params, series.metric, series.labels, point.step, point.value
FROM revision
JOIN membership ON membership.revision = revision.id
JOIN setting ON setting.id = membership.setting
JOIN series ON series.job = membership.job
JOIN point ON point.series = series.id
WHERE revision.is_latest;

CREATE VIEW summary AS
SELECT revision.sweep, setting.stage, setting.split, setting.method, setting.params, statistic.metric,
    statistic.labels, statistic.n, statistic.diverged, statistic.mean, statistic.sd, statistic.ci_low,
    statistic.ci_high,
    (SELECT count(*) FROM membership WHERE membership.setting = setting.id) - statistic.n - statistic.diverged
        AS missing
FROM revision
JOIN setting ON setting.revision = revision.id
JOIN statistic ON statistic.setting = setting.id
WHERE revision.is_latest;
