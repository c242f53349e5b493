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
    AND definition IN (SELECT id FROM definitions WHERE body LIKE '%"saved":true%')
    AND NOT (standing AND job IN (SELECT name FROM jobs WHERE disabled));

CREATE INDEX runs_of_occurrence ON runs (job, for_due, for_date) WHERE for_due IS NOT NULL;
CREATE INDEX runs_passed_over ON runs (job, passed_until) WHERE passed_until IS NOT NULL;
CREATE INDEX runs_repeating ON runs (repeats, id) WHERE repeats IS NOT NULL;
CREATE INDEX runs_of_backfill ON runs (job, backfill, id) WHERE backfill IS NOT NULL AND ended + 0 IS NULL;

-- A plain start of a job that has times counts for the occurrence before it, and so does all that it set going.
UPDATE runs SET for_due = 0, for_date = NULL
WHERE for_due IS NOT NULL AND (by_hand OR event IS NOT NULL) AND due IN (
    SELECT due FROM runs WHERE by_hand AND origin IS NULL AND due = fell_due
        AND job IN (SELECT job FROM runs WHERE standing AND due IS NOT NULL AND fell_due IS NULL)
);
UPDATE runs SET (for_due, for_date) = (
    SELECT earlier.for_due, earlier.for_date FROM runs AS earlier
    WHERE earlier.job = runs.job AND earlier.for_due > 0 AND earlier.for_due <= runs.due
    ORDER BY earlier.for_due DESC LIMIT 1
)
WHERE for_due = 0 AND EXISTS (
    SELECT 1 FROM runs AS earlier WHERE earlier.job = runs.job AND earlier.for_due > 0 AND earlier.for_due <= runs.due
);

UPDATE edges SET needs = 'matched'
WHERE EXISTS (SELECT 1 FROM runs WHERE id = edges.successor AND for_due IS NOT NULL);
UPDATE runs SET wake_at = 1 WHERE standing AND awaits IS NOT NULL AND due IS NOT NULL AND status = 'released';

-- So that `doctor` can name the jobs from before now whose match has changed.
ALTER TABLE system ADD COLUMN first_release_until DOUBLE PRECISION NOT NULL DEFAULT 0;
UPDATE system SET first_release_until = coalesce((SELECT max(time) FROM audit), 0);
