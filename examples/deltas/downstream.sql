-- Every record is appended to this table, and none is ever updated.
CREATE TABLE records (id INT, region TEXT, amount NUMERIC, _count INT);

CREATE VIEW result AS
SELECT region, SUM(_count) AS sales, SUM(amount) AS amount
FROM records GROUP BY region HAVING SUM(_count) > 0 ORDER BY region;
