package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

var binaries struct {
	sync.Mutex
	dir    string
	builds map[string]func() (string, error)
}

// Binary returns the path of a main package's executable, building it on first
// use. name is "api", "worker" or "postrider", or a path from the module's
// root such as "./tests/bench". An absolute path is an executable already.
//
// The build sees GOFLAGS, so an -overlay there changes the product under test,
// and it has the race detector if the test has.
func Binary(t T, name string) string {
	t.Helper()
	if filepath.IsAbs(name) {
		return name
	}
	if !strings.Contains(name, "/") {
		name = "./cmd/" + name
	}
	build, err := buildOf(name)
	Check(t, err)
	path, err := build()
	Check(t, err)
	return path
}

// RemoveBinaries deletes what [Binary] built. [Main] calls it.
func RemoveBinaries() {
	binaries.Lock()
	defer binaries.Unlock()
	_ = os.RemoveAll(binaries.dir)
	binaries.dir, binaries.builds = "", nil
}

// Root returns the directory that holds go.mod.
func Root(t T) string {
	t.Helper()
	root, err := moduleRoot()
	Check(t, err)
	return root
}

func buildOf(pkg string) (func() (string, error), error) {
	binaries.Lock()
	defer binaries.Unlock()
	if binaries.builds == nil {
		dir, err := os.MkdirTemp("", "postrider-binaries-")
		if err != nil {
			return nil, err
		}
		binaries.dir, binaries.builds = dir, map[string]func() (string, error){}
	}
	if binaries.builds[pkg] == nil {
		path := filepath.Join(binaries.dir, pkg, filepath.Base(pkg))
		binaries.builds[pkg] = sync.OnceValues(func() (string, error) { return path, build(pkg, path) })
	}
	return binaries.builds[pkg], nil
}

func build(pkg, path string) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", append(args, pkg)...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return nil
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	return root, dependOnSources(root)
})

// dependOnSources keeps `go test` from serving a cached result after the
// product has changed. The cache cannot see what a child `go build` reads, but
// it does record each variable and directory that the test itself reads.
func dependOnSources(root string) error {
	_ = os.Getenv("GOFLAGS")
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
}
