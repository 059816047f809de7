package api

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"go.yaml.in/yaml/v3"

	"github.com/postrider/postrider/wire"
)

// cachePolicy is short, so that a new key or skill is seen within minutes.
const cachePolicy = "public, max-age=300"

var (
	//go:embed openapi.yaml
	openAPIPaths string
	//go:embed openapi_components.yaml
	openAPIComponents string
)

// documents are the public documents, built once.
type documents struct{ index, card, discovery, jwks, webhookKeys, openAPI document }

// document has the same bytes and ETag on every replica with the same settings.
type document struct {
	body  []byte
	etag  string
	built time.Time
}

func (s *Server) publish(ctx context.Context) error {
	type object = map[string]any
	o, d := s.options, &s.documents
	// One card serves every version: a 0.3 client names none, and the JS SDK's
	// resolver rewrites a scheme that has no 0.3 type into a form it cannot verify.
	public, err := s.signedWith03(ctx, s.card(o.Skills.Skills()))
	if err != nil {
		return err
	}
	var keys []jwk
	for _, key := range o.Signer.CardKeys() {
		keys = append(keys, publicJWK(key))
	}
	var openAPI object
	if err := yaml.Unmarshal([]byte(openAPIPaths+openAPIComponents), &openAPI); err != nil {
		return err
	}
	openAPI["servers"] = []object{{"url": o.BaseURL}}
	links := func(more object) object {
		more["name"], more["service_id"], more["version"] = o.Name, o.ServiceID, o.Version
		more["agent_card"], more["a2a"] = o.BaseURL+cardPath, o.BaseURL+a2aPath
		more["jwks"], more["webhook_keys"] = o.BaseURL+jwksPath, o.BaseURL+webhookKeysPath
		return more
	}
	for into, value := range map[*document]any{
		&d.card:        public,
		&d.index:       links(object{"discovery": o.BaseURL + discoveryPath, "ready": o.BaseURL + "/ready", "openapi": o.BaseURL + openAPIPath}),
		&d.discovery:   links(object{"base_url": o.BaseURL, "signing_keys": keys}),
		&d.jwks:        object{"keys": keys},
		&d.webhookKeys: object{"keys": o.Signer.PublicKeys()},
		&d.openAPI:     openAPI,
	} {
		body, err := wire.Encode(value)
		if err != nil {
			return err
		}
		*into = document{body: body, etag: fmt.Sprintf(`"%.16x"`, sha256.Sum256(body)), built: time.Now()}
	}
	return nil
}

// serve also answers conditional requests.
func (d *document) serve(x *exchange) error {
	header := x.Response().Header()
	header.Set(echo.HeaderContentType, echo.MIMEApplicationJSON)
	header.Set(echo.HeaderCacheControl, cachePolicy)
	header.Set(echo.HeaderAccessControlAllowOrigin, "*")
	header.Set("ETag", d.etag)
	x.setWriteDeadline(time.Now().Add(writePatience))
	http.ServeContent(x.Response(), x.Request(), "", d.built, bytes.NewReader(d.body))
	return nil
}

func (s *Server) publicCard(x *exchange) error  { return s.documents.card.serve(x) }
func (s *Server) index(x *exchange) error       { return s.documents.index.serve(x) }
func (s *Server) discovery(x *exchange) error   { return s.documents.discovery.serve(x) }
func (s *Server) jwks(x *exchange) error        { return s.documents.jwks.serve(x) }
func (s *Server) webhookKeys(x *exchange) error { return s.documents.webhookKeys.serve(x) }
func (s *Server) openAPI(x *exchange) error     { return s.documents.openAPI.serve(x) }
