package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/postrider/postrider/tests/rig"
)

// CPU time and memory are read from /proc, so these figures need Linux.

// tick is the unit of times in /proc.
const tick = 10 * time.Millisecond

// cpuMeter tells the CPU time that was used since it was made.
type cpuMeter struct {
	name string
	used func() time.Duration
}

// meterCPU counts a process and its children, running or ended.
func (r *run) meterCPU(name string, pid int) cpuMeter {
	return newMeter(name, func() (total time.Duration) {
		for _, stat := range r.processes() {
			if stat.pid == pid || stat.parent == pid {
				total += stat.own + stat.endedChildren
			}
		}
		return total
	})
}

// meterOwnCPU counts a process alone.
func (r *run) meterOwnCPU(name string, pid int) cpuMeter {
	return newMeter(name, func() time.Duration { return r.processes()[pid].own })
}

func newMeter(name string, read func() time.Duration) cpuMeter {
	before := read()
	return cpuMeter{name, func() time.Duration { return read() - before }}
}

type processStat struct {
	pid, parent        int
	own, endedChildren time.Duration
}

func (r *run) processes() map[int]processStat {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // The pattern is well formed.
	if len(paths) == 0 {
		r.Fatalf("this workload reads /proc, which only Linux has")
	}
	stats := map[int]processStat{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			continue // The process has ended.
		}
		// Fields are numbered as in proc(5). The second, a name, may hold spaces.
		line := string(content)
		fields := append([]string{"", filepath.Base(filepath.Dir(path)), ""}, strings.Fields(line[strings.LastIndex(line, ")")+1:])...)
		field := func(n int) int {
			value, err := strconv.Atoi(fields[n])
			rig.Check(r, err)
			return value
		}
		stats[field(1)] = processStat{
			pid: field(1), parent: field(4),
			own: time.Duration(field(14)+field(15)) * tick, endedChildren: time.Duration(field(16)+field(17)) * tick,
		}
	}
	return stats
}

// stolen returns the processor time that a virtual machine's host has kept from it.
func stolen() time.Duration {
	const stealField = 8
	stat, _ := os.ReadFile("/proc/stat") // Other systems have no such count.
	if fields := strings.Fields(string(stat)); len(fields) > stealField {
		ticks, _ := strconv.Atoi(fields[stealField])
		return time.Duration(ticks) * tick
	}
	return 0
}

// postmaster returns the id of the parent of all Postgres's processes.
func (s *stage) postmaster() int {
	var backend int
	rig.Check(s, s.cluster.DB.QueryRow(s.ctx, "SELECT pg_backend_pid()").Scan(&backend))
	return s.processes()[backend].parent
}

// peakMiB returns the most memory that a process has had resident.
func (r *run) peakMiB(pid int) float64 { return r.statusMiB(pid, "VmHWM") }

// residentMiB returns the memory that a process has resident now.
func (r *run) residentMiB(pid int) float64 { return r.statusMiB(pid, "VmRSS") }

func (r *run) statusMiB(pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	rig.Check(r, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)[1]), 64)
	rig.Check(r, err)
	return kib / 1024
}
