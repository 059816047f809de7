package actions

import (
	"slices"
	"strings"

	"github.com/postrider/postrider/wire"
)

// checkModes refuses parts that the skill does not take, and a client that
// accepts nothing that the skill gives. A part without a media type passes.
func (s *Skill) checkModes(req *wire.SendRequest) error {
	for i, part := range req.Message.Parts {
		if part.MediaType != "" && !overlap(s.InputModes, []string{part.MediaType}) {
			return wire.Errorf(wire.ContentTypeNotSupported, "message.parts[%d].mediaType is %.100q, and the skill %s takes only %s",
				i, part.MediaType, s.ID, strings.Join(s.InputModes, ", "))
		}
	}
	if !overlap(s.OutputModes, req.Configuration.AcceptedOutputModes) {
		return wire.Errorf(wire.ContentTypeNotSupported, "configuration.acceptedOutputModes holds none of the modes of the skill %s: %s",
			s.ID, strings.Join(s.OutputModes, ", "))
	}
	return nil
}

// overlap reports whether some media type is in both lists. An empty list holds all.
func overlap(ours, theirs []string) bool {
	return len(ours) == 0 || len(theirs) == 0 || slices.ContainsFunc(ours, func(our string) bool {
		return slices.ContainsFunc(theirs, func(their string) bool { return modesMatch(our, their) })
	})
}

func modesMatch(a, b string) bool {
	typeA, subtypeA := splitMode(a)
	typeB, subtypeB := splitMode(b)
	same := func(x, y string) bool { return x == "*" || y == "*" || strings.EqualFold(x, y) }
	return same(typeA, typeB) && same(subtypeA, subtypeB)
}

// splitMode reads a bare "text", as many agents write it, as text/*.
func splitMode(mode string) (kind, subtype string) {
	mode, _, _ = strings.Cut(mode, ";")
	kind, subtype, found := strings.Cut(strings.TrimSpace(mode), "/")
	if !found {
		subtype = "*"
	}
	return kind, subtype
}
