package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/exit"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/internal/terminal"
	"github.com/postrider/postrider/schema"
)

type tokensCommand struct {
	Create createTokenCommand `cmd:"" help:"Make a token for a principal, and print it this once."`
	List   listTokensCommand  `cmd:"" help:"List stored tokens, self-registered ones too."`
	Revoke revokeTokenCommand `cmd:"" help:"End a token, and its open streams, on every replica within 5 seconds."`
}

type createTokenCommand struct {
	Principal string   `required:"" env:"-" placeholder:"NAME" help:"Whom the token stands for. Tokens of one principal see the same tasks."`
	Scopes    []string `name:"scope" env:"-" default:"action:read,action:write" help:"What it may do. Repeatable."`
	Expires   lifetime `env:"-" default:"90d" help:"How long it lasts: such as 90d or 12h, or never."`
	databaseFlags
}

func (*createTokenCommand) Help() string {
	return examples("postrider tokens create --principal service:billing > token", "postrider tokens create --principal carol --scope action:approve --expires 12h")
}

func (c *createTokenCommand) Run(ctx context.Context) error {
	if err := cmp.Or(identity.CheckName("--principal:", c.Principal), identity.CheckScopes("--scope:", c.Scopes)); err != nil {
		return exit.Usage.Wrap(err)
	}
	if len(c.Scopes) == 0 {
		return exit.Usage.Errorf("--scope: give at least one, such as %s", identity.ScopeRead)
	}
	return c.withMigratedDatabase(ctx, func(db *postgres.DB) error {
		issued, err := identity.Issue(ctx, db, c.Principal, c.Scopes, time.Duration(c.Expires))
		if err != nil {
			return err
		}
		c.note("Made %s for %s; expires: %s. The token is shown only this once.", issued.ID, issued.Principal, expiry(issued.Credential))
		return c.print(issued, issued.Token+"\n")
	})
}

type listTokensCommand struct {
	Principal string `env:"-" placeholder:"NAME" help:"Only this principal's."`
	All       bool   `env:"-" help:"Also those that were revoked or have expired."`
	databaseFlags
}

func (*listTokensCommand) Help() string {
	return examples("postrider tokens list --principal service:billing --all")
}

func (c *listTokensCommand) Run(ctx context.Context) error {
	var credentials []identity.Credential
	err := c.withDatabase(ctx, func(db *postgres.DB) (err error) {
		credentials, err = identity.List(ctx, db, c.Principal, c.All)
		return err
	})
	if errors.Is(err, schema.ErrNoTables) { // A set-up script may list before it creates.
		c.note("The database has no Postrider tables yet.")
	} else if err != nil {
		return err
	}
	return c.print(credentials, tokenTable(credentials...))
}

type revokeTokenCommand struct {
	ID string `arg:"" help:"The token's id, as tokens list shows it."`
	databaseFlags
}

func (*revokeTokenCommand) Help() string { return examples("postrider tokens revoke ID") }

func (c *revokeTokenCommand) Run(ctx context.Context) error {
	return c.withDatabase(ctx, func(db *postgres.DB) error {
		revoked, err := identity.Revoke(ctx, db, c.ID)
		if err != nil { // The id is not repeated, since it may be the token by mistake.
			return fmt.Errorf("%w; `postrider tokens list` shows the ids, which start with cr_", err)
		}
		return c.print(revoked, tokenTable(revoked))
	})
}

func tokenTable(credentials ...identity.Credential) string {
	var table terminal.Table
	table.Row("ID", "PRINCIPAL", "SCOPES", "CREATED", "EXPIRES", "STATE")
	for _, c := range credentials {
		state := "active"
		if c.RevokedAt != nil {
			state = "revoked"
		} else if c.ExpiresAt != nil && c.ExpiresAt.Before(time.Now()) {
			state = "expired"
		}
		table.Row(c.ID, c.Principal, strings.Join(c.Scopes, ","), c.CreatedAt, expiry(c), state)
	}
	return table.String()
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
