package guard

import (
	"fmt"
	"time"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/render"
)

// OfServers returns the lines that diff prints about the servers' pods.
func (t Transition) OfServers() (lines []string) {
	losses := t.Losses(render.RoleServers)
	if len(losses) > 0 {
		return losses
	}
	fate := "; servers keep nothing, so no event is lost and no request fails"
	if t.Servers.After == 0 {
		fate = "; no request is answered until it is scaled up"
	}
	if t.Servers.Restarted() > 0 {
		lines = append(lines, "restarts "+pods(t.Servers.Restarted())+fate)
	}
	if t.Servers.stopped() > 0 {
		lines = append(lines, t.Servers.stops()+fate)
	}
	return lines
}

// OfStore returns the lines that diff prints about the store and its copy.
func (t Transition) OfStore() []string {
	lines := t.Losses(render.RoleStore)
	onVolume := t.From.Kind == crds.StorageVolume && t.Claim == ClaimKept
	switch {
	case len(lines) > 0:
	case t.Store.Restarted() > 0 && onVolume:
		lines = append(lines, "restarts the store; requests wait until it is back, for up to 60 s, and no event is lost")
	case t.Store.Restarted() > 0:
		lines = append(lines, "restarts the store, which has no events yet")
	case t.Store.stopped() > 0 && t.Store.After == 0 && onVolume:
		lines = append(lines, "stops the store; its streams stay on the claim")
	}

	from, to := t.From.CopyURL, t.To.CopyURL
	switch {
	case from == to && t.To.Retention < t.From.Retention:
		lines = append(lines, fmt.Sprintf("throws history away: the copy will go back %s, and no longer %s", span(t.To.Retention), span(t.From.Retention)))
	case from == to:
	case from == "":
		lines = append(lines, "the store will be copied to "+to+", and an empty claim will be filled from there")
	case to == "":
		lines = append(lines, "ends the backup: a lost claim will lose its streams. The copy at "+from+" stays, and no longer expires")
	default:
		lines = append(lines, "starts a new copy at "+to+". The one at "+from+" stays, but is no longer restored from, and no longer expires")
	}
	return lines
}

// OfDeletion returns the lines for a Deployment whose pods go because their cluster is deleted.
func OfDeletion(running int32, holds Place, copyURL string) (lines []string) {
	switch {
	case running == 0:
	case holds == InMemory:
		lines = append(lines, "stops "+pods(running)+"; streams held in memory will be lost")
	case holds == OnEmptyDir:
		lines = append(lines, "stops the store; its storage is ephemeral, so every stream will be lost")
	case holds == OnClaim:
		lines = append(lines, "stops the store; its streams stay on the claim")
	default:
		lines = append(lines, "stops "+pods(running)+"; the streams can no longer be queried")
	}
	if copyURL != "" {
		lines = append(lines, "the copy at "+copyURL+" stays; a new cluster of this name restores itself from it")
	}
	return lines
}

func (w Workload) endOfServers() string {
	if w.Restarted() > 0 {
		return "restarts " + pods(w.Restarted())
	}
	return w.stops()
}

func (w Workload) endOfStore() string {
	if w.Restarts && w.After > 0 {
		return "restarts the store"
	}
	return "stops the store"
}

func (w Workload) stops() string {
	return fmt.Sprintf("stops %d of %s", w.stopped(), pods(w.running()))
}

func pods(n int32) string { return count(int(n), "pod") }

func span(length time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case length%day == 0:
		return count(int(length/day), "day")
	case length%time.Hour == 0:
		return count(int(length/time.Hour), "hour")
	}
	return count(int(length/time.Minute), "minute")
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
