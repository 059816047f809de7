package main

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

const smallText = 200

// tabulateCounts names the usual count in each row. Ten times the work may take ten times as long.
func (s *survey) tabulateCounts() {
	s.tabulate("counts", []load{{"usual", 1, 5}, {"tenfold", 10, 5}}, func(times int) func(column) {
		rounds := []func(column){
			s.timeParts(100 * times), s.timeConfigs(times), s.timePage(10 * times),
			s.timeRoomHistory(100 * times), s.timeWatches(watchesOfMember * times),
		}
		return func(c column) {
			for _, round := range rounds {
				round(c)
			}
		}
	})
}

func (s *survey) timeParts(n int) func(column) {
	parts := slices.Repeat([]rig.Object{{"text": randomText(smallText)}}, n)
	return func(c column) {
		id := s.timeAction(c, "100 parts in a message, echo", rig.Echo, parts)
		for _, kind := range actionKinds[1:] {
			id = s.timeAction(c, "100 artifacts, "+kind.name, kind.skill, parts)
		}
		_, took := s.timeCall(s.client, getTask, rig.Object{"id": id})
		c.add("GetTask of those", took)
		s.timeViews(c, id)
	}
}

// timeConfigs adds n configs to a waiting task, and ends it. Their path keeps no tally, so the cursors tell when it is done.
func (s *survey) timeConfigs(n int) func(column) {
	return func(c column) {
		waiting, _ := s.timeCall(s.client, "SendMessage", rig.Send{Skill: askSkill}.Params())
		id := waiting.Get("task.id").String()
		start := time.Now()
		for range n {
			s.timeCall(s.client, "CreateTaskPushNotificationConfig", rig.Object{"taskId": id, "id": rand.Text(), "url": s.receiver.URL() + "/origins"})
		}
		c.add("add 1 config to a task", millisecondsSince(start))
		c.time("cancel, to the last callback of each", func() {
			s.timeCall(s.client, "CancelTask", rig.Object{"id": id})
			for s.cluster.Count("push_configs c JOIN tasks t ON t.key = c.task WHERE t.id = $1 AND c.acked = t.last_seq", id) < n {
				if time.Since(start) > rig.Patience {
					s.Fatalf("the configs of task %s did not get its end", id)
				}
			}
		})
	}
}

func (s *survey) timePage(n int) func(column) {
	contextID := rand.Text()
	s.drive(s.api.URL(), n, func(c *connection, _ int) {
		s.timeCall(c, "SendMessage", rig.Send{Text: randomText(smallText), ContextID: contextID}.Params())
	})
	return func(c column) {
		page, took := s.timeCall(s.client, "ListTasks", rig.Object{"contextId": contextID, "pageSize": n, "includeArtifacts": true})
		if got := page.Get("tasks.#.artifacts.0|#").Int(); got != int64(n) {
			s.Fatalf("a page has %d of %d tasks with an artifact", got, n)
		}
		c.add("10 tasks in a page", took)
	}
}
