package api

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"

	"github.com/a2aproject/a2a-go/v2/a2acrypto"

	"github.com/postrider/postrider/wire"
)

// cardSignature is a detached JWS over the JCS form of a card without its signatures.
type cardSignature struct {
	Protected string `json:"protected"`
	Signature string `json:"signature"`
}

// jwk is a public key that verifies the card.
type jwk struct {
	Type      string `json:"kty"`
	Curve     string `json:"crv"`
	X         string `json:"x"`
	ID        string `json:"kid"`
	Algorithm string `json:"alg"`
	Use       string `json:"use"`
}

// publicJWK names a key by its RFC 7638 thumbprint, so every replica names it alike.
func publicJWK(key ed25519.PrivateKey) jwk {
	x := base64.RawURLEncoding.EncodeToString(key[ed25519.SeedSize:])
	thumbprint := sha256.Sum256([]byte(`{"crv":"Ed25519","kty":"OKP","x":"` + x + `"}`))
	return jwk{Type: "OKP", Curve: "Ed25519", X: x, ID: base64.RawURLEncoding.EncodeToString(thumbprint[:]), Algorithm: "EdDSA", Use: "sig"}
}

// signed returns an unsigned card with one signature per key.
func (s *Server) signed(ctx context.Context, c card) (card, error) {
	body, err := wire.Encode(c)
	if err != nil {
		return c, err
	}
	for _, key := range s.options.Signer.CardKeys() {
		public := publicJWK(key)
		signer, err := a2acrypto.NewSigner(a2acrypto.SignerConfig{
			PrivateKey: key, KeyID: public.ID, Algorithm: public.Algorithm, JWKSURL: s.options.BaseURL + jwksPath,
		})
		if err != nil {
			return c, err
		}
		signature, err := signer.Sign(ctx, body)
		if err != nil {
			return c, err
		}
		c.Signatures = append(c.Signatures, cardSignature{Protected: signature.Protected, Signature: signature.Signature})
	}
	return c, nil
}

// signedWith03 adds the 0.3 fields, and signs twice with each key: first the
// card as it is sent, which the Go SDK and plain JWS verifiers check, and then
// its 1.0 fields alone, since the JS SDK drops all others before it checks.
func (s *Server) signedWith03(ctx context.Context, c card) (card, error) {
	whole, err := s.signed(ctx, c.with03())
	if err != nil {
		return c, err
	}
	c, err = s.signed(ctx, c)
	whole.Signatures = append(whole.Signatures, c.Signatures...)
	return whole, err
}
