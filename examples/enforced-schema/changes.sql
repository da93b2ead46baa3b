-- The table stops here, and its status names the column and both types.
ALTER TABLE sales ALTER amount TYPE TEXT;
INSERT INTO sales VALUES (4, 'south', 'about ten');
