CREATE USER reader IDENTIFIED BY 'reader-secret';
GRANT SELECT ON shop.* TO reader;
