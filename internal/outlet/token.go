package outlet

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"
)

// TokenOf returns the short word by which a user accepts what a text describes.
func TokenOf(text string) string { return fmt.Sprintf("%08x", uint32(xxh3.HashString(text))) }

// NewToken returns such a word for something that happens only once.
func NewToken() string { return strings.ToLower(rand.Text()[:8]) }
