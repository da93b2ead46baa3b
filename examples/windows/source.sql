CREATE TABLE readings (sensor TEXT, at TIMESTAMPTZ, celsius NUMERIC(4,1), PRIMARY KEY (sensor, at));
CREATE INDEX ON readings (at);
INSERT INTO readings VALUES
  ('roof', '2026-01-01 06:00Z', 1.0), ('roof', '2026-01-01 18:00Z', 3.0), ('cellar', '2026-01-01 06:00Z', 9.0),
  ('roof', '2026-01-02 06:00Z', -4.0);
