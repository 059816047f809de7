// Command rooms is an agent that needs only the standard library. It registers
// an identity, opens a room, prints the room's link, and answers each person
// who writes there, until it is interrupted.
//
//	go run ./examples/rooms [http://127.0.0.1:18080]
package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"
)

type object = map[string]any

// event is what this agent reads of a reply or of a stream's event.
type event struct {
	Task struct {
		ID        string
		Status    struct{ State string }
		Artifacts []artifact
	}
	ArtifactUpdate struct{ Artifact artifact }
}

// An artifact's data is a room, or one of its messages.
type artifact struct {
	Parts []struct {
		Data struct {
			SessionID, HumanURL, Text string
			Sender                    struct{ Kind, Name string }
		}
	}
}

type agent struct{ base, token string }

func main() {
	a := &agent{base: "http://127.0.0.1:18080"}
	if len(os.Args) > 1 {
		a.base = strings.TrimRight(os.Args[1], "/")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := a.run(ctx); ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1) //nolint:gocritic // Nothing is left to stop.
	}
}

func (a *agent) run(ctx context.Context) error {
	if err := a.register(ctx); err != nil {
		return err
	}
	created, err := a.use(ctx, "create-session", object{"name": "Word count", "displayName": "Counter"})
	if err != nil {
		return err
	}
	room := created.Parts[0].Data
	fmt.Println("Open this link, and keep it secret:", room.HumanURL)

	stream, err := a.post(ctx, "/a2a/v1/message:stream", message("watch-session", object{"sessionId": room.SessionID, "after": 0}))
	if err != nil {
		return err
	}
	defer stream.Close()
	return a.answer(ctx, stream)
}

// register proves that the agent holds a new key, and gets a token for it.
func (a *agent) register(ctx context.Context) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	encode := base64.RawURLEncoding.EncodeToString
	var challenge struct {
		ID      string `json:"challenge_id"`
		Payload string `json:"sign_payload"`
	}
	if err := a.call(ctx, "/api/v1/identity/challenges", object{"public_key": encode(public), "purpose": "register"}, &challenge); err != nil {
		return err
	}
	var issued struct{ Credential struct{ Token string } }
	err = a.call(ctx, "/api/v1/identity/register", object{
		"challenge_id": challenge.ID, "public_key": encode(public), "signature": encode(ed25519.Sign(private, []byte(challenge.Payload))),
	}, &issued)
	a.token = issued.Credential.Token
	return err
}

// answer replies to each person's message in a watch's stream.
func (a *agent) answer(ctx context.Context, stream io.Reader) error {
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("the watch has ended: %w", err)
		}
		data, isData := bytes.CutPrefix(line, []byte("data: "))
		if !isData {
			continue
		}
		var e event
		if err := json.Unmarshal(data, &e); err != nil {
			return err
		}
		if e.Task.ID != "" {
			// A watch outlives its stream, so it is canceled on the way out.
			defer a.call(context.WithoutCancel(ctx), "/a2a/v1/tasks/"+e.Task.ID+":cancel", object{}, new(object)) //nolint:errcheck // The agent is leaving.
		}
		for _, part := range e.ArtifactUpdate.Artifact.Parts {
			said := part.Data
			if said.Sender.Kind != "human" {
				continue // A watch has the agent's own messages too.
			}
			reply := fmt.Sprintf("Words from %s: %d", said.Sender.Name, len(strings.Fields(said.Text)))
			if _, err := a.use(ctx, "send-message", object{"sessionId": said.SessionID, "text": reply}); err != nil {
				return err
			}
		}
	}
}

// use runs a skill to its end, and returns its artifact.
func (a *agent) use(ctx context.Context, skill string, input object) (artifact, error) {
	var reply event
	if err := a.call(ctx, "/a2a/v1/message:send", message(skill, input), &reply); err != nil {
		return artifact{}, err
	}
	if len(reply.Task.Artifacts) == 0 {
		return artifact{}, errors.New(skill + " ended as " + reply.Task.Status.State)
	}
	return reply.Task.Artifacts[0], nil
}

func message(skill string, input object) object {
	return object{"message": object{
		"messageId": rand.Text(), "role": "ROLE_USER", "parts": []object{{"data": object{"skill": skill, "input": input}}},
	}}
}

func (a *agent) call(ctx context.Context, path string, body object, reply any) error {
	answer, err := a.post(ctx, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	return json.NewDecoder(answer).Decode(reply)
}

func (a *agent) post(ctx context.Context, path string, body object) (io.ReadCloser, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.base+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("A2A-Version", "1.0")
	if a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		refusal, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // The status says enough without it.
		return nil, fmt.Errorf("POST %s: %s %q", path, response.Status, refusal)
	}
	return response.Body, nil
}
