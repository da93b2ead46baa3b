package main

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"slices"
)

// trustStore returns PEM certificates as a Java key store. It is written here because keytool takes
// a run for each certificate, and records the time.
func trustStore(roots []byte) []byte {
	const (
		magic, version     = 0xfeedfeed, 2
		trustedCertificate = 2
	)
	order := binary.BigEndian
	appendText := func(data []byte, text string) []byte {
		return append(order.AppendUint16(data, uint16(len(text))), text...)
	}
	var entries []byte
	var count uint32
	for block, rest := pem.Decode(roots); block != nil; block, rest = pem.Decode(rest) {
		count++
		entries = order.AppendUint32(entries, trustedCertificate)
		entries = appendText(entries, fmt.Sprint("root-", count))
		entries = order.AppendUint64(entries, 0) // The time at which it was added.
		entries = appendText(entries, "X.509")
		entries = order.AppendUint32(entries, uint32(len(block.Bytes)))
		entries = append(entries, block.Bytes...)
	}
	store := order.AppendUint32(nil, magic)
	store = order.AppendUint32(store, version)
	store = order.AppendUint32(store, count)
	store = append(store, entries...)

	// The format ends with a digest of the password in UTF-16, a fixed phrase and the store. The password is every JDK's.
	var password []byte
	for _, letter := range "changeit" {
		password = order.AppendUint16(password, uint16(letter))
	}
	digest := sha1.Sum(slices.Concat(password, []byte("Mighty Aphrodite"), store))
	return append(store, digest[:]...)
}
