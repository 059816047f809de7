package wire

import "maps"

// Fold builds a task from its events in time linear in their size. It takes
// ownership of the events that it is given.
type Fold struct {
	Task      Task
	artifacts map[string]int
}

// Apply adds the next event of the log.
func (f *Fold) Apply(event Event) {
	switch {
	case event.Task != nil:
		f.Task = *event.Task
		f.artifacts = nil
		for i, artifact := range f.Task.Artifacts {
			f.index(artifact.ArtifactID, i)
		}
	case event.StatusUpdate != nil:
		if previous := f.Task.Status.Message; previous != nil {
			f.Task.History = append(f.Task.History, *previous)
		}
		f.Task.Status = event.StatusUpdate.Status
		f.Task.Metadata = merge(f.Task.Metadata, event.StatusUpdate.Metadata)
	case event.ArtifactUpdate != nil:
		f.applyArtifact(event.ArtifactUpdate)
	}
}

// A chunk for an artifact that does not exist starts it, so nothing is lost.
func (f *Fold) applyArtifact(update *ArtifactUpdate) {
	at, exists := f.artifacts[update.Artifact.ArtifactID]
	switch {
	case !exists:
		f.index(update.Artifact.ArtifactID, len(f.Task.Artifacts))
		f.Task.Artifacts = append(f.Task.Artifacts, update.Artifact)
	case update.Append:
		artifact := &f.Task.Artifacts[at]
		artifact.Parts = append(artifact.Parts, update.Artifact.Parts...)
		artifact.Metadata = merge(artifact.Metadata, update.Artifact.Metadata)
	default:
		f.Task.Artifacts[at] = update.Artifact
	}
}

func (f *Fold) index(artifactID string, at int) {
	if f.artifacts == nil {
		f.artifacts = map[string]int{}
	}
	f.artifacts[artifactID] = at
}

func merge(into, from Metadata) Metadata {
	if into == nil {
		return from
	}
	maps.Copy(into, from)
	return into
}
