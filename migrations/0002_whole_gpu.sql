-- Set once a job has run out of memory on a device that it shared.
ALTER TABLE job ADD COLUMN needs_whole_gpu INTEGER NOT NULL DEFAULT 0;
