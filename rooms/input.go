package rooms

import (
	"cmp"
	"fmt"
	"math"
	"mime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/postrider/postrider/wire"
)

// checkName accepts an empty name.
func checkName(field, name string) error {
	if utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, deceives) {
		return wire.Invalid(field, "must be at most %d characters, without control characters", maxNameLength)
	}
	return nil
}

// deceives is true of what could make a name read as another.
func deceives(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func checkText(field, text string, files int) error {
	switch {
	case strings.TrimSpace(text) == "" && files == 0:
		return wire.Invalid(field, "is required")
	case len(text) > maxTextBytes:
		return wire.Invalid(field, "is longer than %d bytes", maxTextBytes)
	}
	return nil
}

// checkRange returns the number of messages to read. Field names start with prefix.
func checkRange(prefix string, after, limit int) (int, error) {
	switch {
	case after < 0 || after >= math.MaxInt32:
		return 0, wire.Invalid(prefix+"after", "must be a message's sequence, or 0")
	case limit < 0 || limit > wire.MaxPageSize:
		return 0, wire.Invalid(prefix+"limit", "must be from 1 to %d", wire.MaxPageSize)
	}
	return cmp.Or(limit, wire.DefaultPageSize), nil
}

// filesOf returns the files among a message's parts.
func filesOf(parts []wire.Part) (files []File, err error) {
	total := 0
	for i, part := range parts {
		if part.Raw == nil && part.URL == nil {
			continue
		}
		file, member, fault := fileOf(part)
		switch total += file.Size; {
		case fault != "":
		case len(files) == maxFiles:
			fault = fmt.Sprintf("is one file too many: a message may have %d", maxFiles)
		case total > maxFileBytes:
			member, fault = ".raw", fmt.Sprintf("takes the message's files to %d bytes: they may hold %d in all", total, maxFileBytes)
		}
		if fault != "" {
			return nil, wire.Invalid(fmt.Sprintf("message.parts[%d]%s", i, member), "%s (file %.100q)", fault, part.Filename)
		}
		files = append(files, file)
	}
	return files, nil
}

func fileOf(part wire.Part) (file File, member, fault string) {
	file = File{Name: part.Filename, MediaType: cmp.Or(part.MediaType, "application/octet-stream")}
	mediaType, _, err := mime.ParseMediaType(file.MediaType)
	switch {
	case part.Raw == nil:
		return file, ".url", "is not fetched: send the file's bytes as raw"
	case strings.Trim(file.Name, ". ") == "":
		return file, ".filename", "is required"
	case utf8.RuneCountInString(file.Name) > maxFileNameLength || strings.ContainsAny(file.Name, `/\`) || strings.ContainsFunc(file.Name, deceives):
		return file, ".filename", fmt.Sprintf("must be at most %d characters, without slashes or control characters", maxFileNameLength)
	case err != nil || !strings.Contains(mediaType, "/") || len(file.MediaType) > maxFileNameLength:
		return file, ".mediaType", "must be a media type such as text/plain"
	}
	if file.Content, err = part.Bytes(); err != nil {
		return file, ".raw", "must be base64"
	}
	file.Size = len(file.Content)
	return file, "", ""
}
