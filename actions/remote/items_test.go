package remote

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/postrider/postrider/wire"
)

func TestItemsAreTheSameHoweverTheBodyArrives(t *testing.T) {
	client, long := &Client{limits: wire.Limits{RequestBytes: 1 << 20}}, `"`+strings.Repeat("x", 10_000)+`"`
	for mediaType, body := range map[string]string{
		ndjson:      "1\r\n\n" + long + "\n2\n3",
		eventStream: "data:1\r\n\r\n: comment\ndata:" + long + "\n\ndata:2\n\ndata:3",
	} {
		for _, arriving := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			var got []string
			for item, err := range client.items(service, mediaType, arriving(strings.NewReader(body))) {
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, strings.TrimSpace(string(item)))
			}
			if !slices.Equal(got, []string{"1", long, "2", "3"}) {
				t.Errorf("%s: got %.20q", mediaType, got)
			}
		}
	}
}
