package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postrider/postrider/identity"
	"github.com/postrider/postrider/tasks"
	"github.com/postrider/postrider/wire"
)

// Catalog is a process's skills.
type Catalog struct {
	// BaseURL is where this process knows the api to be, if it does. Set it before use.
	BaseURL string

	mu     sync.RWMutex
	skills []*Skill
	byID   map[string]*Skill
	// fallback is for a message that names no skill. It may be empty.
	fallback string
}

// NewCatalog returns a catalogue. Without defaultSkill, the only skill besides
// health is the default.
func NewCatalog(defaultSkill string, skills ...*Skill) (*Catalog, error) {
	c := &Catalog{byID: map[string]*Skill{}, fallback: defaultSkill}
	if err := c.Add(skills...); err != nil {
		return nil, err
	}
	if defaultSkill != "" && c.byID[defaultSkill] == nil {
		return nil, fmt.Errorf("--default-skill: there is no skill %q: choose one of %s", defaultSkill, strings.Join(c.IDs(), ", "))
	}
	if others := slices.DeleteFunc(c.IDs(), func(id string) bool { return id == HealthID }); defaultSkill == "" && len(others) == 1 {
		c.fallback = others[0]
	}
	return c, nil
}

// Add offers more skills, and leaves the default as it is. It may be called while runs go on.
func (c *Catalog) Add(skills ...*Skill) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, skill := range skills {
		if c.byID[skill.ID] != nil {
			return fmt.Errorf("two skills have the id %q: rename one", skill.ID)
		}
		c.skills, c.byID[skill.ID] = append(c.skills, skill), skill
	}
	return nil
}

// Skills lists the skills in the order of the card.
func (c *Catalog) Skills() []*Skill {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.skills
}

// find returns nil if there is no such skill.
func (c *Catalog) find(id string) *Skill {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

// IDs lists the skills' ids.
func (c *Catalog) IDs() (ids []string) {
	for _, skill := range c.Skills() {
		ids = append(ids, skill.ID)
	}
	return ids
}

// LongestTimeout is the longest that one run may take.
func (c *Catalog) LongestTimeout() (longest time.Duration) {
	for _, skill := range c.Skills() {
		longest = max(longest, skill.Timeout)
	}
	return longest
}

// Admit implements tasks.Skills.
func (c *Catalog) Admit(ctx context.Context, caller identity.Caller, req *wire.SendRequest, id string) (tasks.Admission, error) {
	route, err := tasks.RouteOf(req.Metadata, req.Message)
	if err != nil {
		return tasks.Admission{}, err
	}
	id = cmp.Or(id, route.Skill, c.fallback)
	skill := c.find(id)
	if skill == nil {
		return tasks.Admission{}, c.noSuchSkill(id)
	}
	if err := cmp.Or(skill.Allows(caller), skill.checkModes(req)); err != nil {
		return tasks.Admission{}, err
	}
	_, builtIn := skill.Action.(answer)
	admitted := tasks.Admission{Skill: skill.ID, Approval: skill.Approval, Wait: skill.WaitTimeout}
	if !builtIn {
		admitted.BaseURL = c.BaseURL
	}
	return admitted, skill.checkInput(ctx, caller.Principal, req, route)
}

// WaitTimeout implements tasks.Skills.
func (c *Catalog) WaitTimeout(id string) time.Duration {
	if skill := c.find(id); skill != nil {
		return skill.WaitTimeout
	}
	return DefaultWaitTimeout
}

func (c *Catalog) noSuchSkill(id string) error {
	known := strings.Join(c.IDs(), ", ")
	if id == "" {
		return wire.Invalid("metadata.aip.capability_id", `or a data part {"skill", "input"} must name one of the skills: %s`, known)
	}
	return wire.Errorf(wire.InvalidParams, "there is no skill %.100q: the skills are %s", id, known)
}
