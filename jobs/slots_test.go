package jobs

import (
	"fmt"
	"math"
	"testing"
	"time"
)

type unlimited struct{ Queue }

func (unlimited) Allowance(lane Lane) Allowance {
	return Allowance{AtOnce: math.MaxInt, Share: Lane{Principal: lane.Principal}}
}

func TestGreedyPrincipalsLeaveRoomForANewcomer(t *testing.T) {
	d := NewDispatcher(unlimited{}, nil, 1000)
	for _, principal := range []string{"a", "b", "c"} {
		for granted := true; granted; granted = len(d.grant()) > 0 {
			for endpoint := range 50 {
				d.Wake(Lane{principal, fmt.Sprint(principal, endpoint)}, time.Time{})
			}
		}
	}
	if held := d.slots.byShare[Lane{Principal: "a"}]; held != 800 {
		t.Errorf("the first principal holds %d of 1000 slots, want 800", held)
	}
	newcomer := Lane{"d", "d"}
	d.Wake(newcomer, time.Time{})
	if grants := d.grant(); len(grants) != 1 || grants[0].Lane != newcomer {
		t.Errorf("grants %v, want one for the newcomer", grants)
	}
}

func TestLanesShareAClaimEvenly(t *testing.T) {
	d := NewDispatcher(unlimited{}, nil, 10_000)
	for _, principal := range []string{"a", "b", "c", "d"} {
		d.Wake(Lane{principal, principal}, time.Time{})
	}
	grants := d.grant()
	if len(grants) != 4 {
		t.Fatalf("%d grants, want 4", len(grants))
	}
	for _, grant := range grants {
		if grant.Count != claimsAtOnce/4 {
			t.Errorf("%v got %d slots, want %d", grant.Lane, grant.Count, claimsAtOnce/4)
		}
	}
}

func TestALaneIsScannedFromItsEarliestWakeUp(t *testing.T) {
	d := NewDispatcher(unlimited{}, nil, 10)
	lane, early := Lane{"a", "a"}, time.Unix(100, 0)
	for _, since := range []time.Time{early.Add(time.Second), early, early.Add(time.Minute)} {
		d.Wake(lane, since)
	}
	if grants := d.grant(); len(grants) != 1 || !grants[0].Since.Equal(early) {
		t.Errorf("grants %v, want one since %v", grants, early)
	}
}
