-- Records are appended with their header tidemark.pass, and the markers beside them.
CREATE TABLE records (pass BIGINT, id INT, region TEXT, amount NUMERIC);
CREATE TABLE markers (pass BIGINT, rows INT);

-- The newest pass that has been loaded whole.
CREATE VIEW result AS
SELECT id, region, amount FROM records
WHERE pass = (SELECT MAX(pass) FROM markers m WHERE rows = (SELECT COUNT(*) FROM records WHERE pass = m.pass))
ORDER BY id;
