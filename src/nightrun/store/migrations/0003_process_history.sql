ALTER TABLE runs RENAME COLUMN stays TO process_history;
