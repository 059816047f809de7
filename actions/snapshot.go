package actions

import (
	"bytes"
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// Changes returns the updates that bring the task in line with an agent's own
// copy of it. Agents may send whole tasks, but a log only ever grows, and the
// history and ids in it are ours.
func (r *Run) Changes(ctx context.Context, theirs *wire.Task) ([]wire.Event, error) {
	known := map[string]wire.Artifact{}
	if len(theirs.Artifacts) > 0 && !r.isBlank() {
		ours, err := r.Task(ctx)
		if err != nil {
			return nil, err
		}
		for _, artifact := range ours.Artifacts {
			known[artifact.ArtifactID] = artifact
		}
	}
	var changes []wire.Event
	for _, artifact := range theirs.Artifacts {
		if update := difference(known[artifact.ArtifactID], artifact); update != nil {
			changes = append(changes, wire.Event{ArtifactUpdate: update})
		}
	}
	metadata := tasks.WithoutOwnKeys(theirs.Metadata)
	if status := (wire.Event{StatusUpdate: &wire.StatusUpdate{Status: theirs.Status, Metadata: metadata}}); !justWorking(status) {
		changes = append(changes, status)
	}
	return changes, nil
}

// isBlank reports whether the task is sure to have no output yet.
func (r *Run) isBlank() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.FollowUp && r.Attempt == 1 && !r.emitted
}

// difference is nil if there is none. An artifact that has only grown is
// appended to, or each look at a long one would store all of it again.
func difference(ours, theirs wire.Artifact) *wire.ArtifactUpdate {
	start, have := theirs, min(len(ours.Parts), len(theirs.Parts))
	start.Parts = theirs.Parts[:have]
	switch {
	case have == 0 || !bytes.Equal(comparableForm(start), comparableForm(ours)):
		return &wire.ArtifactUpdate{Artifact: theirs}
	case have == len(theirs.Parts):
		return nil
	}
	return &wire.ArtifactUpdate{Artifact: wire.Artifact{ArtifactID: theirs.ArtifactID, Parts: theirs.Parts[have:]}, Append: true}
}

// comparableForm does not depend on an agent's spaces, escapes or order of keys.
func comparableForm(artifact wire.Artifact) []byte {
	encoded, _ := json.Marshal(artifact, json.Deterministic(true), jsontext.ReorderRawObjects(true)) // it was decoded from JSON
	return encoded
}
