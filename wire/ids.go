package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// NewKey returns a unique, time-ordered key, which keeps index writes together.
func NewKey() uuid.UUID { return uuid.Must(uuid.NewV7()) }

// NewID returns a new id for a message, an artifact, a context or a push config.
func NewID() string { return NewKey().String() }

// DeriveKey maps names to a key. Different lists give different keys, and no
// derived key equals one from NewKey. Keys are stored, so this never changes.
func DeriveKey(names ...string) uuid.UUID {
	input := make([]byte, 0, 256)
	for _, name := range names {
		input = binary.AppendUvarint(input, uint64(len(name)))
		input = append(input, name...)
	}
	sum := sha256.Sum256(input)
	key := uuid.UUID(sum[:16])
	key[6] = key[6]&0x0f | 0x80 // version 8
	key[8] = key[8]&0x3f | 0x80
	return key
}

// Now is the time as a status carries it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
