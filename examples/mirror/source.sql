CREATE TABLE customers (id serial PRIMARY KEY, name text NOT NULL, fax text);
INSERT INTO customers (name, fax) VALUES ('Ada', '555-0100'), ('Björn', NULL), ('Chidi', NULL);

CREATE TABLE orders (
  id bigserial PRIMARY KEY,
  customer int NOT NULL REFERENCES customers ON DELETE CASCADE,
  total numeric(10,2) NOT NULL,
  updated_at timestamp NOT NULL DEFAULT localtimestamp
);
CREATE INDEX ON orders (updated_at);
INSERT INTO orders (customer, total) VALUES (1, 19.90), (2, 5.00), (2, 7.25), (3, 120.00);

-- This table has no key, and two equal rows.
CREATE TABLE visits (page text, day date);
INSERT INTO visits VALUES ('/', '2026-03-01'), ('/', '2026-03-01'), ('/cart', '2026-03-02');

CREATE TABLE coupons (code text PRIMARY KEY, percent int);
INSERT INTO coupons VALUES ('SPRING', 10), ('SUMMER', 15);
