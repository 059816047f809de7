package server

import "runtime/debug"

// version is set by the linker in a release or an image.
var version string

// Version is the release's name, or else the module's version as the Go toolchain recorded it.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "0.0.0-dev"
}
