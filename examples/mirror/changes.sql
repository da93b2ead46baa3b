DELETE FROM customers WHERE name = 'Björn'; -- His orders go too.
UPDATE orders SET total = 21.40 WHERE id = 1; -- This leaves the timestamp alone.
ALTER TABLE customers ADD COLUMN points int NOT NULL DEFAULT 0, DROP COLUMN fax;
DELETE FROM visits WHERE page = '/cart';
INSERT INTO visits VALUES ('/help', '2026-03-03');
CREATE TABLE reviews (customer int, item text, stars smallint, PRIMARY KEY (customer, item));
INSERT INTO reviews VALUES (1, 'kettle', 5), (1, 'toaster', 2);
DROP TABLE coupons;
