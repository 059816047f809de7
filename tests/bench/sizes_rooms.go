package main

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/tests/rig"
)

// The limits of a room.
const (
	roomTextBytes   = 16 << 10
	roomFileBytes   = 700_000
	watchesOfMember = 5
)

// room is a room as one member sees it.
type room struct {
	*stage
	client *connection
	id     string
}

func (s *survey) newRoom() room {
	r := room{stage: s.stage, client: s.client}
	created, _ := r.use("create-session", rig.Object{"name": "Benchmark"})
	r.id = created.Get("sessionId").String()
	return r
}

// use returns the result and milliseconds of a skill that must complete.
func (r room) use(skill string, input rig.Object, files ...rig.Object) (gjson.Result, float64) {
	parts := append([]rig.Object{{"text": skill}}, files...)
	result, took := r.timeCall(r.client, "SendMessage", rig.Send{Skill: skill, Input: input, Parts: parts}.Params())
	if status := result.Get("task.status"); status.Get("state").String() != rig.Completed {
		r.Fatalf("%s ended with %s", skill, status)
	}
	return result.Get("task.artifacts.0.parts.0.data"), took
}

func (r room) say(text string, files ...rig.Object) (sequence int64, milliseconds float64) {
	message, took := r.use("send-message", rig.Object{"sessionId": r.id, "text": text}, files...)
	return message.Get("sequence").Int(), took
}

// read returns the milliseconds to get exactly n messages.
func (r room) read(after int64, n int) float64 {
	page, took := r.use("read-messages", rig.Object{"sessionId": r.id, "after": after, "limit": n})
	if got := page.Get("messages.#").Int(); got != int64(n) {
		r.Fatalf("read-messages gave %d of %d", got, n)
	}
	return took
}

func (r room) newMember() room {
	invited, _ := r.use("invite-to-session", rig.Object{"sessionId": r.id})
	member := *r.stage
	member.callers = []string{callHeaders(r.cluster.IssueToken("service:"+rand.Text(), "action:read", "action:write").Token)}
	r.stage = &member
	r.use("join-session", rig.Object{"invitation": invited.Get("invitation").String()})
	return r
}

func (r room) watch(input rig.Object) *stream {
	return r.openStream("SendStreamingMessage", rig.Send{Skill: "watch-session", Input: rig.With(input, rig.Object{"sessionId": r.id})}.Params(), "")
}

// await returns the first event that holds the text.
func (s *stream) await(text string) string {
	for {
		data, ok := s.next()
		if !ok {
			s.run.Fatalf("a stream ended without %s", text)
		}
		if strings.Contains(data, text) {
			return data
		}
	}
}

// tabulateRooms puts into a file what a message's text cannot hold.
func (s *survey) tabulateRooms() {
	sizes := []load{messageSizes[0], messageSizes[1], {"700 kB", roomFileBytes, 3}}
	s.tabulate("rooms, up to their limit", sizes, func(size int) func(column) {
		r, text := s.newRoom(), randomText(min(size, roomTextBytes))
		var files []rig.Object
		if size > roomTextBytes {
			files = []rig.Object{{"filename": "file.txt", "raw": base64.StdEncoding.EncodeToString([]byte(randomText(size - len(text))))}}
		}
		return func(c column) {
			sequence, took := r.say(text, files...)
			c.add("send-message", took)
			c.add("read-messages, of one", r.read(sequence-1, 1))
		}
	})
}

func (s *survey) timeRoomHistory(messages int) func(column) {
	r := s.newRoom()
	s.drive(s.api.URL(), messages-1, func(c *connection, _ int) { room{s.stage, c, r.id}.say(randomText(smallText)) })
	last := randomText(smallText)
	r.say(last)
	return func(c column) {
		c.add("read the last 50 of 100 messages", r.read(int64(messages-pageSize), pageSize))
		start := time.Now()
		watch := r.watch(rig.Object{"after": 0})
		event := watch.await(last)
		c.add("watch 100 messages from the first", millisecondsSince(start))
		s.timeCall(s.client, "CancelTask", rig.Object{"id": gjson.Get(event, "result.artifactUpdate.taskId").String()})
	}
}

func (s *survey) timeWatches(n int) func(column) {
	r := s.newRoom()
	var watches []*stream
	for len(watches) < n {
		member := r.newMember()
		for range watchesOfMember {
			watches = append(watches, member.watch(nil))
		}
	}
	return func(c column) {
		text := randomText(smallText)
		c.time("a message to 5 watches", func() {
			r.say(text)
			for _, watch := range watches {
				watch.await(text)
			}
		})
	}
}
