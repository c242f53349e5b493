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
