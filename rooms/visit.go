package rooms

import (
	"cmp"
	"context"
	"embed"
	"math"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/postrider/postrider/wire"
)

// PagePath and a room's id make the path of its page.
const PagePath = "/rooms/"

// PostBytes is enough for the JSON of any Post, with every character escaped.
const PostBytes = 6*maxTextBytes + 4<<10

// longestWait is well under the idle timeouts of common proxies.
const longestWait = 25 * time.Second

// Assets holds the page, as page/room.html, and the files beside it.
//
//go:embed page
var Assets embed.FS

var (
	errCapability = wire.Errorf(wire.Unauthenticated, "the room's capability is missing or wrong, or was replaced")
	errNoFile     = wire.Errorf(wire.NotFound, "there is no such file")
)

// Visit is a person's access to a room, for one request.
type Visit struct {
	Room
	rooms      *Rooms
	capability string
}

// Open answers alike for a wrong capability and a room that does not exist.
func (r *Rooms) Open(ctx context.Context, sessionID, capability string) (*Visit, error) {
	id, err := uuid.Parse(sessionID)
	if err != nil || !strings.HasPrefix(capability, capabilityPrefix) {
		return nil, errCapability
	}
	room, err := one[Room](ctx, r.db, errCapability, openSQL, id, hash(capability))
	return &Visit{Room: room, rooms: r, capability: capability}, err
}

// Close answers every page that waits, now and later.
func (r *Rooms) Close() { close(r.pages.closed) }

// Read returns the messages after a sequence. With wait it holds on for a
// while if there are none, and fails as soon as the capability is replaced.
func (v *Visit) Read(ctx context.Context, after, limit int, wait bool) (Page, error) {
	limit, err := checkRange("", after, limit)
	if err == nil && wait && v.LastSequence <= after {
		err = v.await(ctx, after)
	}
	if err != nil {
		return Page{}, err
	}
	// No further than the room stood when the capability was last seen to be good.
	return v.rooms.read(ctx, v.ID, after, min(limit, max(v.LastSequence-after, 0)), false)
}

func (v *Visit) await(ctx context.Context, after int) error {
	pages, id := &v.rooms.pages, v.ID.String()
	changed, err := pages.add(id)
	if err != nil {
		return err
	}
	defer pages.remove(id, changed)
	for timeout := time.After(longestWait); ; {
		now, err := v.rooms.Open(ctx, id, v.capability)
		if err != nil {
			return err
		}
		if v.Room = now.Room; v.LastSequence > after {
			return nil
		}
		select {
		case <-changed:
		case <-timeout:
			return nil
		case <-pages.closed:
			return wire.Errorf(wire.Unavailable, "the server is stopping; try again")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Post is what a person writes.
type Post struct {
	// ID, if set, makes a repeat return the first message.
	ID   string `json:"id"`
	Name string `json:"name"`
	Text string `json:"text"`
}

// Post adds a person's message to the room.
func (v *Visit) Post(ctx context.Context, post Post) (Message, error) {
	if err := cmp.Or(checkName("name", post.Name), checkText("text", post.Text, 0)); err != nil {
		return Message{}, err
	}
	if err := v.rooms.posts.Take(v.ID.String()); err != nil {
		return Message{}, err
	}
	once := wire.DeriveKey("room post", v.ID.String(), cmp.Or(post.ID, wire.NewID()))
	return v.rooms.post(ctx, v.ID, once, Message{Sender: Sender{Kind: "human", Name: cmp.Or(strings.TrimSpace(post.Name), "Guest")}, Text: post.Text})
}

// File returns the attachment at a place, from 0, in a message's list.
func (v *Visit) File(ctx context.Context, sequence, place int) (File, error) {
	if sequence < 1 || sequence > math.MaxInt32 || place < 0 || place >= maxFiles {
		return File{}, errNoFile
	}
	stored, err := one[struct{ Message, Content []byte }](ctx, v.rooms.db, errNoFile, fileSQL, v.ID, sequence, place)
	if err != nil {
		return File{}, err
	}
	var message Message
	if err := json.Unmarshal(stored.Message, &message); err != nil || place >= len(message.Files) {
		return File{}, cmp.Or(err, error(errNoFile))
	}
	message.Files[place].Content = stored.Content
	return message.Files[place], nil
}
