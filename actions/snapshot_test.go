package actions

import (
	"testing"

	"github.com/postrider/postrider/wire"
)

func TestAnArtifactThatIsOnlySpelledDifferentlyIsNotStoredAgain(t *testing.T) {
	artifact := func(parts string) (a wire.Artifact) {
		if err := wire.Decode([]byte(`{"artifactId":"a","parts":[`+parts+`]}`), &a); err != nil {
			t.Fatal(err)
		}
		return a
	}
	ours := artifact(`{"data":{"a":"é&","n":9007199254740993}}`)
	const same = `{"data": {"n": 9007199254740993, "a": "\u00e9\u0026"}}`

	if update := difference(ours, artifact(same)); update != nil {
		t.Errorf("the same artifact gives the update %+v", update)
	}
	if update := difference(ours, artifact(same+`,{"text":"more"}`)); update == nil || !update.Append || len(update.Artifact.Parts) != 1 {
		t.Errorf("want only the new part appended, got %+v", update)
	}
	if update := difference(ours, artifact(`{"data":{"a":"é&","n":9007199254740992}}`)); update == nil || update.Append {
		t.Errorf("want a changed number to replace the artifact, got %+v", update)
	}
}
