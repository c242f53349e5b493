-- These two are explained in store/watches.py.
ALTER TABLE files_taken ADD COLUMN job TEXT;
ALTER TABLE files_taken ADD COLUMN gone BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE files_taken SET job = (SELECT runs.job FROM runs WHERE runs.id = files_taken.run);
CREATE INDEX files_in_place ON files_taken (digest) WHERE NOT gone;

-- Each deadlock has a parent in it, so without one there is nothing to look for.
CREATE INDEX runs_with_children ON runs (children) WHERE children > 0;
