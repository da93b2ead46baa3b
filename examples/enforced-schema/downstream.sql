-- No record arrives that this table could not take.
CREATE TABLE records (id INT, region TEXT, amount NUMERIC NOT NULL);

CREATE VIEW result AS SELECT region, SUM(amount) AS amount FROM records GROUP BY region ORDER BY region;
