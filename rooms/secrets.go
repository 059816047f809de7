package rooms

import (
	"crypto/rand"
	"crypto/sha256"
	"regexp"

	"github.com/postrider/postrider/actions"
)

const (
	capabilityPrefix = "rcap_"
	invitationPrefix = "rinv_"
)

var secretPattern = regexp.MustCompile(`(` + capabilityPrefix + `|` + invitationPrefix + `)[A-Z2-7]{52,}`)

// Mask returns body with every capability and invitation in it made useless.
// JSON stays valid. A task's events hold them whole, for its owner, so mask
// whatever is shown to anyone else.
func Mask(body []byte) []byte { return secretPattern.ReplaceAll(body, []byte("${1}[masked]")) }

// secretOf returns the secret that a task hands out. It is committed with the
// task before anything depends on it, so every run of the task has the same one.
func secretOf(run *actions.Run, prefix string) (string, error) {
	if run.Checkpoint() == nil {
		if err := run.EmitWith([]byte(prefix + rand.Text() + rand.Text())); err != nil {
			return "", err
		}
	}
	return string(run.Checkpoint()), run.Flush()
}

// A secret holds over 256 random bits, so a plain hash of it cannot be reversed.
func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
