package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postrider/postrider/internal/embedded"
	"github.com/postrider/postrider/tests/rig"
)

const (
	clients      = 64
	messageBytes = 1024
	eventsInTask = 4
)

// stage is what a workload runs on: Postgres, an api, a worker and a receiver,
// each a process of its own.
type stage struct {
	*run
	cluster          *rig.Cluster
	api              *rig.API
	worker, receiver *rig.Process
	plan             receiverPlan
	receiverTLS      *tls.Config // for clients of the receiver
	// Echo tasks take turns among the callers' headers, and among the sends, one for each origin.
	callers []string
	sends   []template
	sent    int // echo tasks so far, which numbers the next
	events  int // in each task that reports to the receiver
}

// newCluster starts Postgres alone.
func newCluster(r *run, flags ...string) *stage {
	postgres, err := embedded.Start(context.Background(), "")
	rig.Check(r, err)
	r.Cleanup(func() {
		if err := postgres.Stop(); err != nil {
			r.Errorf("stop Postgres: %v", err)
		}
	})
	s := &stage{run: r, cluster: rig.NewOn(r, postgres.URL(), flags...), events: eventsInTask}
	if s.cluster.Count("pg_settings WHERE name IN ('fsync', 'synchronous_commit', 'full_page_writes') AND setting = 'on'") != 3 {
		r.Fatalf("Postgres is not durable, so no figure would count")
	}
	s.plan, s.callers = receiverPlan{Principals: []string{s.cluster.Principal}, Origins: 1}, []string{callHeaders(s.cluster.Token)}
	return s
}

// startStage starts Postgres and the two commands, but no receiver.
func startStage(r *run, api, worker string, flags ...string) *stage {
	return newCluster(r, flags...).launch(api, worker)
}

func (s *stage) launch(api, worker string, flags ...string) *stage {
	s.api, s.worker = s.cluster.Connect(s.cluster.Launch(api, flags...)), s.cluster.Launch(worker, flags...).AwaitReady()
	return s
}

// newStage runs the stock binaries and a receiver.
func newStage(r *run, flags ...string) *stage {
	return startStage(r, "api", "worker", flags...).startReceiver()
}

// hookURL tells the receiver the task's number, and that of its last event.
func hookURL(origin, task string, last int) string {
	return fmt.Sprintf("%s/hook/%s/%d", origin, task, last)
}

func (s *stage) pushConfig(task string) rig.Object { return s.pushConfigAt(s.receiver.URL(), task) }

func (s *stage) pushConfigAt(origin, task string) rig.Object {
	return rig.Object{
		"url": hookURL(origin, task, s.events), "token": pushToken,
		"authentication": rig.Object{"scheme": "Bearer", "credentials": pushCredentials},
	}
}

func randomText(size int) string { return strings.Repeat(rand.Text(), size/26+1)[:size] }

func (s *stage) startReceiver() *stage {
	certificate := s.cluster.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	rig.Check(s, err)
	pair := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	self, err := os.Executable()
	rig.Check(s, err)
	s.plan.CertificateFile, s.plan.PublicKey = rig.WriteFile(s, pair), rig.Signer(s, s.cluster.Seed).PublicKey()
	plan, err := json.Marshal(s.plan)
	rig.Check(s, err)
	s.receiver = rig.Launch(s, self, []string{receiverCommand, string(plan)}).AwaitReady()

	ca, err := os.ReadFile(s.cluster.CAFile)
	rig.Check(s, err)
	s.receiverTLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	s.receiverTLS.RootCAs.AppendCertsFromPEM(ca)

	for origin := range strings.FieldsSeq(s.tellReceiver("/origins")) {
		send := rig.Send{MessageID: slot, Text: randomText(messageBytes), ReturnImmediately: true, Push: s.pushConfigAt(origin, slot)}
		s.sends = append(s.sends, strings.Split(s.encodeCall("SendMessage", send.Params()), slot))
	}
	return s
}

// A template is a request body cut at each slot, so that making one costs no encoding.
type template []string

const slot = "~slot~"

// send starts the echo task with this number, which names it at the receiver too.
func (s *stage) send(c *connection, task int) {
	s.callAs(c, s.callers[task%len(s.callers)], strings.Join(s.sends[task%len(s.sends)], strconv.Itoa(task)))
}

// number reserves n task numbers, and returns the first.
func (s *stage) number(n int) int {
	s.sent += n
	return s.sent - n
}

// sendAll sends n tasks as fast as they are accepted, and waits for their callbacks.
func (s *stage) sendAll(n int) tally {
	first := s.number(n)
	s.drive(s.api.URL(), n, func(c *connection, i int) { s.send(c, first+i) })
	return s.awaitCallbacks(n)
}

// warmUp opens connections and prepares statements.
func (s *stage) warmUp() *stage {
	s.sendAll(s.size(2000))
	return s
}

// throughput returns the callbacks a second of n tasks.
func (s *stage) throughput(n int) float64 {
	start := time.Now()
	return s.sendAll(n).rateSince(start)
}

// drive calls do(0) to do(n-1), shared among the clients.
func (s *stage) drive(url string, n int, do func(c *connection, i int)) {
	pool := make(chan *connection, clients)
	for range clients {
		c := s.dial(url)
		defer c.close()
		pool <- c
	}
	rig.Concurrently(n, clients, func(i int) {
		c := <-pool
		do(c, i)
		pool <- c
	})
}

// awaitRuns waits until every task has ended, whatever became of its callbacks.
func (s *stage) awaitRuns() {
	rig.Eventually(s, "every task has ended", func() bool {
		return s.cluster.Count("(SELECT FROM tasks WHERE due_at IS NOT NULL OR holder IS NOT NULL LIMIT 1) unfinished") == 0
	})
}

func (s *stage) tellReceiver(path string) string {
	c := s.dial(s.receiver.URL())
	defer c.close()
	_, reply := c.post(path, "", "")
	return reply
}

func (s *stage) takeTally(ends int) (got tally) {
	rig.Check(s, json.Unmarshal([]byte(s.tellReceiver(fmt.Sprint("/tally/", ends))), &got))
	return got
}

// awaitCallbacks waits until n more tasks have had their last callback, and
// fails unless each had all of its callbacks, once and in order.
func (s *stage) awaitCallbacks(n int) tally {
	got := s.takeTally(n)
	if got.Fault != "" || len(got.Ends) != n || got.Callbacks != n*s.events || got.Verified == 0 {
		s.Fatalf("%d of %d tasks ended, with %d callbacks, %d of them verified. %s", len(got.Ends), n, got.Callbacks, got.Verified, got.Fault)
	}
	return got
}

// rateSince returns callbacks a second, from start to the last of them.
func (t tally) rateSince(start time.Time) float64 {
	return float64(t.Callbacks) / t.Last.Sub(start).Seconds()
}
