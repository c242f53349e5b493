-- Explained in model/state.py.
ALTER TABLE runs ADD COLUMN unneeded BOOLEAN NOT NULL DEFAULT FALSE;
