package remote

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	ndjson      = "application/x-ndjson"
	eventStream = "text/event-stream"
)

// items yields each line of an NDJSON body, or the data of each server-sent
// event. An item is valid only until the next.
func (c *Client) items(who, mediaType string, body io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(body)
		lines.Buffer(nil, c.limits.RequestBytes)
		lines.Split(scanLinesOnce())
		var item []byte
		for lines.Scan() {
			line := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
			if lines.Err() != nil && !jsontext.Value(line).IsValid() && mediaType == ndjson {
				break // the last piece of a body that broke off
			}
			if mediaType == ndjson {
				item = line
			} else if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
				item = append(append(item, data...), '\n')
			}
			switch {
			case len(item) > c.limits.RequestBytes:
				yield(nil, c.tooMuch(who))
				return
			case mediaType == eventStream && len(line) > 0:
				continue
			case len(bytes.TrimSpace(item)) > 0 && !yield(item, nil):
				return
			}
			item = nil
		}
		switch err := lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			yield(nil, c.tooMuch(who))
		case err != nil:
			yield(nil, brokenOff(who, err))
		case len(bytes.TrimSpace(item)) > 0:
			yield(item, nil)
		}
	}
}

// scanLinesOnce is bufio.ScanLines without its new search of the whole line at
// each read, which is quadratic in the line's length.
func scanLinesOnce() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}
