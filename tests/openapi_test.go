package tests

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/postrider/postrider/api"
	"github.com/postrider/postrider/tests/rig"
)

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// contract makes calls by the operations of a served OpenAPI document, and
// holds both sides of each to it.
type contract struct {
	t          *testing.T
	document   gjson.Result
	compiler   *jsonschema.Compiler
	operations map[string]documented // by operationId
	succeeded  map[string]bool
}

type documented struct {
	gjson.Result
	method, path string
	parameters   []gjson.Result
}

func readContract(t *testing.T, client *rig.Client) *contract {
	t.Helper()
	document := client.WithHeader("Authorization", "").Do(http.MethodGet, "/api/v1/openapi.json", "").Result()
	c := &contract{t: t, document: document, compiler: jsonschema.NewCompiler(), operations: map[string]documented{}, succeeded: map[string]bool{}}
	decoded := must(jsonschema.UnmarshalJSON(strings.NewReader(document.Raw)))(t)
	closeObjects(decoded)
	c.compiler.AssertFormat()
	rig.Check(t, c.compiler.AddResource("urn:openapi", decoded))
	for path, item := range document.Get("paths").Map() {
		for method, operation := range item.Map() {
			if method != "parameters" {
				parameters := append(item.Get("parameters").Array(), operation.Get("parameters").Array()...)
				c.operations[operation.Get("operationId").String()] = documented{operation, strings.ToUpper(method), path, parameters}
			}
		}
	}
	return c
}

// closeObjects makes a field that the document lacks an error. As served, the
// schemas are open, so that a new field breaks no client.
func closeObjects(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			closeObjects(item)
		}
	case map[string]any:
		for _, member := range value {
			closeObjects(member)
		}
		if value["properties"] != nil {
			value["additionalProperties"] = false
		}
	}
}

// declared returns the names of an operation's parameters in the path or the query.
func (c *contract) declared(operation documented, in string) (names []string) {
	for _, parameter := range operation.parameters {
		if ref := parameter.Get("$ref"); ref.Exists() {
			parameter = c.document.Get(strings.ReplaceAll(strings.TrimPrefix(ref.String(), "#/"), "/", "."))
		}
		if parameter.Get("in").String() == in {
			names = append(names, parameter.Get("name").String())
		}
	}
	return names
}

func (c *contract) validate(pointer, body string) {
	c.t.Helper()
	schema := must(c.compiler.Compile("urn:openapi" + pointer + "/content/application~1json/schema"))(c.t)
	if err := schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(body)))(c.t)); err != nil {
		c.t.Errorf("%s\n%v", body, err)
	}
}

// call runs an operation, which must answer with status. arguments are its
// path's parameters in order, and then perhaps a query.
func (c *contract) call(client *rig.Client, id string, status int, body string, arguments ...string) gjson.Result {
	c.t.Helper()
	operation := c.operations[id]
	path := pathParameter.ReplaceAllStringFunc(operation.path, func(string) (value string) {
		value, arguments = arguments[0], arguments[1:]
		return value
	})
	for _, query := range arguments {
		path += "?" + query
		for name := range must(url.ParseQuery(query))(c.t) {
			wantEqual(c.t, id+" declares "+name, slices.Contains(c.declared(operation, "query"), name), true)
		}
	}
	reply := client.Do(operation.method, path, body)
	if reply.Status != status {
		c.t.Fatalf("%s: want %d, got %s", id, status, reply)
	}

	pointer, key := "#/paths/"+url.PathEscape(strings.ReplaceAll(operation.path, "/", "~1"))+"/"+strings.ToLower(operation.method), fmt.Sprint(status)
	if reply.OK() {
		if c.succeeded[id] = true; body != "" {
			c.validate(pointer+"/requestBody", body)
		}
	} else if !operation.Get("responses." + key).Exists() {
		key = "default"
	}
	if response, mediaType := operation.Get("responses."+key), reply.Header.Get("Content-Type"); mediaType == "application/json" {
		c.validate(cmp.Or(response.Get("$ref").String(), pointer+"/responses/"+key), reply.Body)
	} else {
		wantEqual(c.t, id+" may answer with "+mediaType, response.Get("content").Map()[mediaType].Exists(), true)
	}
	return gjson.Parse(reply.Body)
}

func TestTheOpenAPIDocumentHasEveryRouteAndNoOther(t *testing.T) {
	t.Parallel()
	server := rig.New(t).StartAPI()
	c := readContract(t, server.Client)
	wantEqual(t, "the version and the server", c.document.Get("[openapi,servers.0.url]").Raw, fmt.Sprintf(`["3.1.0",%q]`, server.URL()))
	wantEqual(t, "the index's link", server.Do(http.MethodGet, "/", "").Get("openapi").String(), server.URL()+"/api/v1/openapi.json")

	unrouted := map[string]documented{}
	for _, operation := range c.operations {
		unrouted[operation.method+" "+operation.path] = operation
	}
	for _, route := range api.Routes() {
		name := route.Method + " " + route.Path
		operation, found := unrouted[name]
		delete(unrouted, name)
		if wantEqual(t, "the document has "+name, found, strings.HasPrefix(route.Path, "/api/v1/")); !found {
			continue
		}
		security := `[{"token":[]}]`
		switch {
		case route.Public:
			security = `[]`
		case accessByRoute[name].room:
			security = `[{"roomCapability":[]}]`
		case route.OwnCredential:
			security = `[{"reportToken":[]}]`
		case route.Scope != "":
			security = fmt.Sprintf(`[{"token":[%q]}]`, route.Scope)
		}
		wantEqual(t, "the security of "+name, operation.Get("security").Raw, security)
		var parameters []string
		for _, match := range pathParameter.FindAllStringSubmatch(route.Path, -1) {
			parameters = append(parameters, match[1])
		}
		wantEqual(t, "the parameters of "+name, fmt.Sprint(c.declared(operation, "path")), fmt.Sprint(parameters))
	}
	wantEqual(t, "operations without a route", fmt.Sprint(slices.Collect(maps.Keys(unrouted))), "[]")
}

func TestRepliesFitTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	s := newServiceSceneWith(t, `skills:
  - {id: once, http: {url: %q}}
  - {id: echo, go: echo}
  - {id: guarded, go: echo, approval: true}
`, rig.New(t, "--rooms", rig.OpenRegistration))
	s.service.Start()
	c := readContract(t, s.api.Client)
	c.call(s.api.Client, "getOpenAPI", 200, "")
	c.tryIdentity(s.api.Client)
	c.tryDeliveries(s)
	c.tryApprovals(s)
	c.tryRooms(s.api.Client)

	run := s.start(t, "once").call(1).open(detached)
	reporter := s.api.WithToken(run.Get("reportToken").String())
	c.call(reporter, "report", 200, chunkItem("early"))
	c.call(reporter, "report", 200, "["+chunkItem("late")+","+statusItem(rig.Completed, "done")+"]")
	c.call(reporter, "report", 409, chunkItem("too late"))

	for id, operation := range c.operations {
		wantEqual(t, "a successful reply to "+id+" was checked", c.succeeded[id], true)
		if operation.Get("security.#").Int() > 0 {
			c.call(s.api.WithToken("wrong"), id, 401, "", c.declared(operation, "path")...)
		}
	}
}

func (c *contract) tryIdentity(client *rig.Client) {
	key := rig.NewIdentityKey()
	c.call(client, "getMe", 200, "", "url=https://127.0.0.1/hook")
	c.call(client, "createChallenge", 201, encoded(c.t, rig.Object{"public_key": key.Public, "purpose": "register"}))
	c.call(client, "createChallenge", 400, "{}")
	issued := c.call(client, "register", 201, encoded(c.t, client.Prove(key, "register")))
	c.call(client, "revoke", 200, encoded(c.t, rig.With(client.Prove(key, "revoke"), rig.Object{"credential_id": issued.Get("credential.id").String()})))
}

func (c *contract) tryDeliveries(s *serviceScene) {
	client := s.api.Client
	c.call(client, "ping", 200, encoded(c.t, s.receiver.ConfigWith("token", "credentials")))
	// Event 1 becomes a dead letter, and its stand-in then fails without an answer.
	s.receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		if callback.Attempt > 1 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	})
	task := s.api.Start(rig.Send{Push: rig.With(s.receiver.Config(), rig.Object{"id": "hook"})})
	s.cluster.AwaitAttempt(task, "failed")

	const page = "page_size=100&page_token="
	failing := c.call(client, "getDelivery", 200, "", task, "hook")
	endpoint := failing.Get("endpoint_id").String()
	c.wantSome(c.call(client, "listTroubledDeliveries", 200, "", page+"&state=&endpoint_id="+endpoint), "deliveries.0.cause")
	c.wantSome(c.call(client, "listTaskDeliveries", 200, "", task), "deliveries.0")
	c.wantSome(c.call(client, "listAttempts", 200, "", task, "hook", page), "attempts.0.cause")
	c.wantSome(c.call(client, "listDeadLetters", 200, "", page), "dead_letters.0")
	c.call(client, "listDeadLetters", 400, "", "page_size=101")
	c.call(client, "getDelivery", 404, "", task, "another")

	s.receiver.Answer(nil)
	c.call(client, "resumeDelivery", 200, "", task, "hook")
	c.call(client, "replaceCredentials", 200, `{"token":"new","authentication":{}}`, task, "hook")
	c.call(client, "replayDelivery", 200, `{"from":1}`, task, "hook")
	c.call(client, "resumeEndpoint", 200, "", endpoint)
}

func (c *contract) wantSome(reply gjson.Result, path string) {
	c.t.Helper()
	wantEqual(c.t, path+" is in "+reply.Raw, reply.Get(path).Exists(), true)
}

func (c *contract) tryApprovals(s *serviceScene) {
	approver := s.api.WithToken(s.cluster.IssueToken("approver", scopeApprove).Token)
	s.api.Start(rig.Send{Skill: "guarded", Metadata: rig.Object{"team": "docs"}})
	s.api.Start(rig.Send{Skill: "guarded", Input: rig.Object{"text": "explicit"}})
	ids := c.call(approver, "listApprovals", 200, "", "page_size=2").Get("approvals.#.id")
	c.call(approver, "approve", 200, "", ids.Get("0").String())
	c.call(approver, "deny", 200, `{"reason":"not today"}`, ids.Get("1").String())
	c.call(approver, "approve", 409, "", ids.Get("1").String())
	c.call(s.api.Client, "listApprovals", 403, "")
}

func (c *contract) tryRooms(owner *rig.Client) {
	room := newAccessRoom(owner, owner)
	visitor := owner.WithToken(room.capability)
	c.call(visitor, "getRoom", 200, "", room.id)
	c.call(visitor, "postToRoom", 200, `{"id":"first","name":"Visitor","text":"hello"}`, room.id)
	c.wantSome(c.call(visitor, "readRoom", 200, "", room.id, "after=0&limit=10&wait=true"), "messages.0.files.0")
	c.call(visitor, "downloadFile", 200, "", room.id, "1", "0")
}
