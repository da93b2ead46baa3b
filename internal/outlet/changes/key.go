package changes

import "strings"

// IsLedgerKey reports whether a Kafka key has the layout of a ledger's: a stream and a book, a kind, the
// length of a name up to 255, and the name.
func IsLedgerKey(key []byte) bool {
	const kindAt, lengthAt, nameAt = 12, 13, 14
	if len(key) < nameAt {
		return false
	}
	isStoredKind := strings.IndexByte("hem", key[kindAt]) >= 0
	return isStoredKind && int(key[lengthAt]) == min(len(key)-nameAt, 255)
}
