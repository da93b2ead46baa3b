-- Every record is appended to this table, in any order.
CREATE TABLE records (id INT, region TEXT, amount NUMERIC, _version BIGINT, _deleted BOOLEAN);

CREATE VIEW result AS
SELECT id, region, amount
FROM (SELECT DISTINCT ON (id) * FROM records ORDER BY id, _version DESC) latest
WHERE NOT _deleted ORDER BY id;
