CREATE TABLE coupons (code text PRIMARY KEY, percent int, expires date);
INSERT INTO coupons VALUES ('SUMMER', 15, NULL), ('WINTER', 20, '2027-01-31');
DELETE FROM visits;
