package actions

import (
	"context"
	"maps"
	"reflect"

	"github.com/postrider/postrider/wire"
)

// Changes returns the updates that bring the task in line with an agent's own
// copy of it. Agents may send whole tasks, but a log only ever grows, and the
// history and ids in it are ours.
func (r *Run) Changes(ctx context.Context, theirs *wire.Task) ([]wire.Event, error) {
	known := map[string]wire.Artifact{}
	if len(theirs.Artifacts) > 0 {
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
		if !reflect.DeepEqual(artifact, known[artifact.ArtifactID]) {
			changes = append(changes, wire.Event{ArtifactUpdate: &wire.ArtifactUpdate{Artifact: artifact}})
		}
	}
	metadata := maps.Clone(theirs.Metadata)
	delete(metadata, "aip")
	if len(metadata) == 0 {
		metadata = nil
	}
	if status := (wire.Event{StatusUpdate: &wire.StatusUpdate{Status: theirs.Status, Metadata: metadata}}); !justWorking(status) {
		changes = append(changes, status)
	}
	return changes, nil
}
