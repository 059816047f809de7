package tests

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestThePythonExample(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(rig.Root(t), "examples", "python")
	service := rig.Launch(t, "python3", []string{filepath.Join(dir, "service.py"), "0"}).AwaitReady()
	skills := strings.Replace(readTrimmed(t, dir, "skills.yaml"), "http://127.0.0.1:9000", service.URL(), 1)
	_, api, receiver := startPair(t, "--actions="+rig.WriteFile(t, skills))

	asked := api.Send(rig.Send{Skill: "shout", Text: " ", Push: receiver.Config()})
	wantState(t, asked, rig.InputRequired)
	id := asked.Get("id").String()
	events := api.Stream(rig.Send{Skill: "shout", TaskID: id, Text: "déjà vu"}).Rest()
	wantEqual(t, "the stream", events.String(), "4:task 5:working 6:artifact 7:artifact 8:completed")
	receiver.AwaitLog(id, strings.Fields("task working input_required submitted working artifact artifact completed"))
	wantArtifactTexts(t, api.Task(id), `["DÉJÀ ","VU "]`)

	// The service raises an exception after it has answered 200.
	api.Start(rig.Send{Skill: "shout", Input: []int{1}})
	rig.Eventually(t, "the service has crashed on a second try", func() bool { return strings.Count(service.Log(), "AttributeError") > 1 })
}
