// Command conformance serves Postrider for the official A2A conformance suite,
// at http://127.0.0.1:9999, on a database that lasts as long as the process.
//
// It lets anyone in, and the suite registers webhooks on example.com, so run
// both in a network namespace that has only loopback.
package main

import (
	_ "embed"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/postrider/postrider"
	"github.com/postrider/postrider/crypto"
)

// The suite talks to the adapter's addresses, and the adapter to the server's.
const (
	adapterHTTP = "127.0.0.1:9999"
	adapterGRPC = "127.0.0.1:9998"
	serverHTTP  = "127.0.0.1:9997"
	serverGRPC  = "127.0.0.1:9996"
)

//go:embed skills.yaml
var skills []byte

func main() {
	if err := run(); err != nil {
		slog.Error("cannot start", "error", err)
		os.Exit(1)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "postrider-conformance")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	token, tokenFile, skillsFile := crypto.GenerateHex(), filepath.Join(dir, "token"), filepath.Join(dir, "skills.yaml")
	front := adapter{authorization: "Bearer " + token}
	if err := errors.Join(
		os.WriteFile(tokenFile, []byte(token), 0o600), os.WriteFile(skillsFile, skills, 0o600),
		front.startHTTP(), front.startGRPC(),
	); err != nil {
		return err
	}

	os.Args = append(os.Args,
		"--bind", serverHTTP, "--grpc-bind", serverGRPC, "--public-base-url", "http://"+adapterHTTP,
		"--storage-dir", dir, "--actions", skillsFile, "--native-bearer-token-file", tokenFile,
		"--callback-signing-seed-hex", crypto.GenerateHex(), "--a2a-push-encryption-key-hex", crypto.GenerateHex(),
		"--callback-allowed-host", "localhost", "--callback-allowed-host", "example.com",
		"--callback-allowed-network", "127.0.0.0/8", "--callback-allow-http",
	)
	postrider.Serve(postrider.Executors{"scenarios": agent{}})
	return nil
}
