// Package doctor examines an installation, and says what to mend.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/server"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/internal/terminal"
)

// Options says what to examine.
type Options struct {
	// Config holds the database and the lease.
	Config *settings.Config
	// Keys are unread, since a bad one is a finding.
	Keys settings.Keys
	// CallbackURL, unless it is empty, gets a test callback as for Principal.
	CallbackURL, Principal string
	// Progress is told of each check, and gets "" at the end.
	Progress func(string)
}

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
	Skipped Verdict = "skipped"
)

// Finding is the result of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Mend    string  `json:"mend,omitzero"`
}

// Report has a finding for every check.
type Report struct {
	Healthy  bool      `json:"healthy"`
	Findings []Finding `json:"checks"`
}

type exam struct {
	Options
	db       *postgres.DB
	findings []Finding
}

var checks = []struct {
	name string
	// needs is the check that must have run, and not failed.
	needs string
	run   func(*exam, context.Context) Finding
}{
	{"database", "", (*exam).database},
	{"schema", "database", (*exam).schema},
	{"keys", "schema", (*exam).keys},
	{"workers", "schema", (*exam).workers},
	{"deliveries", "schema", (*exam).deliveries},
	{"callback", "workers", (*exam).callback},
}

// Examine runs every check that can be run.
func Examine(ctx context.Context, o Options) Report {
	defer o.Progress("")
	e := &exam{Options: o}
	err := server.Visit(ctx, o.Config, func(db *postgres.DB) error {
		e.db = db
		e.runChecks(ctx)
		return nil
	})
	if err != nil {
		e.findings = []Finding{{"database", Failed, err.Error(), "check --storage-dir"}}
		e.runChecks(ctx)
	}
	return Report{!slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Verdict == Failed }), e.findings}
}

func (e *exam) runChecks(ctx context.Context) {
	for _, check := range checks[len(e.findings):] {
		finding := found(Skipped, "", "needs the %s", check.needs)
		if !slices.ContainsFunc(e.findings, func(f Finding) bool {
			return f.Check == check.needs && (f.Verdict == Failed || f.Verdict == Skipped)
		}) {
			e.Progress("checking the " + check.name + "…")
			finding = check.run(e, ctx)
		}
		finding.Check = check.name
		e.findings = append(e.findings, finding)
	}
}

func found(verdict Verdict, mend, format string, args ...any) Finding {
	// A driver's error has a line for each address that it tried.
	return Finding{Verdict: verdict, Mend: mend, Detail: strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")}
}

// String is safe for a terminal.
func (r Report) String() string {
	var table terminal.Table
	for _, f := range r.Findings {
		table.Row(f.Check, f.Verdict, f.Detail)
		if f.Mend != "" {
			table.Row(" ", "mend:", f.Mend)
		}
	}
	return table.String()
}
