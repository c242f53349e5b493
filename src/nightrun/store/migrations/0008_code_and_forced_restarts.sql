-- These are explained in model/state.py.
ALTER TABLE runs ADD COLUMN code TEXT;
ALTER TABLE runs ADD COLUMN code_folders TEXT;
ALTER TABLE runs ADD COLUMN forced BOOLEAN NOT NULL DEFAULT FALSE;
