package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

const outpostName = "outpost"

var (
	outpostURL    = flag.String("outpost-url", "http://127.0.0.1:3333", "where a newly started Outpost serves")
	outpostKey    = flag.String("outpost-key", "", "its API_KEY")
	outpostCAFile = flag.String("outpost-ca-file", "", "its SSL_CERT_FILE, which gets the receiver's CA before the first callback")
)

// measureOutpost publishes 1 KiB events to one webhook destination, with the
// clients and the receiver that Postrider is measured with.
func measureOutpost(r *run) {
	if *outpostKey == "" || *outpostCAFile == "" {
		r.Fatalf("start an Outpost, and give -outpost-key and -outpost-ca-file")
	}
	s := newCluster(r).startReceiver()
	ca, err := os.ReadFile(s.cluster.CAFile)
	rig.Check(r, err)
	rig.Check(r, os.WriteFile(*outpostCAFile, ca, 0o600))
	s.setUpOutpost(http.MethodPut, "/api/v1/tenants/bench", "{}")
	s.setUpOutpost(http.MethodPost, "/api/v1/tenants/bench/destinations",
		fmt.Sprintf(`{"type":"webhook","topics":"*","config":{"url":"%s/unordered"}}`, s.receiver.URL()))

	headers, text := callHeaders(*outpostKey), randomText(messageBytes)
	publish := func(c *connection, number int) {
		event := fmt.Sprintf(`{"tenant_id":"bench","topic":"bench","data":{"number":%d,"text":%q}}`, number, text)
		if status, reply := c.post("/api/v1/publish", event, headers); status != http.StatusAccepted {
			s.Fatalf("a publish got HTTP %d %s", status, reply)
		}
	}
	await := func(n int) tally {
		got := s.takeTally(n)
		if len(got.Ends) != n {
			s.Fatalf("%d of %d events arrived", len(got.Ends), n)
		}
		return got
	}
	throughput := func(n int) float64 {
		first, start := s.number(n), time.Now()
		s.drive(*outpostURL, n, func(c *connection, i int) { publish(c, first+i) })
		return await(n).rateSince(start)
	}

	// Latency comes first, since Outpost goes on writing its log after a burst.
	throughput(r.size(2000))
	r.reportLatency(s.timeSends(*outpostURL, r.size(1000), publish, await))
	r.report("Outpost", "%.0f callbacks/s", throughput(r.size(20_000)))
	time.Sleep(15 * time.Second) // That writing must not fall on the next workload.
}

func (s *stage) setUpOutpost(method, path, body string) {
	request, err := http.NewRequestWithContext(s.ctx, method, *outpostURL+path, strings.NewReader(body))
	rig.Check(s, err)
	request.Header = http.Header{"Authorization": {"Bearer " + *outpostKey}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	rig.Check(s, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		s.Fatalf("%s %s got HTTP %d: is this a new Outpost, with the topic bench?", method, path, response.StatusCode)
	}
}
