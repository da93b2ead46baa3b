-- A straggler completes the cellar's first day.
INSERT INTO readings VALUES ('cellar', '2026-01-01 18:00Z', 11.0);
