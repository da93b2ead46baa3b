CREATE TABLE sales (
  id         INT PRIMARY KEY,
  region     TEXT NOT NULL,
  amount     NUMERIC(10,2) NOT NULL,
  updated_at TIMESTAMPTZ NOT NULL DEFAULT now()
);
CREATE INDEX ON sales (updated_at, id);
INSERT INTO sales VALUES (1, 'north', 10.00), (2, 'north', 5.50), (3, 'south', 7.25);
