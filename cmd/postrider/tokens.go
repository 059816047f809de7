package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/settings"
	"github.com/postrider/postrider/internal/terminal"
)

type tokensCommand struct {
	Create createTokenCommand `cmd:"" help:"Make a token for a principal, and print it this once."`
	List   listTokensCommand  `cmd:"" help:"List stored tokens, self-registered ones too."`
	Revoke revokeTokenCommand `cmd:"" help:"End a token, and its open streams, on every replica within 5 seconds."`
}

type tokenFlags struct {
	JSON              bool `name:"json" env:"-" help:"Print JSON."`
	settings.Database `group:"Database"`
}

func (f *tokenFlags) withDatabase(ctx context.Context, work func(*postgres.DB) error) error {
	config, err := f.ResolveDatabase()
	if err != nil {
		return err
	}
	return withServiceDatabase(ctx, config, work)
}

type createTokenCommand struct {
	Principal string   `required:"" env:"-" placeholder:"NAME" help:"Whom the token stands for. Tokens of one principal see the same tasks."`
	Scopes    []string `name:"scope" env:"-" default:"action:read,action:write" help:"What it may do. Repeatable."`
	Expires   lifetime `env:"-" default:"90d" help:"How long it lasts: such as 90d or 12h, or never."`
	tokenFlags
}

func (c *createTokenCommand) Run(ctx context.Context) error {
	if err := cmp.Or(identity.CheckName("--principal:", c.Principal), identity.CheckScopes("--scope:", c.Scopes)); err != nil {
		return err
	}
	if len(c.Scopes) == 0 {
		return fmt.Errorf("--scope: give at least one, such as %s", identity.ScopeRead)
	}
	return c.withDatabase(ctx, func(db *postgres.DB) error {
		issued, err := identity.Issue(ctx, db, c.Principal, c.Scopes, time.Duration(c.Expires))
		if err != nil {
			return err
		}
		if c.JSON {
			return printTokenJSON(issued)
		}
		fmt.Fprintf(os.Stderr, "Made %s for %s; expires: %s. The token is shown only this once.\n",
			issued.ID, terminal.Line(issued.Principal), expiry(issued.Credential))
		_, err = fmt.Println(issued.Token)
		return err
	})
}

type listTokensCommand struct {
	Principal string `env:"-" placeholder:"NAME" help:"Only this principal's."`
	All       bool   `env:"-" help:"Also those that were revoked or have expired."`
	tokenFlags
}

func (c *listTokensCommand) Run(ctx context.Context) error {
	return c.withDatabase(ctx, func(db *postgres.DB) error {
		credentials, err := identity.List(ctx, db, c.Principal, c.All)
		if err != nil {
			return err
		}
		return c.print(credentials...)
	})
}

type revokeTokenCommand struct {
	ID string `arg:"" help:"The token's id, as tokens list shows it."`
	tokenFlags
}

func (c *revokeTokenCommand) Run(ctx context.Context) error {
	return c.withDatabase(ctx, func(db *postgres.DB) error {
		revoked, err := identity.Revoke(ctx, db, c.ID)
		switch {
		case err != nil: // The id is not repeated, since it may be the token by mistake.
			return fmt.Errorf("%w; `postrider tokens list` shows the ids, which start with cr_", err)
		case c.JSON:
			return printTokenJSON(revoked)
		}
		return c.print(revoked)
	})
}

func (f *tokenFlags) print(credentials ...identity.Credential) error {
	if f.JSON {
		return printTokenJSON(credentials)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tPRINCIPAL\tSCOPES\tCREATED\tEXPIRES\tSTATE")
	for _, c := range credentials {
		state := "active"
		if c.RevokedAt != nil {
			state = "revoked"
		} else if c.ExpiresAt != nil && c.ExpiresAt.Before(time.Now()) {
			state = "expired"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", c.ID, terminal.Line(c.Principal), terminal.Line(strings.Join(c.Scopes, ",")),
			c.CreatedAt.UTC().Format(time.RFC3339), expiry(c), state)
	}
	return table.Flush()
}

func printTokenJSON(value any) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Println(terminal.JSON(line))
	}
	return err
}

func expiry(c identity.Credential) string {
	if c.ExpiresAt == nil {
		return "never"
	}
	return c.ExpiresAt.UTC().Format(time.RFC3339)
}

// lifetime is a duration that may also be given in days. 0 is never.
type lifetime time.Duration

func (l *lifetime) UnmarshalText(text []byte) error {
	given := string(text)
	if given == "never" {
		*l = 0
		return nil
	}
	if number, inDays := strings.CutSuffix(given, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 32); err == nil {
			given = strconv.FormatUint(24*days, 10) + "h"
		}
	}
	span, err := time.ParseDuration(given)
	if err != nil || span < time.Second {
		return fmt.Errorf("%q is not a time between 1s and 290 years; give one such as 90d or 12h, or never", text)
	}
	*l = lifetime(span)
	return nil
}
