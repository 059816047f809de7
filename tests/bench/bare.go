package main

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// quiesce stops Postrider and Postgres's upkeep, which would slow the bare
// loop and so flatter the ratio.
func (s *stage) quiesce() {
	s.api.Kill()
	s.worker.Kill()
	s.cluster.Exec("VACUUM ANALYZE")
	s.cluster.Exec("CHECKPOINT")
}

// bareLoop returns the callbacks a second of a sender that only signs and
// POSTs, with net/http and the stock library: as many callbacks as n tasks
// have, with the same headers and bodies of the given size.
func (s *stage) bareLoop(n, size int) float64 {
	signer, origin := rig.Signer(s, s.cluster.Seed), s.receiver.URL()
	endpoint, body := rig.EndpointID(s.cluster.Principal, origin), bytes.Repeat([]byte("x"), size)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: s.receiverTLS, MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()

	post := func(task, sequence int) {
		id, now := fmt.Sprintf("%026d_%d", task, sequence), time.Now()
		signature, err := signer.Sign(endpoint, id, now, body)
		rig.Check(s, err)
		request, err := http.NewRequest(http.MethodPost, hookURL(origin, strconv.Itoa(task), eventsInTask), bytes.NewReader(body))
		rig.Check(s, err)
		request.Header = http.Header{
			"Content-Type": {"application/a2a+json"}, "Authorization": {"Bearer " + pushCredentials},
			"Webhook-Id": {id}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature},
			"Postrider-Sequence": {strconv.Itoa(sequence)}, "Postrider-Fence": {"1"}, "Postrider-Attempt": {"1"},
			"X-A2a-Notification-Token": {pushToken}, "A2a-Notification-Token": {pushToken},
		}
		response, err := client.Do(request)
		rig.Check(s, err)
		rig.Check(s, response.Body.Close())
	}
	loop := func(n int) float64 {
		first, start := s.number(n), time.Now()
		rig.Concurrently(n, clients, func(i int) {
			for sequence := range eventsInTask {
				post(first+i, sequence+1)
			}
		})
		return s.awaitCallbacks(n).rateSince(start)
	}
	loop(4 * clients) // a warm-up
	return loop(n)
}
