-- Tables of every shape. Those without a key have "keyless" in their names.
postgres: CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF NEW.touched = OLD.touched AND current_setting('day.silent', true) IS DISTINCT FROM 'on' THEN NEW.touched = now(); END IF; RETURN NEW; END $$;

-- Timestamps that the database maintains, and cascades.
mysql: CREATE TABLE customers (id {serial} PRIMARY KEY, name VARCHAR(40) NOT NULL, touched TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP);
postgres: CREATE TABLE customers (id {serial} PRIMARY KEY, name VARCHAR(40) NOT NULL, touched timestamptz(0) NOT NULL DEFAULT now());
postgres: CREATE TRIGGER touch BEFORE UPDATE ON customers FOR EACH ROW EXECUTE FUNCTION touch();
mysql: CREATE TABLE orders (id {serial} PRIMARY KEY, customer INT NOT NULL, total DECIMAL(8,2), touched DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6));
postgres: CREATE TABLE orders (id {serial} PRIMARY KEY, customer INT NOT NULL, total DECIMAL(8,2), touched timestamp NOT NULL DEFAULT now());
postgres: CREATE TRIGGER touch BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch();
CREATE INDEX orders_touched ON orders (touched);
ALTER TABLE orders ADD FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE ON UPDATE CASCADE;
CREATE TABLE order_lines (order_id INT NOT NULL, line SMALLINT NOT NULL, item VARCHAR(20), PRIMARY KEY (order_id, line),
  FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE notes (id {serial} PRIMARY KEY, customer INT, FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE SET NULL ON UPDATE CASCADE);
INSERT INTO customers (name) VALUES ('Ada'), ('Ben'), ('Cy'), ('Di');
INSERT INTO orders (customer, total) VALUES (1, 10.50), (2, 20), (3, NULL), (4, 0.01);
INSERT INTO order_lines VALUES (1, 1, 'nut'), (1, 2, 'bolt'), (2, 1, 'gear'), (3, 1, NULL);
INSERT INTO notes (customer) VALUES (1), (2), (3);

-- Timestamps by their names: whole seconds, fractions, nullable, and without an index.
CREATE TABLE articles (id INT PRIMARY KEY, title VARCHAR(40), updated_at {time}(0) NOT NULL);
CREATE INDEX articles_at ON articles (updated_at);
INSERT INTO articles VALUES (1, 'a', '2020-01-01 00:00:00'), (2, 'b', '2020-01-01 00:00:00'), (3, 'c', '2021-06-01 12:00:00');
CREATE TABLE sessions (id {uuid} PRIMARY KEY, hits INT, last_modified {time}(6) NOT NULL);
CREATE INDEX sessions_at ON sessions (last_modified);
INSERT INTO sessions VALUES ('0b9e6f3c-1111-4222-8333-444455556666', 1, '2020-01-01 00:00:00.123456'), ('fb9e6f3c-1111-4222-8333-444455556666', 2, '2020-01-02 00:00:00.000001');
CREATE TABLE drafts (id INT PRIMARY KEY, body TEXT, modified_at {time}(3) NULL);
CREATE INDEX drafts_at ON drafts (modified_at);
INSERT INTO drafts VALUES (1, 'never saved', NULL), (2, 'saved', '2020-01-01 00:00:00.5'), (3, 'ahead of time', '2099-01-01 00:00:00');
CREATE TABLE unindexed (id INT PRIMARY KEY, v INT, updated_at {time}(3));
INSERT INTO unindexed VALUES (1, 1, '2020-01-01 00:00:00'), (2, 2, NULL);

-- Keys.
CREATE TABLE events (id {serial} PRIMARY KEY, kind VARCHAR(10));
INSERT INTO events (kind) VALUES ('a'), ('b'), ('c');
INSERT INTO events VALUES (-1, 'negative');
CREATE TABLE countries (code VARCHAR(20) PRIMARY KEY, name VARCHAR(40));
INSERT INTO countries VALUES ('de', 'Germany'), ('ÅX', 'Åland'), ('o''k', 'quote'), ('', 'empty');
CREATE TABLE blobs (digest {bytes} PRIMARY KEY, size INT);
mysql: INSERT INTO blobs VALUES (X'00ff27', 1), (X'5c00', 2), (X'', 3);
postgres: INSERT INTO blobs VALUES ('\x00ff27', 1), ('\x5c00', 2), ('\x', 3);
CREATE TABLE rates (day DATE NOT NULL, currency CHAR(3) NOT NULL, rate DECIMAL(12,6), PRIMARY KEY (day, currency));
INSERT INTO rates VALUES ('2020-01-01', 'EUR', 1.1), ('2020-01-01', 'GBP', 1.3), ('2020-01-02', 'EUR', 1.12);
CREATE TABLE emails (address VARCHAR(60) NOT NULL UNIQUE, verified SMALLINT);
INSERT INTO emails VALUES ('a@example.com', 0), ('b@example.com', 1);
CREATE TABLE links (a INT NOT NULL, b INT NOT NULL, PRIMARY KEY (a, b));
INSERT INTO links VALUES (1, 2), (2, 1);
CREATE TABLE keyless_log (message VARCHAR(20), level INT);
INSERT INTO keyless_log VALUES ('twice', 1), ('twice', 1), ('once', NULL), (NULL, NULL);
CREATE TABLE keyless_nullable_unique (code INT UNIQUE, v INT);
INSERT INTO keyless_nullable_unique VALUES (NULL, 1), (NULL, 1), (1, 1);
CREATE TABLE keyless_untouched (v INT);
INSERT INTO keyless_untouched VALUES (1), (1);
CREATE TABLE untouched (id INT PRIMARY KEY, v INT);
INSERT INTO untouched VALUES (1, 1), (2, 2);
CREATE TABLE always_empty (id {serial} PRIMARY KEY);
CREATE TABLE empty_at_first (id {serial} PRIMARY KEY, v INT);
CREATE TABLE keyless_empty (v INT);

-- Partitions. PostgreSQL's readings_high is attached in the morning, and MySQL's is exchanged.
CREATE TABLE readings (id INT NOT NULL PRIMARY KEY, v INT) PARTITION BY RANGE (id)
mysql: (PARTITION low VALUES LESS THAN (10), PARTITION mid VALUES LESS THAN (20), PARTITION high VALUES LESS THAN (30));
postgres: ; CREATE TABLE readings_low PARTITION OF readings FOR VALUES FROM (0) TO (10);
postgres: CREATE TABLE readings_mid PARTITION OF readings FOR VALUES FROM (10) TO (20);
CREATE TABLE readings_high (id INT NOT NULL PRIMARY KEY, v INT);
INSERT INTO readings VALUES (1, 1), (2, 2), (11, 11), (12, 12);
INSERT INTO readings_high VALUES (21, 21);
CREATE TABLE keyless_parted (n INT NOT NULL, v INT) PARTITION BY HASH (n)
mysql: PARTITIONS 2;
postgres: ; CREATE TABLE keyless_parted_0 PARTITION OF keyless_parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
postgres: CREATE TABLE keyless_parted_1 PARTITION OF keyless_parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO keyless_parted VALUES (1, 1), (1, 1), (2, 2), (3, 3);

-- A namesake in another schema, and the copies of schema-change tools.
postgres: CREATE SCHEMA archive; CREATE TABLE archive.orders (id INT PRIMARY KEY, reason TEXT); INSERT INTO archive.orders VALUES (1, 'old');
CREATE TABLE _orders_gho (id INT PRIMARY KEY);
CREATE TABLE _orders_ghc (id INT PRIMARY KEY);
CREATE TABLE _orders_del (id INT PRIMARY KEY);
CREATE TABLE _customers_new (id INT PRIMARY KEY);
CREATE TABLE __customers_old (id INT PRIMARY KEY);
INSERT INTO _orders_gho VALUES (1);
INSERT INTO _orders_ghc VALUES (1);
INSERT INTO _orders_del VALUES (1);
INSERT INTO _customers_new VALUES (1);
INSERT INTO __customers_old VALUES (1);

-- Names that Avro or Kafka forbid.
CREATE TABLE "order details" ("line no" {serial} PRIMARY KEY, "unit-price" INT, "a.b" INT, "1st" INT, "maß" INT, "us$" INT);
INSERT INTO "order details" VALUES (1, 2, 3, 4, 5, 6), (2, 3, 4, 5, 6, 7);
CREATE TABLE "audit-trail" (id INT PRIMARY KEY, "select" INT);
CREATE TABLE "v1.items" (id INT PRIMARY KEY, v INT);
CREATE TABLE "2020_sales" (id INT PRIMARY KEY, v INT);
CREATE TABLE "größe" (id INT PRIMARY KEY, v INT);
CREATE TABLE "注文" (id INT PRIMARY KEY, v INT);
CREATE TABLE "pay$roll" (id INT PRIMARY KEY, v INT);
INSERT INTO "audit-trail" VALUES (1, 1), (2, 2);
INSERT INTO "v1.items" VALUES (1, 1), (2, 2);
INSERT INTO "2020_sales" VALUES (1, 1), (2, 2);
INSERT INTO "größe" VALUES (1, 1), (2, 2);
INSERT INTO "注文" VALUES (1, 1), (2, 2);
INSERT INTO "pay$roll" VALUES (1, 1), (2, 2);

-- Awkward types, with a key and without.
mysql: CREATE TABLE awkward (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, n INT, grade ENUM('a', 'b'), extras SET('x', 'y'), made YEAR, place GEOMETRY,
mysql:   published DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', born DATE, huge BIGINT UNSIGNED, flag TINYINT(1), span TIME, doc JSON, picture BLOB,
mysql:   story LONGTEXT, twice INT AS (n * 2) STORED, thrice INT AS (n * 3) VIRTUAL);
mysql: INSERT INTO awkward (n, grade, extras, made, place, published, born, huge, flag, span, doc, picture, story) VALUES
mysql:   (1, 'b', 'x,y', 1999, POINT(1, 2), '0000-00-00 00:00:00', '0000-00-00', 18446744073709551615, 2, '-100:00:01', '{"a": [1, null]}', X'00ff', '🌊'),
mysql:   (2, 'a', '', 2155, NULL, '2020-02-29 01:02:03', '1969-12-31', 0, 0, '00:00:00', 'null', X'', '');
mysql: INSERT INTO awkward (n) VALUES (3);
mysql: CREATE TABLE posts (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, v INT, post_modified DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', KEY (post_modified));
mysql: INSERT INTO posts VALUES (1, 1, '0000-00-00 00:00:00'), (2, 2, '2020-01-01 00:00:00'), (18446744073709551614, 3, '2020-01-01 00:00:00');
postgres: CREATE TYPE grade AS ENUM ('a', 'b'); CREATE DOMAIN era AS INT CHECK (VALUE > 1900);
postgres: CREATE TABLE awkward (id BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, n INT, grade grade, made era, tags TEXT[], scores INT[], words tsvector,
postgres:   amount NUMERIC, doc JSON, docb JSONB, picture BYTEA, flag BOOLEAN, place POINT, host INET, span INTERVAL, during INT4RANGE, born DATE, code CHAR(5),
postgres:   twice INT GENERATED ALWAYS AS (n * 2) STORED);
postgres: INSERT INTO awkward (n, grade, made, tags, scores, words, amount, doc, docb, picture, flag, place, host, span, during, born, code) VALUES
postgres:   (1, 'b', 1999, '{x,NULL,y}', '{1,2}', 'fat cat', 12345678901234567890.123456789, '{"a":  1}', '{"a": [1, null]}', '\x00ff', true, '(1,2)', '10.0.0.0/8', '1 day', '[1,5)', '1969-12-31', 'ab'),
postgres:   (2, 'a', 2155, '{}', '{}', '', 'NaN', 'null', 'null', '\x', false, NULL, NULL, NULL, 'empty', NULL, '');
postgres: INSERT INTO awkward (n) VALUES (3);
postgres: CREATE TABLE posts (id BIGSERIAL PRIMARY KEY, v INT, post_modified timestamptz); CREATE INDEX ON posts (post_modified);
postgres: INSERT INTO posts VALUES (1, 1, NULL), (2, 2, '2020-01-01 00:00:00+02'), (9223372036854775807, 3, '2020-01-01 00:00:00+02');
CREATE TABLE keyless_awkward AS SELECT * FROM awkward;

-- Tables that are emptied, swapped or dropped.
CREATE TABLE carts (id {serial} PRIMARY KEY, v INT);
INSERT INTO carts (v) VALUES (1), (2), (3);
CREATE TABLE keyless_emptied (v INT);
INSERT INTO keyless_emptied VALUES (1);
CREATE TABLE clicks (id INT PRIMARY KEY);
INSERT INTO clicks WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 11) SELECT a.n * 144 + b.n * 12 + c.n FROM d a, d b, d c;
CREATE TABLE prices (id {serial} PRIMARY KEY, v INT);
INSERT INTO prices (v) VALUES (1), (2), (3);
CREATE TABLE dropped_by_day (id {serial} PRIMARY KEY);
CREATE TABLE dropped_by_night (id INT PRIMARY KEY);
INSERT INTO dropped_by_day VALUES (1);
INSERT INTO dropped_by_night VALUES (1);
