-- The size of the run's logs and artifacts, once it has ended and been measured.
ALTER TABLE runs ADD COLUMN bytes INTEGER;
