-- A correction that leaves the timestamp alone, a change of region, and a delete.
UPDATE sales SET amount = 12.00 WHERE id = 1;
UPDATE sales SET region = 'west', updated_at = now() WHERE id = 3;
DELETE FROM sales WHERE id = 2;
