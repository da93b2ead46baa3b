package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // The bare loop's driver.

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// filled is a database with a table of orders, stamped over a year that ended a day ago.
type filled struct {
	*testrig.Database
	product string
	// driver and dsn open it through database/sql, with the connector's account.
	driver, dsn string
}

// eachDatabase visits the same rows on MySQL and then on PostgreSQL, which runs only meanwhile.
func (s *stand) eachDatabase(ctx context.Context, rows int, visit func(filled) error) (err error) {
	db, err := s.oldOrders(ctx, "orders", rows)
	if err != nil {
		return err
	}
	if err := visit(filled{db, "MySQL", "mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s", db.User, db.Password, s.mysql.Address(), db.Name)}); err != nil {
		return err
	}
	// Debezium insists on logical decoding, even for a snapshot.
	server, err := testrig.LaunchPostgres(testrig.FullSize(), testrig.Setting("wal_level", "logical"))
	if err != nil {
		return err
	}
	s.measured = server
	defer func() {
		s.measured = s.mysql
		err = errors.Join(err, server.Close())
	}()
	if db, err = server.CreateDatabase("orders"); err != nil {
		return err
	}
	defer db.Admin.Close()
	var version string
	if err := errors.Join(fillPostgres(ctx, db, rows), db.Admin.QueryRowContext(ctx, "SELECT split_part(current_setting('server_version'), ' ', 1)").Scan(&version)); err != nil {
		return err
	}
	return visit(filled{db, "PostgreSQL " + version, "pgx", fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", db.User, db.Password, server.Address(), db.Name)})
}

// oldOrders makes a MySQL database with a table of orders, stamped over a year that ended a day ago.
func (s *stand) oldOrders(ctx context.Context, name string, rows int) (*testrig.Database, error) {
	db, err := s.database(name)
	if err != nil {
		return nil, err
	}
	return db, fill(ctx, db, "orders", rows, time.Now().AddDate(0, 0, -1), 365*24*time.Hour)
}

func fillPostgres(ctx context.Context, db *testrig.Database, rows int) error {
	return execute(ctx, db.Admin, `CREATE TABLE orders (id BIGINT NOT NULL, customer_id INT NOT NULL, status VARCHAR(16) NOT NULL,
		email VARCHAR(64) NOT NULL, amount DECIMAL(12,2) NOT NULL, weight DOUBLE PRECISION NOT NULL, quantity SMALLINT NOT NULL,
		due DATE NOT NULL, note VARCHAR(200), updated_at TIMESTAMP(6) NOT NULL)`,
		fmt.Sprintf(`INSERT INTO orders SELECT n, n * 7919 %% 100000, (ARRAY['new', 'paid', 'shipped', 'returned'])[1 + n %% 4],
		'customer' || n * 7919 %% 100000 || '@example.com', n * 31 %% 1000000 / 100.0, n %% 9973 / 7::float8, 1 + n %% 20,
		DATE '2024-01-01' + (n %% 700)::int, CASE WHEN n %% 5 > 0 THEN 'Leave at the door, parcel ' || n * 104729 END,
		LOCALTIMESTAMP - INTERVAL '1 day' - INTERVAL '8760 hours' * (1 - n::float8 / %[1]d) FROM generate_series(1::bigint, %[1]d) n`, rows),
		"ALTER TABLE orders ADD PRIMARY KEY (id)", "CREATE INDEX ON orders (updated_at, id)", "VACUUM ANALYZE orders", "CHECKPOINT")
}
