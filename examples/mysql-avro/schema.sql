CREATE TABLE orders (
  id         BIGINT        NOT NULL AUTO_INCREMENT PRIMARY KEY,
  customer   VARCHAR(100)  NOT NULL,
  total      DECIMAL(10,2) NOT NULL,
  status     VARCHAR(20)   NOT NULL DEFAULT 'new',
  updated_at TIMESTAMP(6)  NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
  -- With an index in the cursor's order, a poll reads only the new rows.
  INDEX by_time (updated_at, id)
);

INSERT INTO orders (customer, total) VALUES ('Ada', 12.50), ('Chidi', 99.00), ('Dana', 7.25);
