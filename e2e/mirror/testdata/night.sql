-- What happens while the worker is down.
DROP TABLE dropped_by_night;
CREATE TABLE added_by_night (code VARCHAR(10) PRIMARY KEY);
INSERT INTO added_by_night VALUES ('x');
ALTER TABLE added ADD COLUMN extra INT NOT NULL DEFAULT 7;
ALTER TABLE articles RENAME COLUMN title TO headline;
DELETE FROM customers WHERE id = 1;
UPDATE sessions SET hits = 0;
DELETE FROM keyless_log WHERE level IS NULL;
DELETE FROM "v1.items";
DELETE FROM posts WHERE v > 12;
INSERT INTO clicks VALUES (5), (5000);
postgres: ALTER TABLE readings ATTACH PARTITION readings_low FOR VALUES FROM (0) TO (10);
postgres: ALTER TABLE readings DETACH PARTITION readings_high;
