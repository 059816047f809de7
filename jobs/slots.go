package jobs

// headroom is how many slots a share may hold for each one that is free. One
// share alone stops at four fifths of the pool, the next at four fifths of the
// rest, so a newcomer finds room however much the others want.
const headroom = 4

// Allowance is what a lane may use right now.
type Allowance struct {
	// AtOnce caps the slots of all lanes with this lane's name.
	AtOnce int
	// Share names the lanes that count as one user of the pool.
	Share Lane
}

// slots counts who holds what of a pool.
type slots struct {
	free    int
	byName  map[string]int
	byShare map[Lane]int
}

func newSlots(size int) slots {
	return slots{free: size, byName: map[string]int{}, byShare: map[Lane]int{}}
}

func (s *slots) hasRoom(lane Lane, allowed Allowance) bool {
	return s.byName[lane.Name] < allowed.AtOnce && s.byShare[allowed.Share] < headroom*s.free
}

// add takes n slots, or returns them if n is negative.
func (s *slots) add(lane, share Lane, n int) {
	s.free -= n
	addTo(s.byName, lane.Name, n)
	addTo(s.byShare, share, n)
}

func addTo[K comparable](counts map[K]int, key K, n int) {
	if total := counts[key] + n; total == 0 {
		delete(counts, key)
	} else {
		counts[key] = total
	}
}
