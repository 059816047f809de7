package tests

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/postrider/postrider/tests/rig"
)

func TestDeliveryRoutesAreForTheOwnerOnly(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	bob := cluster.StartAPIAs("service:bob")
	lacking := map[string]*rig.API{
		http.MethodGet:  cluster.StartAPI("--native-principal-scope=action:write"),
		http.MethodPost: cluster.StartAPI("--native-principal-scope=action:read"),
	}
	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, callback rig.Callback) {
		w.WriteHeader(map[int]int{1: http.StatusRequestEntityTooLarge, 2: http.StatusGone}[callback.Attempt])
	})
	id := startWithHook(api.Client, receiver.Config())
	before := awaitDelivery(t, api.Client, id, `["disabled",0,4]`)
	one, endpoint := deliveryPath(id), before.Get("endpoint_id").String()

	for _, route := range []string{
		"GET /api/v1/tasks/" + id + "/deliveries", "GET " + one, "GET " + one + "/attempts",
		"POST " + one + "/replay", "POST " + one + "/resume", "POST " + one + "/credentials",
		"GET /api/v1/deliveries", "GET /api/v1/dead-letters", "POST /api/v1/endpoints/" + endpoint + "/resume", "POST /api/v1/ping",
	} {
		method, path, _ := strings.Cut(route, " ")
		wantEqual(t, route+" with a wrong token", api.WithToken("wrong").Do(method, path, "").Status, http.StatusUnauthorized)
		wantPlainError(t, lacking[method].Do(method, path, ""), http.StatusForbidden, "action:")
		if strings.Contains(path, id) {
			theirs, unknown := bob.Do(method, path, `{"token":"t"}`), bob.Do(method, strings.Replace(path, id, "unknown", 1), `{"token":"t"}`)
			wantEqual(t, route+" as another", theirs.Status, http.StatusNotFound)
			wantEqual(t, "its error", strings.Replace(theirs.Get("[error,detail]").Raw, id, "unknown", 1), unknown.Get("[error,detail]").Raw)
		}
	}
	for _, path := range []string{"/api/v1/deliveries", "/api/v1/deliveries?endpoint_id=" + endpoint, "/api/v1/dead-letters"} {
		wantEqual(t, path+" shows the owner its task", strings.Contains(answerTo(t, api.Client, http.MethodGet, path, "").Raw, id), true)
		wantEqual(t, path+" shows it to another", strings.Contains(answerTo(t, bob.Client, http.MethodGet, path, "").Raw, id), false)
	}
	wantEqual(t, "the delivery after all that", answerTo(t, api.Client, http.MethodGet, one, "").Raw, before.Raw)
}

func TestBadDeliveryRequestsNameTheirFault(t *testing.T) {
	t.Parallel()
	_, api, receiver := startPair(t)
	id := startWithHook(api.Client, receiver.Config())
	before, one := awaitDelivery(t, api.Client, id, `["active",4,0]`), deliveryPath(id)

	for _, test := range [][4]string{
		{"GET", "/api/v1/deliveries?state=fine", "", "state"},
		{"GET", "/api/v1/deliveries?endpoint_id=%00", "", "endpoint_id"},
		{"GET", "/api/v1/deliveries?endpoint_id=%ff", "", ""},
		{"GET", "/api/v1/deliveries?page_size=101", "", "page_size"},
		{"GET", "/api/v1/dead-letters?page_size=many", "", "page_size"},
		{"GET", one + "/attempts?page_token=nonsense", "", "page_token"},
		{"GET", "/api/v1/me?url=nonsense", "", "url"},
		{"POST", "/api/v1/endpoints/%00/resume", "", "endpoint_id"},
		{"POST", "/api/v1/endpoints/%ff/resume", "", "endpoint_id"},
		{"POST", one + "/replay", `{"from":0}`, "from"},
		{"POST", one + "/replay", `{"from":6}`, "from"},
		{"POST", one + "/replay", `{"from":"first"}`, "from"},
		{"POST", one + "/replay", `{"from":99999999999}`, "from"},
		{"POST", one + "/credentials", `{}`, "token"},
		{"POST", one + "/credentials", `{"token":"a\r\nb"}`, "token"},
		{"POST", one + "/credentials", `{"authentication":{"scheme":"Bearer","credentials":"a\nb"}}`, "credentials"},
		{"POST", "/api/v1/ping", "", "url"},
		{"POST", "/api/v1/ping", `{"url":"` + strings.Replace(receiver.URL, "https", "ftp", 1) + `"}`, "https"},
	} {
		wantPlainError(t, api.Do(test[0], test[1], test[2]), http.StatusBadRequest, test[3])
	}
	for _, path := range []string{one + "x", one + "%00", one + "%ff", deliveryPath("%00"), deliveryPath("%ff")} {
		if reply := api.Do(http.MethodGet, path, ""); reply.Status/100 != 4 {
			t.Errorf("%s: want a refusal, got %s", path, reply)
		}
	}
	wantEqual(t, "the delivery after all that", answerTo(t, api.Client, http.MethodGet, one, "").Raw, before.Raw)
}

func TestMeGivesThePrincipalAndAnEndpointID(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t)
	api := cluster.StartAPI("--native-principal-scope=action:read")
	wantEqual(t, "me", answerTo(t, api.Client, http.MethodGet, "/api/v1/me", "").Raw,
		fmt.Sprintf(`{"principal":%q,"scopes":["action:read"]}`, cluster.Principal))
	me := answerTo(t, api.Client, http.MethodGet, "/api/v1/me?url="+url.QueryEscape("https://Hooks.Example:443/a?b=c"), "")
	wantEqual(t, "the endpoint", me.Get("endpoint_id").String(), rig.EndpointID(cluster.Principal, "https://hooks.example"))
	wantEqual(t, "with a wrong token", api.WithToken("wrong").Do(http.MethodGet, "/api/v1/me", "").Status, http.StatusUnauthorized)
}

func TestAPingIsOneSignedCallback(t *testing.T) {
	t.Parallel()
	cluster, api, receiver := startPair(t)
	config := fmt.Sprintf(`{"url":%q,"token":"t","authentication":{"scheme":"Bearer","credentials":"c"}}`, receiver.URL)
	ping := func() string {
		return answerTo(t, api.Client, http.MethodPost, "/api/v1/ping", config).Get("[delivered,status,endpoint_id,reply]").Raw
	}
	endpoint := rig.EndpointID(cluster.Principal, receiver.URL)
	wantEqual(t, "a ping", ping(), fmt.Sprintf("[true,200,%q]", endpoint))
	got := receiver.All()[0]
	wantEqual(t, "its mark", got.Get("message.metadata.postrider.ping").Bool(), true)
	wantEqual(t, "its secrets", got.Header.Get("A2A-Notification-Token")+"|"+got.Header.Get("Authorization"), "t|Bearer c")

	receiver.Answer(func(w http.ResponseWriter, _ *http.Request, _ rig.Callback) {
		wantPlainError(t, api.Do(http.MethodPost, "/api/v1/ping", config), http.StatusTooManyRequests, "under way")
		http.Error(w, "an inside page", http.StatusUnauthorized)
	})
	wantEqual(t, "a ping that is refused", ping(), fmt.Sprintf("[false,401,%q]", endpoint))

	offTheList := strings.Replace(config, "127.0.0.1", "localhost", 1)
	wantPlainError(t, cluster.StartAPI("--callback-allowed-host=127.0.0.1").Do(http.MethodPost, "/api/v1/ping", offTheList), http.StatusBadRequest, "allow")
	wantEqual(t, "requests", len(receiver.All()), 2)
	wantEqual(t, "rows left", cluster.Count("pings")+cluster.Count("tasks"), 0)
}
