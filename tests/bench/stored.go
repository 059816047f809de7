package main

import (
	"encoding/base64"
	"encoding/binary"
	"time"

	"github.com/google/uuid"

	"github.com/postrider/postrider/tests/rig"
)

const (
	// fewStored is not scaled, since fewer tasks would not fill every page.
	fewStored = 10_000
	pageSize  = 50
)

// measureStored times the same reads, one at a time, at two sizes of one database.
func measureStored(r *run) {
	s := startStage(r, "api", "worker")
	filler := s.newFiller()
	filler.fillTo(fewStored)
	names, small := s.timeReads()
	filler.fillTo(fewStored + r.size(1_000_000-fewStored))
	_, large := s.timeReads()
	r.report("load", "one client, pages of %d; medians", pageSize)
	for _, name := range names {
		r.compare(name, small[name], large[name])
	}
}

func (s *stage) timeReads() (names []string, times samples) {
	const getTask = "GetTask"
	c, names, times := s.dial(s.api.URL()), []string{getTask}, samples{}
	// Each task is read once, so a large store gets no help from a warm row.
	for _, id := range s.cluster.Strings("SELECT id FROM tasks ORDER BY md5(id) LIMIT 2000") {
		task, took := s.timeCall(c, getTask, rig.Object{"id": id})
		if task.Get("id").String() != id {
			s.Fatalf("GetTask of %s gave %s", id, task)
		}
		times.add(getTask, took)
	}

	pages := s.pages()
	for range max(50, s.size(300)) {
		for _, page := range pages {
			result, took := s.timeCall(c, "ListTasks", page.params)
			if n, first := result.Get("tasks.#").Int(), result.Get("tasks.0.id").String(); n != pageSize || first != page.first {
				s.Fatalf("%s has %d tasks from %s on, and should start at %s", page.name, n, first, page.first)
			}
			times.add(page.name, took)
		}
	}
	for _, page := range pages {
		names = append(names, page.name)
	}
	return names, times
}

// page is a request of ListTasks, and the id that its answer must start with.
type page struct {
	name   string
	params rig.Object
	first  string
}

func (s *stage) pages() []page {
	const newestFirst = " ORDER BY updated_at DESC, key DESC "
	pageOf := func(name string, params rig.Object, where string, args ...any) page {
		first := s.cluster.Strings("SELECT id FROM tasks WHERE "+where+newestFirst+"LIMIT 1", args...)[0]
		return page{name, rig.With(params, rig.Object{"pageSize": pageSize}), first}
	}

	// Walking nine tenths of the way down would take minutes, so the token is made here.
	var key uuid.UUID
	var updated time.Time
	var shortContext string
	row := s.cluster.DB.QueryRow(s.ctx, "SELECT key, updated_at, context_id FROM tasks WHERE context_id <> $1"+newestFirst+"OFFSET $2 LIMIT 1",
		longContext, s.cluster.Count("tasks WHERE context_id <> $1", longContext)*9/10)
	rig.Check(s, row.Scan(&key, &updated, &shortContext))
	token := base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(key[:], uint64(updated.UnixMicro())))

	return []page{
		pageOf("first page", rig.Object{}, "true"),
		pageOf("deep page", rig.Object{"pageToken": token}, "(updated_at, key) < ($1, $2)", updated, key),
		pageOf("state of 98% of tasks", rig.Object{"status": rig.Completed}, "state = 3"),
		pageOf("state of 2% of tasks", rig.Object{"status": "TASK_STATE_CANCELED"}, "state = 5"),
		pageOf("context of 95 tasks", rig.Object{"contextId": shortContext}, "context_id = $1", shortContext),
		pageOf("context of 5% of tasks", rig.Object{"contextId": longContext}, "context_id = $1", longContext),
	}
}
