package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// probeTimeout outlasts the 2 s for which /ready waits for Postgres, so that its answer is heard.
const probeTimeout = 4 * time.Second

type probeCommand struct {
	URL string `arg:"" help:"Such as http://127.0.0.1:18090/ready."`
}

func (*probeCommand) Help() string { return examples("postrider probe http://127.0.0.1:18080/ready") }

func (c *probeCommand) Run(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL, nil)
	if err != nil {
		return fmt.Errorf("%w; give a URL such as http://127.0.0.1:18090/ready", err)
	}
	response, err := (&http.Client{Timeout: probeTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 512)) // The status alone decides.
		return fmt.Errorf("HTTP %d: %q", response.StatusCode, bytes.TrimSpace(cause))
	}
	return nil
}
