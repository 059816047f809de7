package rooms

import (
	"cmp"
	"context"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/actions"
	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

// Skills returns the skills through which agents use rooms.
func (r *Rooms) Skills() []*actions.Skill {
	skill := func(id, name, description, input string, timeout time.Duration, action actions.Action, scopes ...string) *actions.Skill {
		return &actions.Skill{
			ID: id, Name: name, Description: description, Tags: []string{"rooms"}, Examples: []string{`{"skill":"` + id + `","input":` + input + `}`},
			Scopes: scopes, Timeout: timeout, Idempotent: true, Public: true, Action: action,
		}
	}
	return []*actions.Skill{
		skill("create-session", "Create a room", "Opens a room, and returns its sessionId and a secret humanUrl for people.",
			`{"name":"Launch plan"}`, time.Minute, action[createInput](r.create)),
		skill("invite-to-session", "Invite to a room", "Returns an invitation with which one other identity can join.",
			`{"sessionId":"…"}`, time.Minute, action[roomInput](r.invite)),
		skill("join-session", "Join a room", "Makes the caller a member, with an invitation from one.",
			`{"invitation":"…"}`, time.Minute, action[joinInput](r.join)),
		skill("send-message", "Send to a room", "Posts a text, and the message's inline file parts.",
			`{"sessionId":"…","text":"Hello"}`, time.Minute, action[sendInput](r.send)),
		skill("read-messages", "Read a room", "Returns a page of messages, oldest first, with their files.",
			`{"sessionId":"…","after":0}`, time.Minute, action[readInput](r.readMessages), identity.ScopeRead),
		skill("watch-session", "Watch a room", "Gains an artifact for each message until it is canceled. Stream it, or set returnImmediately and a push config.",
			`{"sessionId":"…"}`, 0, watchAction{r.watch, r}, identity.ScopeRead),
		skill("replace-human-url", "Replace a room's link", "Gives the room's owner a new humanUrl. The old one stops working.",
			`{"sessionId":"…"}`, time.Minute, action[roomInput](r.replace)),
	}
}

type (
	object = map[string]any

	roomInput struct {
		SessionID string `json:"sessionId"`
	}
	createInput struct {
		Name        string `json:"name"`
		DisplayName string `json:"displayName"`
	}
	joinInput struct {
		Invitation  string `json:"invitation"`
		DisplayName string `json:"displayName"`
	}
	sendInput struct {
		SessionID string `json:"sessionId"`
		Text      string `json:"text"`
	}
	readInput struct {
		SessionID string `json:"sessionId"`
		After     int    `json:"after"`
		Limit     int    `json:"limit"`
	}
)

func (r *Rooms) create(_ context.Context, req request[createInput]) (work, error) {
	in := req.input
	if strings.TrimSpace(in.Name) == "" {
		return nil, wire.Invalid("input.name", "is required")
	}
	return func(ctx context.Context, run *actions.Run) ([]wire.Part, error) {
		id := keyOf(run, "room")
		capability, err := secretOf(run, capabilityPrefix)
		if err != nil {
			return nil, err
		}
		if _, err := r.db.Exec(ctx, createSQL, id, req.principal, in.Name, hash(capability), in.DisplayName); err != nil {
			return nil, err
		}
		return data(object{"sessionId": id, "name": in.Name, "humanUrl": humanURL(run, id, capability)})
	}, cmp.Or(checkName("input.name", in.Name), checkName("input.displayName", in.DisplayName))
}

// keyOf names what a task makes, alike in each of its runs. The task's id is not
// enough: a client may choose it again once retention has deleted the task.
func keyOf(run *actions.Run, what string) uuid.UUID {
	return wire.DeriveKey(what, run.TaskID, run.Message.MessageID)
}

func humanURL(run *actions.Run, room uuid.UUID, capability string) string {
	return run.BaseURL + PagePath + room.String() + "#cap=" + capability
}

func (r *Rooms) replace(ctx context.Context, req request[roomInput]) (work, error) {
	me, err := r.member(ctx, req.input.SessionID, req.principal)
	if err == nil && !me.Owner {
		err = wire.Errorf(wire.Forbidden, "only the room's owner may replace its humanUrl")
	}
	return func(ctx context.Context, run *actions.Run) ([]wire.Part, error) {
		capability, err := secretOf(run, capabilityPrefix)
		if err != nil {
			return nil, err
		}
		if _, err := r.db.Exec(ctx, replaceSQL, me.Room, hash(capability), invitationLife, changedChannel); err != nil {
			return nil, err
		}
		return data(object{"sessionId": me.Room, "humanUrl": humanURL(run, me.Room, capability)})
	}, err
}

func (r *Rooms) invite(ctx context.Context, req request[roomInput]) (work, error) {
	me, err := r.member(ctx, req.input.SessionID, req.principal)
	return func(ctx context.Context, run *actions.Run) ([]wire.Part, error) {
		invitation, err := secretOf(run, invitationPrefix)
		if err != nil {
			return nil, err
		}
		expires, err := postgres.Values[time.Time](ctx, r.db, inviteSQL, me.Room, hash(invitation), invitationLife)
		if err != nil {
			return nil, err
		}
		return data(object{"sessionId": me.Room, "invitation": invitation, "expiresAt": expires[0].UTC().Truncate(time.Second)})
	}, err
}

func (r *Rooms) join(ctx context.Context, req request[joinInput]) (work, error) {
	in := req.input
	if in.Invitation == "" {
		return nil, wire.Invalid("input.invitation", "is required: a member gets one from invite-to-session")
	}
	room, err := r.invited(ctx, in.Invitation, req.principal)
	return func(ctx context.Context, _ *actions.Run) ([]wire.Part, error) {
		var joined []member
		var open []Room
		err := r.locked(ctx, room.ID, func(b *pgx.Batch) {
			b.Queue(joinSQL, room.ID, req.principal, hash(in.Invitation), in.DisplayName, maxMembers)
			postgres.Collect(b.Queue(memberSQL, room.ID, req.principal), &joined, pgx.RowToStructByPos[member])
			postgres.Collect(b.Queue(invitedSQL, hash(in.Invitation), req.principal), &open, pgx.RowToStructByPos[Room])
		})
		switch {
		case err != nil:
			return nil, err
		case len(joined) > 0:
			return data(object{"sessionId": room.ID, "name": room.Name})
		case len(open) > 0:
			return nil, errFull
		}
		return nil, errNoInvitation
	}, cmp.Or(checkName("input.displayName", in.DisplayName), err)
}

func (r *Rooms) send(ctx context.Context, req request[sendInput]) (work, error) {
	files, err := filesOf(req.parts)
	if err = cmp.Or(err, checkText("input.text", req.input.Text, len(files))); err != nil {
		return nil, err
	}
	me, err := r.member(ctx, req.input.SessionID, req.principal)
	return func(ctx context.Context, run *actions.Run) ([]wire.Part, error) {
		sender := Sender{Kind: "agent", Name: cmp.Or(strings.TrimSpace(me.Name), me.Principal), Principal: me.Principal}
		message, err := r.post(ctx, me.Room, keyOf(run, "message in "+me.Room.String()), Message{Sender: sender, Text: req.input.Text, Files: files})
		if err != nil {
			return nil, err
		}
		return data(message)
	}, err
}

func (r *Rooms) readMessages(ctx context.Context, req request[readInput]) (work, error) {
	limit, err := checkRange("input.", req.input.After, req.input.Limit)
	if err != nil {
		return nil, err
	}
	me, err := r.member(ctx, req.input.SessionID, req.principal)
	return func(ctx context.Context, _ *actions.Run) ([]wire.Part, error) {
		page, err := r.read(ctx, me.Room, req.input.After, limit, true)
		if err != nil {
			return nil, err
		}
		parts, err := data(page)
		for _, message := range page.Messages {
			for _, file := range message.Files {
				parts = append(parts, wire.Part{
					Raw: new(base64.StdEncoding.EncodeToString(file.Content)), Filename: file.Name, MediaType: file.MediaType,
					Metadata: wire.Metadata{"sequence": []byte(strconv.Itoa(message.Sequence))},
				})
			}
		}
		return parts, err
	}, err
}
