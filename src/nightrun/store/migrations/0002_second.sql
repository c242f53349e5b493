-- From the format of release 0.1.0 to that of 0.2.0.

-- == Files that are gone, and parents ==

-- These two are explained in store/triggers/watches.py.
ALTER TABLE files_taken ADD COLUMN job TEXT;
ALTER TABLE files_taken ADD COLUMN gone BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE files_taken SET job = (SELECT runs.job FROM runs WHERE runs.id = files_taken.run);
CREATE INDEX files_in_place ON files_taken (digest) WHERE NOT gone;

-- Each deadlock has a parent in it, so without one there is nothing to look for.
CREATE INDEX runs_with_children ON runs (children) WHERE children > 0;

-- == A run's work processes ==

ALTER TABLE runs RENAME COLUMN stays TO process_history;

-- == Occurrences ==

-- These columns are explained in model/state.py.
ALTER TABLE runs ADD COLUMN for_due DOUBLE PRECISION;
ALTER TABLE runs ADD COLUMN for_date TEXT;
ALTER TABLE runs ADD COLUMN passed_until DOUBLE PRECISION;
ALTER TABLE runs ADD COLUMN repeats BIGINT;
ALTER TABLE runs ADD COLUMN backfill BIGINT;
ALTER TABLE runs ADD COLUMN bypassed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN dismissed BOOLEAN NOT NULL DEFAULT FALSE;

UPDATE runs SET for_due = due, for_date = date
WHERE parent IS NULL AND due IS NOT NULL AND date IS NOT NULL AND NOT no_deliver
    AND job IN (SELECT name FROM jobs)
    AND definition IN (SELECT id FROM definitions WHERE convert_from(body, 'UTF8') LIKE '%"saved":true%')
    AND NOT (standing AND job IN (SELECT name FROM jobs WHERE disabled));

CREATE INDEX runs_of_occurrence ON runs (job, for_due, for_date) WHERE for_due IS NOT NULL;
CREATE INDEX runs_passed_over ON runs (job, passed_until) WHERE passed_until IS NOT NULL;
CREATE INDEX runs_repeating ON runs (repeats, id) WHERE repeats IS NOT NULL;
CREATE INDEX runs_of_backfill ON runs (job, backfill, id) WHERE backfill IS NOT NULL AND ended + 0 IS NULL;

-- Each job that has times, or only follows one that has, with the job whose times they are.
CREATE TABLE timed_jobs AS
WITH RECURSIVE texts AS (
    SELECT id, convert_from(body, 'UTF8') AS body FROM definitions WHERE id IN (SELECT definition FROM jobs)
), next_runs AS (
    SELECT job, awaits, event, body, due IS NOT NULL AND (
        fell_due IS NULL OR body LIKE '%"time":"%' OR body LIKE '%"cron":"%' OR body LIKE '%"every":"%'
    ) AS is_timed
    FROM runs JOIN texts ON texts.id = runs.definition WHERE standing
), found (job, head) AS (
    SELECT job, job FROM next_runs WHERE is_timed
    UNION
    SELECT follower.job, found.head FROM found JOIN next_runs AS follower
    ON (follower.awaits LIKE 'END_OF_JOB%' AND substr(follower.awaits, 12) = found.job)
        OR (follower.awaits LIKE 'START_OF_JOB%' AND substr(follower.awaits, 14) = found.job)
        OR (follower.awaits IS NULL AND follower.event LIKE '%_OF_JOB","param":"' || found.job || '"%')
    WHERE NOT follower.is_timed AND (follower.body LIKE '%"after":"%' OR follower.body LIKE '%"after":{%')
)
SELECT job, head FROM found;
CREATE INDEX timed_jobs_by_name ON timed_jobs (job);

-- A plain start of such a job counts for the occurrence before it, and so does all that it set going.
-- Subqueries that give one value are looked up by index. As a join, PostgreSQL would compare all pairs.
CREATE TABLE plain_starts AS
SELECT DISTINCT due FROM runs
WHERE by_hand AND origin IS NULL AND due = fell_due AND (SELECT min(head) FROM timed_jobs WHERE job = runs.job) IS NOT NULL;
CREATE INDEX plain_starts_by_due ON plain_starts (due);
UPDATE runs SET for_due = 0, for_date = NULL
WHERE for_due IS NOT NULL AND (by_hand OR event IS NOT NULL)
    AND (SELECT due FROM plain_starts WHERE due = runs.due) IS NOT NULL
    AND (SELECT min(head) FROM timed_jobs WHERE job = runs.job) IS NOT NULL;
-- A table with one index, so that no look-up can sort all of a job's runs.
CREATE TABLE recorded AS SELECT job, for_due, for_date, by_hand FROM runs WHERE for_due > 0;
CREATE INDEX recorded_by_time ON recorded (job, for_due);
UPDATE runs SET (for_due, for_date) = (
    SELECT coalesce(max(for_due), 0), max(for_date) FROM (
        SELECT earlier.for_due, earlier.for_date FROM recorded AS earlier
        WHERE earlier.job = (SELECT min(head) FROM timed_jobs WHERE job = runs.job)
            AND earlier.for_due <= runs.due
        ORDER BY earlier.for_due DESC LIMIT 1
    ) AS latest
)
WHERE for_due = 0;
DROP TABLE plain_starts;
DROP TABLE timed_jobs;

-- The times that a run passed over lie before its end, and before the job's next scheduled run.
UPDATE runs SET passed_until = coalesce((
    SELECT CASE WHEN later.for_due <= runs.ended THEN later.for_due - 0.001 END FROM recorded AS later
    WHERE later.job = runs.job AND later.for_due > runs.for_due AND NOT later.by_hand
    ORDER BY later.for_due LIMIT 1
), ended)
WHERE reason = 'missed' AND for_due IS NOT NULL AND message LIKE '% passed over, as ''missed: %';
DROP TABLE recorded;

UPDATE edges SET needs = 'matched'
WHERE EXISTS (SELECT 1 FROM runs WHERE id = edges.successor AND for_due IS NOT NULL);
UPDATE runs SET wake_at = 1 WHERE standing AND awaits IS NOT NULL AND due IS NOT NULL AND status = 'released';

-- So that `doctor` can name the jobs from before now whose match has changed.
ALTER TABLE system ADD COLUMN first_release_until DOUBLE PRECISION NOT NULL DEFAULT 0;
UPDATE system SET first_release_until = coalesce((SELECT max(time) FROM audit), 0);

-- == Changed nights ==

-- The columns are explained in model/night_change.py.
CREATE TABLE night_changes (
    job TEXT NOT NULL,
    member TEXT NOT NULL,
    date TEXT NOT NULL,
    action TEXT NOT NULL,
    result TEXT,
    username TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    reason TEXT,
    pending BOOLEAN NOT NULL,
    PRIMARY KEY (job, date, member, pending)
);
-- The jobs that have rows there, with blanks between them, so that a turn need not ask for those of the others.
ALTER TABLE system ADD COLUMN changed_jobs TEXT NOT NULL DEFAULT '';

ALTER TABLE approvals ADD COLUMN result TEXT;

-- == Backfills ==

-- These two are explained in model/state.py.
ALTER TABLE runs ADD COLUMN backfill_at_once BIGINT;
ALTER TABLE runs ADD COLUMN stops_backfill BOOLEAN NOT NULL DEFAULT FALSE;

-- The latest date of which housekeeping has deleted a run. Where it has been at work already, that is not known,
-- so the date of the oldest run that is left stands for it.
ALTER TABLE jobs ADD COLUMN deleted_until TEXT;
UPDATE jobs SET deleted_until = (
    SELECT for_date FROM runs WHERE runs.job = jobs.name AND ended IS NOT NULL AND for_date IS NOT NULL ORDER BY id LIMIT 1
)
WHERE EXISTS (SELECT 1 FROM audit WHERE action = 'delete' AND subject LIKE 'runs: %');

-- == Searching by date ==

CREATE INDEX runs_of_day ON runs (job, for_date) WHERE for_date IS NOT NULL;

-- Explained in store/reports/search.py.
CREATE INDEX runs_of_date ON runs (date)
    WHERE ended + 0 IS NOT NULL AND (due <> created OR ended > created + 3600 OR by_hand OR for_date || '' <> '' OR parent + 0 > 0);

-- == The code that ran, and forced restarts ==

-- These are explained in model/state.py.
ALTER TABLE runs ADD COLUMN code TEXT;
ALTER TABLE runs ADD COLUMN code_folders TEXT;
ALTER TABLE runs ADD COLUMN forced BOOLEAN NOT NULL DEFAULT FALSE;

-- == Runs that nothing needs ==

-- Explained in model/state.py.
ALTER TABLE runs ADD COLUMN unneeded BOOLEAN NOT NULL DEFAULT FALSE;

-- == Results ==

-- These two are explained in model/state.py.
ALTER TABLE runs ADD COLUMN step_results TEXT;
ALTER TABLE runs ADD COLUMN awaited_results TEXT;

-- == Engines ==

-- Explained in model/engine.py.
CREATE TABLE engine_steps (
    name TEXT PRIMARY KEY,
    engine TEXT NOT NULL,
    run BIGINT NOT NULL,
    claim BIGINT NOT NULL,
    instance TEXT,
    sent BOOLEAN NOT NULL,
    cursor TEXT NOT NULL,
    matched TEXT,
    waiting TEXT,
    token TEXT,
    inherited TEXT
);
CREATE INDEX engine_steps_by_run ON engine_steps (run);

ALTER TABLE instances ADD COLUMN engines TEXT NOT NULL DEFAULT '{}';

-- == Reloads, and instances that are out of touch ==

-- These are explained in model/state.py.
ALTER TABLE instances ADD COLUMN lock_name TEXT NOT NULL DEFAULT '';
UPDATE instances SET lock_name = name;
ALTER TABLE instances ADD COLUMN out_of_touch BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE instances ADD COLUMN reload_asked BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE instances ADD COLUMN reload_failure TEXT;

-- == Primary keys ==

-- PostgreSQL changes no row of a published table that has no key.
ALTER TABLE system ADD COLUMN only_row INTEGER NOT NULL DEFAULT 1;
ALTER TABLE system ADD PRIMARY KEY (only_row);
-- A restore keeps this table, and runs the migrations again.
ALTER TABLE format DROP CONSTRAINT IF EXISTS format_pkey, ADD PRIMARY KEY (version);

-- == The clock ==

-- A ClockState as JSON, which is explained in model/clock.py.
ALTER TABLE system ADD COLUMN clock TEXT NOT NULL DEFAULT '{}';

-- == Flags and marks ==

-- These are explained in model/state.py and model/event.py.
ALTER TABLE instances ADD COLUMN flags TEXT NOT NULL DEFAULT '{}';
ALTER TABLE events ADD COLUMN unawaited BOOLEAN NOT NULL DEFAULT FALSE;

CREATE INDEX runs_bypassed ON runs (id) WHERE bypassed;

-- == Single sign-on ==

-- These are explained in model/user.py.
ALTER TABLE users ADD COLUMN issuer TEXT;
ALTER TABLE users ADD COLUMN subject TEXT;
ALTER TABLE users ADD COLUMN confirmed_until DOUBLE PRECISION;
CREATE UNIQUE INDEX users_by_subject ON users (issuer, subject);

-- == Compressed output ==

-- Set if `data` is compressed with Zstandard: how many bytes the piece has when it is not.
ALTER TABLE output ADD COLUMN full_size BIGINT;

-- == What needs attention ==

-- These are explained in store/reports/tonight.py.
CREATE INDEX runs_failed ON runs (ended) WHERE reason NOT IN ('withdrawn', 'skipped') AND NOT dismissed;
CREATE INDEX runs_failed_of_job ON runs ((job || ''), (ended + 0)) WHERE reason NOT IN ('withdrawn', 'skipped') AND NOT dismissed;
CREATE INDEX activities_with_errors ON activities (tree) WHERE error > 0;
