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
