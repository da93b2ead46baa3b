-- Ordinary, back-dated and silent writes.
INSERT INTO customers (name) VALUES ('Eve');
UPDATE orders SET total = 11 WHERE id = 1;
postgres: SET LOCAL day.silent = 'on';
UPDATE customers SET name = 'Dee', touched = touched WHERE id = 4;
UPDATE orders SET total = 0.02, touched = '2001-01-01 00:00:00' WHERE id = 4;
INSERT INTO articles VALUES (4, 'back-dated', '2001-01-01 00:00:00');
UPDATE articles SET title = 'silent' WHERE id = 2;
UPDATE sessions SET hits = hits + 1;
INSERT INTO drafts VALUES (4, 'never saved either', NULL);
UPDATE drafts SET body = 'edited', modified_at = NULL WHERE id < 3;
UPDATE unindexed SET v = NULL WHERE id = 1;
UPDATE events SET kind = 'changed' WHERE id < 2;
INSERT INTO events (kind) VALUES ('d');
UPDATE countries SET code = 'DE' WHERE code = 'de';
DELETE FROM countries WHERE code = '';
DELETE FROM blobs WHERE size = 1;
UPDATE blobs SET size = 20 WHERE size = 2;
UPDATE rates SET day = '2020-01-03' WHERE currency = 'GBP';
UPDATE emails SET address = 'c@example.com' WHERE verified = 0;
DELETE FROM links WHERE a = 1;
INSERT INTO keyless_log VALUES ('twice', 1), ('twice', 1);
UPDATE keyless_nullable_unique SET v = 2 WHERE code IS NULL;
UPDATE keyless_parted SET n = 4 WHERE n = 3;
INSERT INTO empty_at_first (v) VALUES (1);
UPDATE "order details" SET "maß" = 50, "a.b" = NULL WHERE "line no" = 1;
DELETE FROM "order details" WHERE "line no" = 2;
UPDATE "audit-trail" SET "select" = 3;
DELETE FROM "v1.items" WHERE id = 1;
DELETE FROM "2020_sales" WHERE id = 1;
DELETE FROM "größe" WHERE id = 1;
DELETE FROM "注文" WHERE id = 1;
DELETE FROM "pay$roll" WHERE id = 1;
UPDATE awkward SET grade = 'a', n = 10 WHERE n = 1;
DELETE FROM awkward WHERE n = 2;
UPDATE keyless_awkward SET made = 2000 WHERE n = 1;
UPDATE posts SET v = v + 10;
postgres: UPDATE archive.orders SET reason = 'older';

-- Cascades.
DELETE FROM customers WHERE id = 2;
UPDATE customers SET id = 30 WHERE id = 3;
UPDATE orders SET id = 100 WHERE id = 1;

TRUNCATE TABLE carts;
INSERT INTO carts (v) VALUES (9);
TRUNCATE TABLE keyless_emptied;
TRUNCATE TABLE clicks;

CREATE TABLE added (id {serial} PRIMARY KEY, v INT);
INSERT INTO added (v) VALUES (1), (2);
DROP TABLE dropped_by_day;

-- A swap, as pt-online-schema-change makes it.
CREATE TABLE _prices_new (id {serial} PRIMARY KEY, v INT, note VARCHAR(10));
INSERT INTO _prices_new (v, note) VALUES (1, NULL), (20, 'new');
mysql: RENAME TABLE prices TO _prices_old, _prices_new TO prices;
postgres: ALTER TABLE prices RENAME TO _prices_old; ALTER TABLE _prices_new RENAME TO prices;
DROP TABLE _prices_old;

mysql: ALTER TABLE readings EXCHANGE PARTITION high WITH TABLE readings_high;
mysql: ALTER TABLE readings DROP PARTITION low;
postgres: ALTER TABLE readings ATTACH PARTITION readings_high FOR VALUES FROM (20) TO (30);
postgres: ALTER TABLE readings DETACH PARTITION readings_low;
