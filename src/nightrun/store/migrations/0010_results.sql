-- These two are explained in model/state.py.
ALTER TABLE runs ADD COLUMN step_results TEXT;
ALTER TABLE runs ADD COLUMN awaited_results TEXT;
