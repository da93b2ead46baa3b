// Package late tests the guarantee for late rows, on the built binary and real servers. Each race is
// forced, and is watched by two connectors: one without a lookback, which must lose the row, and one
// with it, which must lose none and repeat none.
package late
