package jobs

// A share may hold four slots for each one that is free. One alone stops at four
// fifths of the pool, the next at four fifths of the rest, so a newcomer finds
// room however much the others want. A principal's shares together are bounded
// in the same way.
const (
	shareHeadroom     = 4
	principalHeadroom = 8
)

// Allowance is what a lane may use right now.
type Allowance struct {
	// AtOnce caps the slots of all lanes with this lane's name.
	AtOnce int
	// Share names the lanes that count as one user of the pool.
	Share Lane
}

// slots counts who holds what of a pool.
type slots struct {
	free        int
	byName      map[string]int
	byShare     map[Lane]int
	byPrincipal map[string]int
}

func newSlots(size int) slots {
	return slots{free: size, byName: map[string]int{}, byShare: map[Lane]int{}, byPrincipal: map[string]int{}}
}

func (s *slots) hasRoom(lane Lane, allowed Allowance) bool {
	return s.byName[lane.Name] < allowed.AtOnce && s.byShare[allowed.Share] < shareHeadroom*s.free &&
		s.byPrincipal[lane.Principal] < principalHeadroom*s.free
}

// add takes n slots, or returns them if n is negative.
func (s *slots) add(lane, share Lane, n int) {
	s.free -= n
	addTo(s.byName, lane.Name, n)
	addTo(s.byPrincipal, lane.Principal, n)
	addTo(s.byShare, share, n)
}

func addTo[K comparable](counts map[K]int, key K, n int) {
	if total := counts[key] + n; total == 0 {
		delete(counts, key)
	} else {
		counts[key] = total
	}
}
