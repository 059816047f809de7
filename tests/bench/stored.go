package main

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/postrider/postrider/tests/rig"
)

const (
	// fewStored is not scaled, since fewer tasks would not fill every page.
	fewStored  = 10_000
	pageSize   = 50
	readRounds = 300

	getTask = "GetTask"
)

// measureStored takes turns between a small and a large store, each a stage of
// its own, so that a slow spell of the machine falls on both.
func measureStored(r *run) {
	small, large := newStore(r, fewStored), newStore(r, fewStored+r.size(1_000_000-fewStored))
	for round := range readRounds {
		small.timeReads(round)
		large.timeReads(round)
	}
	r.report("load", "one client, pages of %d; medians of %d", pageSize, readRounds)
	r.compare(getTask, small.times[getTask], large.times[getTask])
	for _, page := range small.pages {
		r.compare(page.name, small.times[page.name], large.times[page.name])
	}
}

// store is a filled stage, with the reads to time on it.
type store struct {
	*stage
	client *connection
	// ids has one task for each round, so that no row is warm from an earlier one.
	ids   []string
	pages []page
	times samples
}

func newStore(r *run, tasks int) *store {
	s := startStage(r, "api", "worker")
	s.newFiller().fillTo(tasks)
	return &store{stage: s, ids: s.cluster.Strings("SELECT id FROM tasks ORDER BY md5(id) LIMIT $1", readRounds), pages: s.choosePages(), times: samples{}}
}

func (s *store) timeReads(round int) {
	if s.client == nil { // One opened before the other store's fill could idle out.
		s.client = s.dial(s.api.URL())
	}
	task, took := s.timeCall(s.client, getTask, rig.Object{"id": s.ids[round]})
	if task.Get("id").String() != s.ids[round] {
		s.Fatalf("GetTask of %s gave %s", s.ids[round], task)
	}
	s.times.add(getTask, took)

	for _, page := range s.pages {
		result, took := s.timeCall(s.client, "ListTasks", page.params)
		if n, first := result.Get("tasks.#").Int(), result.Get("tasks.0.id").String(); n != page.size || first != page.first {
			s.Fatalf("%s has %d tasks from %q on, in place of %d from %q", page.name, n, first, page.size, page.first)
		}
		s.times.add(page.name, took)
	}
}

// page is a request of ListTasks, with the size and first id that its answer must have.
type page struct {
	name   string
	params rig.Object
	size   int64
	first  string
}

func (s *stage) choosePages() []page {
	const newestFirst = " ORDER BY updated_at DESC, key DESC "
	pageOf := func(name string, params rig.Object, where string, args ...any) page {
		params = rig.With(rig.Object{"pageSize": pageSize}, params)
		ids := s.cluster.Strings(fmt.Sprint("SELECT id FROM tasks WHERE ", where, newestFirst, "LIMIT ", params["pageSize"]), args...)
		return page{name, params, int64(len(ids)), append(ids, "")[0]}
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
		pageOf("that context, none working", rig.Object{"contextId": longContext, "status": "TASK_STATE_WORKING"}, "context_id = $1 AND state = 2", longContext),
		// In a page of one, counting for totalSize weighs most.
		pageOf("that context, page of 1", rig.Object{"contextId": longContext, "pageSize": 1}, "context_id = $1", longContext),
		pageOf("that 2% state, page of 1", rig.Object{"status": "TASK_STATE_CANCELED", "pageSize": 1}, "state = 5"),
	}
}
