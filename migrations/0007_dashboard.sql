-- When a curve's points came, and the code that a revision was submitted with.

-- One row for the last point of each report, since a time for every point would make long curves slower to read.
CREATE TABLE step_time (
    series  INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    step    NUMERIC NOT NULL,
    attempt INTEGER NOT NULL, -- its number
    seconds REAL NOT NULL, -- since that attempt started
    PRIMARY KEY (series, step)
) WITHOUT ROWID;

ALTER TABLE revision ADD COLUMN code TEXT; -- JSON: a snapshot and a project for each of the plan's file requests
