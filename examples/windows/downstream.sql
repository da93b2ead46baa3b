-- Records are appended with their time in epoch milliseconds, and the markers beside them.
CREATE TABLE records (sensor TEXT, at BIGINT, celsius NUMERIC);
CREATE TABLE markers (type TEXT, start TIMESTAMPTZ, "end" TIMESTAMPTZ, "group" TEXT, revision INT, complete BOOLEAN);

-- Daily means, only of the days on which a sensor's readings are complete.
CREATE VIEW result AS
SELECT to_char(m.start AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day, r.sensor, ROUND(AVG(r.celsius), 1) AS celsius
FROM (SELECT DISTINCT ON (start, "group") * FROM markers WHERE type = 'group' ORDER BY start, "group", revision DESC) m
JOIN records r ON r.sensor = m."group" AND to_timestamp(r.at / 1000.0) >= m.start AND to_timestamp(r.at / 1000.0) < m."end"
WHERE m.complete GROUP BY 1, 2 ORDER BY 1, 2;
