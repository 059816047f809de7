package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/postrider/postrider/operations"
)

// chart is drawn in a box of 100 by 100, which the page stretches.
type chart struct {
	Title, Unit, Tone string
	Now, Peak         float64
	Span              time.Duration
	// Line and Area are SVG points.
	Line, Area string
}

func chartsOf(history []operations.Sample) []chart {
	return []chart{
		plot(chart{Title: "Delivered", Unit: "a second", Tone: "good"}, history, func(s operations.Sample) float64 { return s.DeliveredRate }),
		plot(chart{Title: "Failed attempts", Unit: "a second", Tone: "bad"}, history, func(s operations.Sample) float64 { return s.FailedRate }),
		plot(chart{Title: "Lag", Unit: "events owed", Tone: "warn"}, history, func(s operations.Sample) float64 { return float64(s.Lag) }),
		plot(chart{Title: "Queue", Unit: "tasks waiting", Tone: "info"}, history, func(s operations.Sample) float64 { return float64(s.Queued) }),
	}
}

func plot(c chart, history []operations.Sample, value func(operations.Sample) float64) chart {
	if len(history) == 0 {
		return c
	}
	last := history[len(history)-1]
	c.Now, c.Span = value(last), last.At.Sub(history[0].At)
	for _, sample := range history {
		c.Peak = max(c.Peak, value(sample))
	}
	points := make([]string, len(history))
	for i, sample := range history {
		x := sample.At.Sub(history[0].At).Seconds() / max(c.Span.Seconds(), 1)
		points[i] = fmt.Sprintf("%.2f,%.1f", 100*x, 98-92*value(sample)/max(c.Peak, 1))
	}
	c.Line = strings.Join(points, " ")
	c.Area = "0,100 " + c.Line + " 100,100"
	return c
}
