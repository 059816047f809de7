package rooms

import (
	"cmp"
	"context"
	_ "embed"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/postrider/postrider/internal/postgres"
	"github.com/postrider/postrider/wire"
)

var (
	//go:embed messages.sql
	messageQueries string
	postSQL        = postgres.Named(messageQueries, "post")
	postedSQL      = postgres.Named(messageQueries, "posted")
	pageSQL        = postgres.Named(messageQueries, "page")
	lastSQL        = postgres.Named(messageQueries, "last")
	filesSQL       = postgres.Named(messageQueries, "files")
	fileSQL        = postgres.Named(messageQueries, "file")
)

// Message is one of a room's. They are numbered from 1, with no gaps.
type Message struct {
	SessionID uuid.UUID `json:"sessionId,omitzero"`
	Sequence  int       `json:"sequence,omitzero"`
	SentAt    time.Time `json:"sentAt,omitzero"`
	Sender    Sender    `json:"sender"`
	Text      string    `json:"text"`
	Files     []File    `json:"files"`
}

// Sender is who wrote a message. Name is the sender's own choice, and proves nothing.
type Sender struct {
	// Kind is "agent" or "human".
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Principal string `json:"principal,omitzero"`
}

// File is an attachment. Content is set only where it was asked for.
type File struct {
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	Size      int    `json:"size"`
	Content   []byte `json:"-"`
}

// Page is a run of messages.
type Page struct {
	Messages []Message `json:"messages"`
	// NextAfter is the after that reads on from here.
	NextAfter int  `json:"nextAfter"`
	More      bool `json:"more"`
}

func scanMessage(room uuid.UUID) pgx.RowToFunc[Message] {
	return func(row pgx.CollectableRow) (Message, error) {
		message := Message{SessionID: room}
		var content []byte
		if err := row.Scan(&message.Sequence, &message.SentAt, &content); err != nil {
			return message, err
		}
		message.SentAt = message.SentAt.UTC().Truncate(time.Millisecond)
		err := json.Unmarshal(content, &message)
		return message, err
	}
}

// post adds a message, unless one with the key once is there, and returns the stored one.
func (r *Rooms) post(ctx context.Context, room, once uuid.UUID, message Message) (Message, error) {
	content, err := wire.Encode(message)
	if err != nil {
		return Message{}, err
	}
	fileBytes := 0
	for _, file := range message.Files {
		fileBytes += file.Size
	}
	files := postgres.Column(message.Files, func(file File) []byte { return file.Content })
	var stored []Message
	err = r.locked(ctx, room, func(b *pgx.Batch) {
		b.Queue(postSQL, room, once, content, fileBytes, files, changedChannel)
		postgres.Collect(b.Queue(postedSQL, once), &stored, scanMessage(room))
	})
	switch {
	case err != nil:
		return Message{}, err
	case len(stored) == 0:
		return Message{}, errNoRoom
	}
	return stored[0], nil
}

// read returns the messages after a sequence, and withFiles their files' contents too.
func (r *Rooms) read(ctx context.Context, room uuid.UUID, after, limit int, withFiles bool) (Page, error) {
	var page Page
	var last []int
	err := r.db.Pipeline(ctx, func(b *pgx.Batch) {
		postgres.Collect(b.Queue(pageSQL, room, after, limit, withFiles, maxPageBytes), &page.Messages, scanMessage(room))
		postgres.Collect(b.Queue(lastSQL, room), &last, pgx.RowTo[int])
	})
	if err != nil || len(last) == 0 {
		return page, cmp.Or(err, error(errNoRoom))
	}
	page.NextAfter = after + len(page.Messages)
	if page.More = last[0] > page.NextAfter; !withFiles {
		return page, nil
	}
	contents, err := postgres.Values[[]byte](ctx, r.db, filesSQL, room, after, page.NextAfter)
	if err != nil {
		return page, err
	}
	for _, message := range page.Messages {
		for i := range message.Files {
			if len(contents) == 0 {
				return page, errNoRoom // it has expired between the two reads
			}
			message.Files[i].Content, contents = contents[0], contents[1:]
		}
	}
	return page, nil
}
